package mysqlddl

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// foreignKeyInfix lies between the table's name and a number in a made-up name.
const foreignKeyInfix = "_ibfk_"

// keepsForeignKeys takes the server's default engine for InnoDB. The other engines accept foreign keys, and
// keep only their indexes.
func keepsForeignKeys(engine string) bool {
	return engine == "" || engine == "innodb" || engine == "ndbcluster"
}

func (b *builder) alterForeignKeys() error {
	if !keepsForeignKeys(b.result.Engine) {
		return nil
	}
	for _, name := range b.dropForeignKeys {
		known := slices.ContainsFunc(b.old.ForeignKeys, func(key change.ForeignKey) bool { return strings.EqualFold(key.Name, name) })
		if !known && keepsForeignKeys(b.old.Engine) {
			return missing("foreign key", name)
		}
	}
	renamed := b.columnRenames()
	reusesName := slices.ContainsFunc(renamed, func(r rename) bool { return !strings.EqualFold(renamed.apply(r.to), r.to) })
	if b.settings.MariaDB && reusesName && b.clauses > len(renamed) && len(b.old.ForeignKeys)+len(b.foreignKeys) > 0 {
		return fmt.Errorf("%w whether foreign keys follow columns that swap names among other clauses", errUnclear)
	}
	if b.settings.MariaDB && b.newName != b.table && len(b.foreignKeys) > 0 {
		return fmt.Errorf("%w which foreign keys remain of a table that gains one as it is renamed", errUnclear)
	}
	for _, key := range b.old.ForeignKeys {
		// MariaDB keeps the key if the statement makes it copy the table.
		if b.settings.MariaDB && containsName(b.dropConstraints, key.Name) && b.clauses > len(b.dropConstraints) {
			return fmt.Errorf("%w whether DROP CONSTRAINT, among other clauses, drops foreign key %q", errUnclear, key.Name)
		}
		if containsName(b.dropForeignKeys, key.Name) || containsName(b.dropConstraints, key.Name) {
			continue
		}
		key.Columns = renamed.applyAll(key.Columns)
		if key.Parent == b.table {
			key.ParentColumns = renamed.applyAll(key.ParentColumns)
		}
		b.result.ForeignKeys = append(b.result.ForeignKeys, key)
	}
	number := b.lastForeignKeyNumber()
	for _, key := range b.foreignKeys {
		if key.Name == "" {
			number++
			key.Name = b.table.Table + foreignKeyInfix + strconv.Itoa(number)
		}
		if err := b.addForeignKey(key); err != nil {
			return fmt.Errorf("foreign key %q: %w", key.Name, err)
		}
	}
	sortForeignKeys(b.result.ForeignKeys)
	return nil
}

// lastForeignKeyNumber counts the keys that the same statement drops, but not those that it adds.
func (b *builder) lastForeignKeyNumber() (last int) {
	for _, key := range b.old.ForeignKeys {
		if suffix, ok := madeUpSuffix(key.Name, b.table.Table, b.settings); ok && suffix[0] != '0' {
			if number, err := strconv.Atoi(suffix); err == nil {
				last = max(last, number)
			}
		}
	}
	return last
}

func madeUpSuffix(name, table string, s *Settings) (string, bool) {
	prefix := table + foreignKeyInfix
	if len(name) <= len(prefix) || s.fold(name[:len(prefix)]) != prefix {
		return "", false
	}
	return name[len(prefix):], true
}

func (b *builder) addForeignKey(key change.ForeignKey) error {
	for _, name := range key.Columns {
		if b.result.ColumnIndex(name) < 0 {
			return missing("column", name)
		}
	}
	key.Columns = asDeclared(b.result, key.Columns)
	parent := b.result
	if key.Parent != b.table && key.Parent != b.newName {
		parent = b.tracked(key.Parent)
	}
	if key.ParentColumns == nil {
		key.ParentColumns = primaryColumns(parent)
	}
	if len(key.ParentColumns) != len(key.Columns) {
		return fmt.Errorf("%w which columns of %s it refers to", errUnclear, key.Parent)
	}
	if parent != nil && !b.shown {
		key.ParentColumns = asDeclared(parent, key.ParentColumns)
	}
	b.result.ForeignKeys = append(b.result.ForeignKeys, key)
	return nil
}

// primaryColumns returns the columns of a parent's primary key, or nil if they are unknown.
func primaryColumns(parent *change.Table) (names []string) {
	if parent == nil {
		return nil
	}
	if at := findIndex(parent, primaryKey); at >= 0 {
		for _, part := range parent.Indexes[at].Parts {
			names = append(names, part.Column)
		}
	}
	return names
}

// asDeclared spells names in the case in which the table declares them.
func asDeclared(t *change.Table, names []string) []string {
	declared := slices.Clone(names)
	for i, name := range names {
		if at := t.ColumnIndex(name); at >= 0 {
			declared[i] = t.Columns[at].Name
		}
	}
	return declared
}

func sortForeignKeys(keys []change.ForeignKey) {
	slices.SortFunc(keys, func(a, b change.ForeignKey) int { return strings.Compare(a.Name, b.Name) })
}

// renamedTable returns t under a new name, which the made-up names of its foreign keys follow.
func renamedTable(t *change.Table, to change.Name, s *Settings) *change.Table {
	if t == nil {
		return nil
	}
	renamed := derive(t)
	renamed.Name, renamed.ForeignKeys = to, slices.Clone(t.ForeignKeys)
	for i, key := range t.ForeignKeys {
		if suffix, ok := madeUpSuffix(key.Name, t.Name.Table, s); ok {
			renamed.ForeignKeys[i].Name = to.Table + foreignKeyInfix + suffix
		}
	}
	sortForeignKeys(renamed.ForeignKeys)
	return renamed
}
