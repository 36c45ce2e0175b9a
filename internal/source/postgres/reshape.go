package postgres

import (
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/pgtypes"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgcatalog"
)

// reshape returns the DDL that gives a definition the shape of the rows that follow, or nil if it has that.
// It changes no more than it must: the catalog is of a later time, and a bulletin will bring the rest.
func (r *reader) reshape(before *change.Table, rel *relation) (ddl *change.DDL, err error) {
	if rel.fits(before) {
		return nil, nil
	}
	if err := r.driver.AwaitVisible(r.ctx, pointAfter(&r.txn)); err != nil {
		return nil, err
	}
	err = r.driver.with(r.ctx, r.driver.control, func(conn *pgx.Conn) error {
		now, err := readFacts(r.ctx, conn, rel.oid, false)
		if err != nil {
			return err
		}
		a, err := deduce(before, rel, now, func(oid uint32, modifier int32) (change.ColumnOrigin, error) {
			return pgcatalog.ReadType(r.ctx, conn, oid, modifier)
		})
		if err == nil {
			ddl, err = r.plan(before, a)
		}
		return err
	})
	return ddl, err
}

func deduce(before *change.Table, rel *relation, now *facts, readType func(uint32, int32) (change.ColumnOrigin, error)) (*alteration, error) {
	known, err := storageOf(before)
	if err != nil {
		return nil, err
	}
	names := make([]string, len(rel.columns))
	for i, column := range rel.columns {
		names[i] = column.Name
	}
	numbers, certain := pair(names, candidates(before, known.Highest, now, len(names)))
	if numbers == nil {
		return nil, cannotTell("its columns were altered several times, and the log does not tell which became which")
	}
	a := &alteration{relation: &pgtypes.Relation{Database: before.Origin.Database, OID: rel.oid, Name: rel.name}, storage: known}
	a.hadBriefColumn = now.hadBriefColumnSince(a.storage)
	if a.rewritten = now.rewrittenSince(a.storage); !certain {
		a.doubt = "its columns were altered several times"
	}
	newNames := map[string]string{}
	for i, column := range rel.columns {
		number := numbers[i]
		attribute, old := pgtypes.Attribute{Name: column.Name}, columnNumbered(before, number)
		var err error
		if old != nil && hasType(old.Origin, column) {
			attribute.Origin = *old.Origin
		} else if attribute.Origin, err = readType(column.DataType, column.TypeModifier); errors.Is(err, pgcatalog.ErrNoType) {
			return nil, cannotTell("the type that its column %q had here has been dropped", column.Name)
		} else if err != nil {
			return nil, err
		}
		switch present := now.column(number); {
		case old != nil:
			newNames[old.Name], attribute.Origin.NotNull = column.Name, old.Origin.NotNull
		case present == nil || present.Type != column.DataType || present.Modifier != column.TypeModifier:
			a.doubt = "a column was added, and has been altered or dropped since"
		default:
			attribute.Missing, attribute.Origin.Default = present.Missing, present.Default
			attribute.Origin.NotNull = present.NotNull && present.Missing != nil
		}
		attribute.Origin.Number, a.storage.Highest = number, max(a.storage.Highest, number)
		a.relation.Attributes = append(a.relation.Attributes, attribute)
	}
	a.relation.Key = rel.key()
	if kept := renamed(keyNames(before), newNames); a.relation.Key == nil || sameNames(a.relation.Key, kept) {
		a.relation.Key = kept
	}
	a.relation.Indexes = keptIndexes(before, newNames)
	return a, nil
}

func hasType(origin *change.ColumnOrigin, column logColumn) bool {
	return origin.OID == column.DataType && origin.DeclaredModifier == column.TypeModifier
}

// renamed returns nil if one of the columns is gone.
func renamed(names []string, newNames map[string]string) []string {
	names = slices.Clone(names)
	for i, name := range names {
		if names[i] = newNames[name]; names[i] == "" {
			return nil
		}
	}
	return names
}

func keptIndexes(before *change.Table, newNames map[string]string) (kept []pgtypes.Index) {
	for _, index := range before.Indexes {
		var columns []string
		for _, part := range index.Parts {
			columns = append(columns, part.Column)
		}
		if columns = renamed(columns, newNames); columns != nil && !index.Unique {
			kept = append(kept, pgtypes.Index{Name: index.Name, Columns: columns})
		}
	}
	return kept
}
