package simulation

import (
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// The names that DDL plays with. The last is in no changefeed.
var freeNames = []change.Name{named("a"), named("b"), named("c"), named("d"), named("e"), named("outside")}

// A chain of cascades, parent first.
var family = []change.Name{named("parent"), named("child"), named("grandchild")}

const (
	keyRange   = 600
	maxPadding = 2000
)

// application writes to the source.
type application struct {
	server  *server
	random  *rand.Rand
	version int
}

func (a *application) present() tables { return a.server.at(a.server.end()).after }

func (a *application) names() []change.Name {
	return slices.SortedFunc(maps.Keys(a.present()), change.Name.Compare)
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// write commits about so many changes, spread over some tables.
func (a *application) write(count int, names ...change.Name) {
	a.server.commit(a.changes(&transaction{after: a.present()}, count, names))
}

func (a *application) changes(txn *transaction, count int, names []change.Name) *transaction {
	d := newDraft(txn.after)
	for range count {
		name := pick(a.random, names...)
		table := d.edit(name)
		a.version++
		next := row{id: 1 + a.random.IntN(keyRange), version: a.version, padding: a.random.IntN(maxPadding)}
		if parent := d.tables[table.parent]; parent != nil {
			if next.parent = a.someKey(parent); next.parent == 0 {
				continue
			}
		}
		c := rowChange{table: name, op: change.Update, after: next}
		old, taken := table.rows[next.id]
		switch dice := a.random.IntN(10); {
		case dice < 2 && len(table.rows) > 0:
			c = rowChange{table: name, op: change.Delete, before: table.rows[a.someKey(table)]}
			d.delete(name, c.before.id)
		case taken:
			c.before = old
		case dice < 4 && len(table.rows) > 0 && !slices.Contains(family, name): // the key changes
			c.before = table.rows[a.someKey(table)]
			delete(table.rows, c.before.id)
		default:
			c.op = change.Insert
		}
		if c.op != change.Delete {
			table.rows[next.id] = next
		}
		txn.rows = append(txn.rows, c)
	}
	txn.after = d.tables
	return txn
}

// someKey returns zero for an empty table.
func (a *application) someKey(table *contents) int {
	start := a.random.IntN(keyRange)
	for i := 0; i < keyRange && len(table.rows) > 0; i++ {
		if r, ok := table.rows[1+(start+i)%keyRange]; ok {
			return r.id
		}
	}
	return 0
}

// statement returns DDL whose effects have been applied to the tables, but for changes to their contents.
func (a *application) statement(kind change.DDLKind, effects ...change.Effect) *transaction {
	before := a.present()
	txn := &transaction{ddl: &change.DDL{Kind: kind, Effects: effects}, after: maps.Clone(before)}
	for _, effect := range effects {
		if delete(txn.after, effect.Name); before[effect.From] != nil {
			txn.after[effect.Name] = before[effect.From].clone()
		}
		txn.recopies = txn.recopies || effect.Recopy || effect.Exists && kind == change.RenameTables
	}
	return txn
}

// create makes a table, with rows in the same transaction as CREATE TABLE ... SELECT has them.
func (a *application) create(name change.Name, table contents, rows int) {
	txn := a.statement(change.CreateTable, change.Effect{Name: name, Exists: true})
	table.columns, table.rows = baseColumns, map[int]row{}
	txn.after[name] = &table
	a.server.commit(a.changes(txn, rows, []change.Name{name}))
}

func (a *application) addColumn(name change.Name, recopy bool) {
	effects := []change.Effect{{Name: name, Exists: true, From: name, Recopy: recopy}}
	for _, other := range a.names() {
		if a.present()[other].parent == name || a.present()[name].parent == other {
			effects = append(effects, change.Effect{Name: other, Exists: true, From: other, Bystander: true})
		}
	}
	txn := a.statement(change.AlterTable, effects...)
	txn.after[name].columns++
	a.server.commit(txn)
}

func (a *application) randomDDL() {
	name, other := pick(a.random, freeNames...), pick(a.random, freeNames...)
	switch dice := a.random.IntN(10); {
	case a.present()[name] == nil:
		a.create(name, contents{keyless: dice < 2}, pick(a.random, 0, 0, 0, 5, 100))
	case dice < 3:
		a.addColumn(pick(a.random, a.names()...), a.random.IntN(5) == 0)
	case dice < 4:
		txn := a.statement(change.TruncateTable, change.Effect{Name: name, Exists: true, From: name})
		clear(txn.after[name].rows)
		a.server.commit(txn)
	case dice < 7 && name != other:
		back := change.Effect{Name: name}
		if a.present()[other] != nil {
			back.Exists, back.From = true, other
		}
		a.server.commit(a.statement(change.RenameTables, change.Effect{Name: other, Exists: true, From: name}, back))
	case len(a.present()) > 1:
		a.server.commit(a.statement(change.DropTables, change.Effect{Name: name}))
	}
}
