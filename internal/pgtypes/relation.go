// Package pgtypes describes PostgreSQL's tables in MySQL's terms, and turns its values into [change.Image]s.
// docs/postgres-types.md lists the mapping.
//
// Invariants:
//  1. A [Codec] loses nothing, and takes every value that the server can print. Each sink decides what it can hold.
//  2. Behind a [Fitter], each value is what a MySQL column of the definition stores and gives back.
//  3. A definition has no constraint but its key. The log does not tell when one is dropped, and a unique index
//     that outlived the source's could make an upsert hit another row.
package pgtypes

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Text is compared by its bytes, with trailing spaces, so that the target keeps apart all that the source does.
const (
	charset   = "utf8mb4"
	collation = "utf8mb4_0900_bin"
)

// These are values of Relation.Identity. The others are 'd' for the primary key, and 'n' for nothing.
const (
	IdentityFull  = 'f'
	IdentityIndex = 'i'
)

// Relation is a table as PostgreSQL's catalog has it.
type Relation struct {
	Database    string
	OID         uint32
	Name        change.Name
	Identity    byte
	Partitioned bool
	Attributes  []Attribute
	// Key names the columns of the replica identity's index, or else those of a primary key that is not deferrable.
	Key     []string
	Indexes []Index // the others, if they are on plain columns of all rows
}

// Attribute is one column of a relation.
type Attribute struct {
	Name      string
	Origin    change.ColumnOrigin
	Generated bool
	Virtual   bool // generated, and not stored
	// Missing is the text of the value in rows that are older than the column, if the catalog still has it.
	Missing *string
}

// Index is a secondary index.
type Index struct {
	Name    string
	Columns []string
	Unique  bool
}

// Database returns the definition of a schema.
func Database(schema string) *change.Table {
	return &change.Table{Name: change.Name{Schema: schema}, Charset: charset, Collation: collation}
}

// Define returns a relation's definition, with Create. It leaves out generated columns, as the log does.
func Define(relation *Relation) (*change.Table, error) {
	table := &change.Table{
		Name: relation.Name, Engine: "innodb", Charset: charset, Collation: collation, DatabaseCollation: collation,
		Origin: &change.TableOrigin{Database: relation.Database, OID: relation.OID},
	}
	for _, attribute := range relation.Attributes {
		if !attribute.Generated {
			column := mapType(&attribute.Origin)
			column.Name, column.Nullable, column.Origin = attribute.Name, true, &attribute.Origin
			table.Columns = append(table.Columns, column)
		}
	}
	if len(table.Columns) == 0 {
		return nil, fmt.Errorf("%s has no column that the log carries; add one, or leave the table out", table.Name)
	}
	for _, name := range relation.Key {
		at := columnNamed(table, name)
		if at < 0 {
			return nil, fmt.Errorf("the key of %s has the column %q, which the log does not carry, as it does no generated one; "+
				"set REPLICA IDENTITY USING INDEX to a unique index on other columns, or leave the table out", table.Name, name)
		}
		if !slices.Contains(table.Key, at) { // an index may name a column twice
			table.Key = append(table.Key, at)
		}
	}
	addPrimaryKey(table)
	limitRowSize(table)
	for _, index := range relation.Indexes {
		addIndex(table, index)
	}
	for i := range table.Columns {
		table.Columns[i].Default = constantDefault(&table.Columns[i])
	}
	var err error
	table.Create, err = createText(table)
	return table, err
}

// columnNamed heeds case, unlike [change.Table.ColumnIndex].
func columnNamed(table *change.Table, name string) int {
	return slices.IndexFunc(table.Columns, func(column change.Column) bool { return column.Name == name })
}

// ordered has the types that the server compares with a parameter just as it sorts them. An extension's operators
// are outside the search path, so a citext would be compared as text, but sorted as itself. Money is read in the
// server's own locale.
var ordered = strings.Fields(`bool int2 int4 int8 oid float4 float8 numeric date time timetz timestamp timestamptz interval bytea uuid
	text varchar bpchar name char inet cidr macaddr macaddr8 bit varbit jsonb pg_lsn int4range int8range numrange daterange tsrange tstzrange`)

// Chunkable reports whether [AppendText] can give the server the bounds of a range of the table's key.
func Chunkable(table *change.Table) bool {
	return len(table.Key) > 0 && !slices.ContainsFunc(table.Key, func(i int) bool {
		origin := table.Columns[i].Origin
		// A domain over an enum or an array has no operators.
		return origin != nil && (!slices.Contains(ordered, origin.Type) && origin.Type != "enum" || origin.Domain && (origin.Type == "enum" || origin.Array))
	})
}

// SortsAlike reports whether MySQL orders a column's values as its source does. PostgreSQL has its own order for
// most of what becomes text.
func SortsAlike(column *change.Column) bool {
	return column.Origin == nil || column.Charset == "" && column.Type != change.JSON || column.Origin.Type == "uuid" && !column.Origin.Array
}
