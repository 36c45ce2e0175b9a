package mysqlddl

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// MariaDB judges IF EXISTS and IF NOT EXISTS within an ALTER by the table as it was before the statement, and
// by the earlier clauses of the same kind.

// optionalName reads a name, and notes it if IF EXISTS precedes it.
func (p *parser) optionalName(a *alteration) string {
	optional := p.ifExists()
	name := p.name()
	if optional {
		a.optional = append(a.optional, name)
	}
	return name
}

// dropVoidClauses leaves the clauses whose conditions hold.
func (b *builder) dropVoidClauses() error {
	hasColumn := func(name string) bool { return b.old.ColumnIndex(name) >= 0 }
	hasIndex := func(name string) bool { return findIndex(b.old, name) >= 0 }
	hasKey := func(name string) bool {
		return slices.ContainsFunc(b.old.ForeignKeys, func(key change.ForeignKey) bool { return strings.EqualFold(key.Name, name) })
	}
	void := func(name string, exists func(string) bool) bool {
		return containsName(b.optional, name) && !exists(name)
	}
	present := func(names []string, exists func(string) bool) (kept []string) {
		for _, name := range names {
			if !void(name, func(string) bool { return exists(name) && !containsName(kept, name) }) {
				kept = append(kept, name)
			}
		}
		return kept
	}
	b.dropColumns = present(b.dropColumns, hasColumn)
	b.dropIndexes = present(b.dropIndexes, hasIndex)
	b.dropForeignKeys = present(b.dropForeignKeys, hasKey)
	b.renameColumns = slices.DeleteFunc(b.renameColumns, func(r rename) bool { return void(r.from, hasColumn) })
	b.renameIndexes = slices.DeleteFunc(b.renameIndexes, func(r rename) bool { return void(r.from, hasIndex) })

	var declared []string
	b.columns = slices.DeleteFunc(b.columns, func(c columnClause) bool {
		taken := hasColumn(c.Name) || containsName(declared, c.Name)
		declared = append(declared, c.Name) // even if it is void
		return c.replaces != "" && void(c.replaces, hasColumn) || c.ifAbsent && taken
	})
	return b.dropVoidKeys(hasIndex, hasKey)
}

func (b *builder) dropVoidKeys(hasIndex, hasKey func(string) bool) (err error) {
	var declared, voidKeys []string
	b.indexes = slices.DeleteFunc(b.indexes, func(index indexClause) bool {
		name, exists, dropped := cmp.Or(index.Name, index.Parts[0].Column), hasIndex, b.dropIndexes
		if index.implicit {
			exists, dropped = hasKey, b.dropForeignKeys
		}
		if !index.ifAbsent || !exists(name) && !containsName(declared, name) {
			declared = append(declared, name)
			return false
		}
		if containsName(dropped, name) || containsName(b.dropConstraints, name) || index.implicit && index.Name == "" {
			err = fmt.Errorf("%w whether IF NOT EXISTS finds %q", errUnclear, name)
		}
		if index.implicit {
			voidKeys = append(voidKeys, name)
		}
		return true
	})
	b.foreignKeys = slices.DeleteFunc(b.foreignKeys, func(key change.ForeignKey) bool { return containsName(voidKeys, key.Name) })
	return err
}

// makeConditional puts IF NOT EXISTS on the columns and indexes from the given places on.
func (a *alteration) makeConditional(columns, indexes int) {
	for i := columns; i < len(a.columns); i++ {
		a.columns[i].ifAbsent = true
	}
	for i := indexes; i < len(a.indexes); i++ {
		a.indexes[i].ifAbsent = true
	}
}
