package change

import (
	"cmp"
	"slices"
	"strings"
)

// Name names a table. With an empty Table it names the database itself, which is tracked and
// checkpointed like a table without rows.
type Name struct {
	Schema string `json:"schema"`
	Table  string `json:"table,omitempty"`
}

// Database returns the name of the database that holds n.
func (n Name) Database() Name { return Name{Schema: n.Schema} }

// IsDatabase reports whether n names a database.
func (n Name) IsDatabase() bool { return n.Table == "" }

// Compare orders names by schema, then table.
func (n Name) Compare(other Name) int {
	return cmp.Or(strings.Compare(n.Schema, other.Schema), strings.Compare(n.Table, other.Table))
}

func (n Name) String() string {
	if n.IsDatabase() {
		return n.Schema
	}
	return n.Schema + "." + n.Table
}

// Table is a table's definition at one position. It is never changed once shared, so what is compiled
// from it may be cached by its address. A database's definition has only Name, Charset and Collation.
type Table struct {
	Name        Name         `json:"name"`
	Columns     []Column     `json:"columns,omitempty"` // invisible and generated ones too, but not those hidden behind an index
	Indexes     []Index      `json:"indexes,omitempty"`
	ForeignKeys []ForeignKey `json:"foreign_keys,omitempty"`
	// Key lists the columns that identify a row: the primary key's, else those of a unique index on whole,
	// stored, NOT NULL columns. It is empty for a keyless table.
	Key       []int  `json:"key,omitempty"`
	Engine    string `json:"engine,omitempty"` // lower case; empty if left to the server's default
	Charset   string `json:"charset,omitempty"`
	Collation string `json:"collation,omitempty"`
	// Create is the server's own CREATE TABLE text, in UTF-8 and UTC. Only a definition that was read from
	// the server has it; one derived from DDL does not.
	Create []byte `json:"create,omitempty"`
	// DatabaseCollation is the default of the table's database when Create was read.
	DatabaseCollation string `json:"database_collation,omitempty"`
	// Origin is set if the table is PostgreSQL's. The rest then describes it in MySQL's terms.
	Origin *TableOrigin `json:"origin,omitempty"`
	// Redacted is set if some columns' defaults were left out, as rules hide their values.
	Redacted bool `json:"redacted,omitempty"`
	// Outdated is set only for Prepare, if the sink has the table in a shape that no longer holds.
	Outdated *Outdated `json:"-"`
	// Route is zero but on the last stretch to a sink, where Name and the foreign keys are in the sink's terms.
	Route Route `json:"-"`
}

// Outdated names the parts of a sink's table that came from the source. Any others are the sink's own.
type Outdated struct {
	Columns []string `json:"columns,omitempty"`
	Indexes []string `json:"indexes,omitempty"`
}

// WithoutCreate returns the definition less what only serves to create the table. It returns nil for nil.
func (t *Table) WithoutCreate() *Table {
	if t == nil || t.Create == nil {
		return t
	}
	lean := *t
	lean.Create, lean.DatabaseCollation = nil, ""
	return &lean
}

// ColumnIndex returns the place of the named column, ignoring case, or -1.
func (t *Table) ColumnIndex(name string) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
}

// Column is one column of a table.
type Column struct {
	Name string `json:"name"`
	Type Type   `json:"type"`
	// Length is the declared length in characters, bytes or bits, a number's precision, an integer's display
	// width or a vector's dimensions; for text and blobs the most bytes that they hold. Zero if not declared.
	Length int64 `json:"length,omitempty"`
	// Scale is the number of digits after the point, for numbers and times.
	Scale         int      `json:"scale,omitempty"`
	Unsigned      bool     `json:"unsigned,omitempty"`
	Zerofill      bool     `json:"zerofill,omitempty"`
	Nullable      bool     `json:"nullable,omitempty"`
	Charset       string   `json:"charset,omitempty"` // of Char, VarChar, Text, Enum and Set
	Collation     string   `json:"collation,omitempty"`
	Members       []string `json:"members,omitempty"` // of Enum and Set, in UTF-8
	Shape         string   `json:"shape,omitempty"`   // of Geometry: "geometry", "point", ...
	Generated     bool     `json:"generated,omitempty"`
	Virtual       bool     `json:"virtual,omitempty"` // generated and not stored
	Invisible     bool     `json:"invisible,omitempty"`
	AutoIncrement bool     `json:"auto_increment,omitempty"`
	// Default is nil if there is none, or it is NULL or an expression.
	Default *Default `json:"default,omitempty"`
	// Origin is set if the values are those of a PostgreSQL column.
	Origin *ColumnOrigin `json:"origin,omitempty"`
}

// WithoutDefault returns the column as if it had been declared with none.
func (c Column) WithoutDefault() Column {
	if c.Default = nil; c.Origin != nil {
		origin := *c.Origin
		origin.Default, c.Origin = "", &origin
	}
	return c
}

// Default is a column's default as it was declared, so one value has many spellings. It describes the column to
// the readers of messages, and no stored value is ever made from it.
type Default struct {
	Text string `json:"text,omitempty"` // a number, or a string in UTF-8
	Hex  bool   `json:"hex,omitempty"`  // Text is bytes, in hexadecimal
	Now  bool   `json:"now,omitempty"`  // CURRENT_TIMESTAMP
}

// Index is one index of a table. The primary key is named PRIMARY.
type Index struct {
	Name   string      `json:"name"`
	Unique bool        `json:"unique,omitempty"`
	Parts  []IndexPart `json:"parts"`
}

// IndexPart is a column of an index, or an expression if Column is empty.
type IndexPart struct {
	Column     string `json:"column,omitempty"`
	Prefix     int    `json:"prefix,omitempty"`
	Descending bool   `json:"descending,omitempty"`
}

// ForeignKey is a reference from a table's Columns to Parent's.
type ForeignKey struct {
	Name          string   `json:"name"`
	Columns       []string `json:"columns"`
	Parent        Name     `json:"parent"`
	ParentColumns []string `json:"parent_columns"`
	// CascadesDelete and CascadesUpdate are set for every action that changes the child: CASCADE and SET NULL.
	CascadesDelete bool `json:"cascades_delete,omitempty"`
	CascadesUpdate bool `json:"cascades_update,omitempty"`
	// NullsOnUpdate tells ON UPDATE SET NULL from CASCADE.
	NullsOnUpdate bool `json:"nulls_on_update,omitempty"`
}

// Cascades reports whether a change to the parent can change the child.
func (k *ForeignKey) Cascades() bool { return k.CascadesDelete || k.CascadesUpdate }
