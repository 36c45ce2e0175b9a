package shape

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlddl"
)

// A table with hidden columns has no checks in the sink. Masked values may fail them, their text may hold values,
// and without some of them the rest would get other names than later statements know them by.

func (s *Shape) shapeCreate(keepsTables bool) ([]byte, error) {
	split, err := mysqlddl.SplitCreate(s.source.Create)
	if err != nil {
		return nil, fmt.Errorf("read the definition: %w", err)
	}
	clauses, err := shapeClauses(split.Clauses, nil, s, keepsTables)
	if err != nil {
		return nil, err
	}
	create, err := split.Join(clauses)
	if slices.ContainsFunc(s.source.Columns, func(c change.Column) bool { return c.AutoIncrement && s.isHidden(c.Name) }) {
		create = counterOption.ReplaceAll(create, []byte("$1"))
	}
	return create, err
}

var (
	counterOption = regexp.MustCompile(`(?m)^(\) .*?ENGINE=\w+) AUTO_INCREMENT=\d+`)
	listsValues   = regexp.MustCompile(`(?i)\bVALUES\b`)
)

// shapeClauses returns a statement's clauses for a sink, given the shapes before and after. Either may be nil.
func shapeClauses(clauses []mysqlddl.Clause, before, after *Shape, keepsTables bool) (shaped []mysqlddl.Clause, _ error) {
	for _, c := range clauses {
		keep := true
		switch c.Kind {
		case mysqlddl.ColumnClause:
			keep, c = !after.isWithheld(c.Name), after.shapeColumn(c)
		case mysqlddl.RenameClause:
			keep = !after.isWithheld(c.Name)
		case mysqlddl.DropColumnClause:
			keep = !before.isWithheld(c.Name)
		case mysqlddl.DefaultClause:
			keep = !before.isHidden(c.Name) && !after.isHidden(c.Name)
		case mysqlddl.VisibilityClause:
			keep = !before.isWithheld(c.Name) && !after.isWithheld(c.Name)
		case mysqlddl.IndexClause:
			keep = after.keepsIndex(c.Columns)
		case mysqlddl.ForeignKeyClause:
			keep = after.keepsForeignKey(c)
		case mysqlddl.CheckClause:
			keep = !after.hides()
		case mysqlddl.NamedKeyClause:
			keep = !before.hides() || contains(keyNames(before.table), c.Name)
		case mysqlddl.OrderClause:
			keep = !slices.ContainsFunc(c.Columns, after.isHidden)
		case mysqlddl.PartitionClause:
			if keep = !slices.ContainsFunc(c.Columns, after.isHidden); !keep && keepsTables {
				return nil, fmt.Errorf("the table is partitioned by `%s`, which the rules hide, so the target cannot put its rows in the same partitions; "+
					"deliver the column as it is, or leave the table out", filtered(c.Columns, after.isHidden)[0])
			}
			// A later statement does not say which column its bounds are values of.
			keep = keep && (keepsTables || !listsValues.MatchString(c.Text()))
		}
		if keep {
			shaped = append(shaped, c)
		}
	}
	return shaped, nil
}

func (s *Shape) shapeColumn(c mysqlddl.Clause) mysqlddl.Clause {
	if !s.hides() {
		return c
	}
	if c = c.Without(mysqlddl.CheckPart); s.isHidden(c.Name) {
		c = c.Without(mysqlddl.DefaultPart)
	}
	if !s.keepsForeignKey(c) {
		c = c.Without(mysqlddl.ReferencesPart)
	}
	if c.After == "" || !s.isWithheld(c.After) {
		return c
	}
	for _, column := range slices.Backward(s.source.Columns[:s.source.ColumnIndex(c.After)]) {
		if !s.isWithheld(column.Name) {
			return c.Placed(column.Name)
		}
	}
	return c.Placed("")
}

// keepsForeignKey goes by names alone, as a clause may not know its parent's database.
func (s *Shape) keepsForeignKey(c mysqlddl.Clause) bool {
	return !slices.ContainsFunc(c.Columns, s.isHidden) || slices.ContainsFunc(s.table.ForeignKeys, func(key change.ForeignKey) bool {
		return same(key.Parent.Table, c.Parent.Table) && slices.EqualFunc(key.Columns, c.Columns, same)
	})
}

// catalog is the sink's tables before a statement.
type catalog map[change.Name]*change.Table

func (c catalog) Table(name change.Name) *change.Table { return c[name] }

func (c catalog) Tables(yield func(*change.Table) bool) {
	for _, table := range c {
		if !yield(table) {
			return
		}
	}
}

// gives reports whether a shaped statement, or none, would take the sink's table from one definition to another.
// It may not, as where the source names an index after one that the sink lacks.
func gives(statement []byte, ddl *change.DDL, before, after *change.Table) bool {
	if statement == nil {
		return before != nil && sameStructure(before, after)
	}
	tables := catalog{}
	for _, effect := range ddl.Effects {
		if effect.Bystander && effect.Table != nil {
			tables[effect.Name] = effect.Table
		}
	}
	if database := after.Name.Database(); ddl.DatabaseCollation != "" {
		tables[database] = &change.Table{Name: database, Charset: mysqlddl.CharsetOf(ddl.DatabaseCollation), Collation: ddl.DatabaseCollation}
	}
	if before != nil {
		tables[before.Name] = before
	}
	if after.Origin != nil { // PostgreSQL's definitions do not come from the text
		return true
	}
	return slices.ContainsFunc([]bool{false, true}, func(lowerCaseNames bool) bool {
		outcome, err := mysqlddl.Interpret(statement, mysqlddl.Settings{Session: ddl.Session, LowerCaseNames: lowerCaseNames}, tables)
		return err == nil && outcome != nil && slices.ContainsFunc(outcome.Effects, func(effect change.Effect) bool {
			return effect.Name == after.Name && effect.Table != nil && sameStructure(effect.Table, after)
		})
	})
}

func sameStructure(a, b *change.Table) bool {
	return slices.Equal(columnNames(a), columnNames(b)) && slices.Equal(keyNames(a), keyNames(b)) &&
		slices.EqualFunc(a.Indexes, b.Indexes, func(x, y change.Index) bool { return reflect.DeepEqual(x, y) })
}
