package mysqlddl

import (
	"errors"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

func (in *interpreter) newAlteration() *alteration {
	name := in.target(in.tableName())
	in.skipWait()
	return &alteration{table: name, newName: name}
}

// build returns nil if the definition cannot be known, although the statement is understood.
func (in *interpreter) build(a *alteration, old *change.Table) (*change.Table, error) {
	for _, key := range a.foreignKeys {
		in.outcome.parents = append(in.outcome.parents, key.Parent)
	}
	if old == nil {
		return nil, nil
	}
	b := builder{
		alteration: a, settings: in.settings, shown: in.shown, old: old,
		databaseCollation: in.databaseCollation(a.table), tracked: in.catalog.Table,
	}
	return b.build()
}

func (in *interpreter) createTable() error {
	in.ddl.Conditional = in.accept("IF", "NOT", "EXISTS")
	a := in.newAlteration()
	if in.err == nil && in.ddl.Conditional && in.catalog.Table(a.table) != nil {
		return nil
	}
	in.carry(change.CreateTable, a.table)
	if enclosed := in.accept("(", "LIKE"); enclosed || in.accept("LIKE") {
		return in.createLike(a.table, enclosed)
	}
	in.tableBody(a)
	if err := in.finish(); err != nil {
		return err
	}
	table, err := in.build(a, new(change.Table))
	if err != nil && !errors.Is(err, errUnknownDefault) {
		return err
	}
	if a.startTransaction > 0 {
		in.logged = withoutStartTransaction(in.logged, in.text[:a.startTransaction])
	}
	effect := change.Effect{Name: a.table, Exists: true, Table: table}
	if mayHideCharset(in.logged, a) || mayHideOptions(in.logged, a, in.settings) || mayHideText(in.logged, a, in.settings) {
		effect.Table, effect.Recopy = nil, true
	}
	in.outcome.set(effect)
	return nil
}

func (in *interpreter) createLike(name change.Name, enclosed bool) error {
	model := in.tableName()
	if enclosed {
		in.expect(")")
	}
	if err := in.finish(); err != nil {
		return err
	}
	table := derive(in.catalog.Table(model))
	if table != nil {
		table.Name, table.ForeignKeys = name, nil
	}
	in.outcome.set(change.Effect{Name: name, Exists: true, Table: table})
	in.outcome.addBystander(model)
	in.ddl.Needs = []change.Name{model}
	return nil
}

func (in *interpreter) createIndex() error {
	index := in.indexKind()
	in.expect("INDEX")
	index.ifAbsent = in.ifNotExists()
	index.Name = in.indexName()
	in.expect("ON")
	a := in.newAlteration()
	if in.replaces {
		a.dropIndexes, a.optional = []string{index.Name}, []string{index.Name}
	}
	in.indexBody(a, index)
	in.skipAlgorithmAndLock()
	return in.alterTable(a)
}

func (in *interpreter) dropIndex() error {
	optional, index := in.ifExists(), in.name()
	in.expect("ON")
	a := in.newAlteration()
	if a.dropIndexes = []string{index}; optional {
		a.optional = []string{index}
	}
	in.skipAlgorithmAndLock()
	return in.alterTable(a)
}

func (in *interpreter) alterTable(a *alteration) error {
	in.target(a.newName)
	in.target(a.exchange)
	if err := in.finish(); err != nil {
		return err
	}
	in.carry(change.AlterTable, a.newName)
	effect := in.outcome.current(a.table)
	table, err := in.build(a, effect.Table)
	if err != nil {
		return err
	}
	effect.MovesRows, effect.Recopy = a.movesRows, a.imports || a.ignores || numbersRows(a, effect.Table) || in.fillsUnrepeatably()
	effect.Table = table
	in.outcome.set(effect)
	in.outcome.altered, in.outcome.columnRenames = a.table, a.columnRenames()
	if a.newName != a.table {
		in.outcome.rename(a.table, a.newName)
	}
	if a.exchange != (change.Name{}) {
		other := in.outcome.current(a.exchange)
		other.Table, other.MovesRows = derive(other.Table), true
		in.outcome.set(other)
		in.ddl.Needs = []change.Name{a.table, a.exchange}
	}
	return nil
}

// numbersRows reports whether a statement gives existing rows numbers that another server need not give them.
// old is nil if unknown.
func numbersRows(a *alteration, old *change.Table) bool {
	if old == nil {
		old = new(change.Table)
	}
	// Only InnoDB keeps rows in the order of the primary key.
	ordered := findIndex(old, primaryKey) >= 0 && (old.Engine == "" || old.Engine == "innodb")
	// The numbers go on from the counter of a column that stays, and counters are not carried.
	counted := slices.ContainsFunc(old.Columns, func(c change.Column) bool { return c.AutoIncrement && !containsName(a.dropColumns, c.Name) })
	// A copy that is under way numbers only the rows that it has. It starts over by itself for a new unique index.
	unique := slices.ContainsFunc(a.indexes, func(index indexClause) bool { return index.Unique })
	return slices.ContainsFunc(a.columns, func(c columnClause) bool {
		at := old.ColumnIndex(c.replaces)
		return c.AutoIncrement && (at < 0 || !old.Columns[at].AutoIncrement) && (!ordered || counted || at < 0 && !unique)
	})
}

func (in *interpreter) renameTables() error {
	var moves []move
	optional := in.ifExists() || in.settings.IfExists
	in.list(func() {
		from := in.target(in.tableName())
		in.skipWait()
		in.expect("TO")
		moves = append(moves, move{from, in.target(in.tableName())})
	})
	if err := in.finish(); err != nil {
		return err
	}
	for _, m := range moves {
		if !optional || !in.isVoidRename(m) {
			in.outcome.rename(m.from, m.to)
		}
	}
	if len(in.outcome.effects) == 0 {
		return nil
	}
	in.carry(change.RenameTables, moves[len(moves)-1].to)
	return nil
}

func (in *interpreter) dropTables() error {
	in.accept("IF", "EXISTS")
	in.list(func() { in.target(in.tableName()) })
	in.skipWait()
	in.acceptAny("RESTRICT", "CASCADE")
	if err := in.finish(); err != nil {
		return err
	}
	for _, name := range in.targets {
		in.outcome.set(change.Effect{Name: name})
	}
	in.carry(change.DropTables, in.targets[0])
	return nil
}

func (in *interpreter) truncateTable() error {
	in.accept("TABLE")
	name := in.target(in.tableName())
	in.skipWait()
	if err := in.finish(); err != nil {
		return err
	}
	effect := in.outcome.current(name)
	effect.Table = derive(effect.Table)
	in.outcome.set(effect)
	in.carry(change.TruncateTable, name)
	return nil
}
