package postgres

import (
	"slices"

	"github.com/jackc/pglogrepl"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/pgtypes"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

type logColumn = pglogrepl.RelationMessageColumn

// relation is a table's shape, as pgoutput sends it before the table's changes.
type relation struct {
	oid      uint32
	name     change.Name
	identity byte
	columns  []logColumn

	traces
	lean    map[uint32]bool // the partitions that log only the key of an old row
	segment uint64          // the serial of the last that it was in
	faulted uint64          // likewise, in which it got a fault

	// These hold once bound is set, for as long as the catalog has named under the relation's name.
	bound  bool
	named  *change.Table
	table  *change.Table // nil if it is not tracked
	codec  *pgtypes.Codec
	inKey  []bool
	labels map[int]map[string]bool // those that are known, by a column's place
}

func newRelation(m *pglogrepl.RelationMessage) *relation {
	rel := &relation{oid: m.RelationID, name: change.Name{Schema: m.Namespace, Table: m.RelationName}, identity: m.ReplicaIdentity}
	for _, column := range m.Columns {
		rel.columns = append(rel.columns, *column)
	}
	return rel
}

func (rel *relation) equal(other *relation) bool {
	return rel.name == other.name && rel.identity == other.identity && slices.Equal(rel.columns, other.columns)
}

// key returns the names of the columns that identify a row in the log, or nil if all or none do.
func (rel *relation) key() (names []string) {
	for _, column := range rel.columns {
		if column.Flags&1 != 0 && rel.identity != pgtypes.IdentityFull {
			names = append(names, column.Name)
		}
	}
	return names
}

// fits reports whether a definition has the relation's columns and key.
func (rel *relation) fits(table *change.Table) bool {
	key := rel.key()
	return slices.EqualFunc(rel.columns, table.Columns, func(own logColumn, column change.Column) bool {
		return own.Name == column.Name && hasType(column.Origin, own)
	}) && (key == nil || sameNames(key, keyNames(table)))
}

func keyNames(table *change.Table) (names []string) {
	for _, i := range table.Key {
		names = append(names, table.Columns[i].Name)
	}
	return names
}

func sameNames(a, b []string) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(name string) bool { return !slices.Contains(b, name) })
}

// bind readies the relation for rows. It reports false if its table is tracked with another name or shape.
func (rel *relation) bind(catalog source.Catalog) bool {
	named := catalog.Table(rel.name)
	if rel.bound && named == rel.named {
		return true
	}
	table := findTable(catalog, rel.name, rel.oid)
	rel.bound, rel.named, rel.table = table == nil || table == named && rel.fits(table), named, nil
	if rel.bound && table != nil {
		rel.table, rel.codec, rel.inKey = table, pgtypes.NewCodec(table), make([]bool, len(table.Columns))
		rel.labels = labelsOf(table)
		for _, i := range table.Key {
			rel.inKey[i] = true
		}
	}
	return rel.bound
}

func oidOf(table *change.Table) uint32 {
	if table == nil || table.Origin == nil {
		return 0
	}
	return table.Origin.OID
}

// findTable returns the tracked definition of a table, which as a rule has the given name, or nil.
func findTable(catalog source.Catalog, name change.Name, oid uint32) *change.Table {
	if table := catalog.Table(name); oidOf(table) == oid {
		return table
	}
	for table := range catalog.Tables {
		if oidOf(table) == oid {
			return table
		}
	}
	return nil
}
