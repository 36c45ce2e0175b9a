package simulation

import (
	"maps"
	"slices"
	"sync"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// target is a transactional database that runs cascades, and checks all that is written to it.
type target struct {
	*weather
	source *server
	config *config.Changefeed

	mu sync.Mutex
	durable
	owner   *connection // the one that loaded last; all others are fenced
	rewound bool
	// wholeAfter is where all tables were last known to be in their final groups, or zero.
	wholeAfter point
	// obstacle, if set, is called before a table's rows are taken.
	obstacle obstacle
	// tableLock, if set, is called for each table of a probe.
	tableLock obstacle

	plans  map[string]string    // how each DDL was last carried out
	paused map[change.Name]bool // under the database's name if all tables are
	// atomicDDL stores DDL with its checkpoints, so that no order of the operator's finds it half done.
	atomicDDL                              bool
	sortsOtherwise, refusesDDL, refusesAll bool
}

// durable is what a backup holds.
type durable struct {
	tables      tables
	checkpoints map[change.Name]sink.Checkpoint
	mark        *sink.Mark
	// intents has the DDL that was carried out without its checkpoints.
	intents map[change.Name]string
}

func (d durable) clone() durable {
	return durable{maps.Clone(d.tables), maps.Clone(d.checkpoints), d.mark, maps.Clone(d.intents)}
}

func (t *target) locked(do func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	do()
}

func (t *target) matches(name change.Name) bool {
	return t.config.Tables.Match(name.Schema, name.Table)
}

// apply makes one change, which must find the row as the source found it.
func (t *target) apply(d *draft, c delivered) {
	table := d.tables[c.table]
	if table == nil || table.columns != c.columns {
		t.failf("%s got a row of %d columns, which its table does not fit", c.table, c.columns)
		return
	}
	if c.op == change.Update || c.op == change.Delete {
		if found, ok := table.rows[c.before.id]; ok && found != c.before && !c.overwrites || !ok && !c.safe {
			t.failf("%s: transaction %d changes %v and finds %v", c.table, c.txn, c.before, found)
		}
	}
	if c.op == change.Delete {
		d.delete(c.table, c.before.id)
		return
	}
	rows := d.edit(c.table).rows
	delete(rows, c.before.id)
	if found, ok := rows[c.after.id]; ok && !c.overwrites && (c.op != change.Read || table.keyless || found != c.after) {
		t.failf("%s: transaction %d writes %v over %v", c.table, c.txn, c.after, found)
	}
	rows[c.after.id] = c.after
}

func (t *target) edit(name change.Name) *contents {
	t.tables[name] = t.tables[name].clone()
	return t.tables[name]
}

func (t *target) deleteRange(keys change.KeyRange) {
	after, _ := numberOf(keys.After)
	through, _ := numberOf(keys.Through)
	maps.DeleteFunc(t.edit(keys.Table.Name).rows, func(id int, _ row) bool { return id > after && (keys.Through == nil || id <= through) })
}

// spoil plants strays in a table, loses rows and changes others, all of which its next copy must mend.
func (t *target) spoil(name change.Name) {
	rows := t.edit(name).rows
	for range 20 {
		delete(rows, 1+t.intn(keyRange))
		id := 1 + t.intn(keyRange+50)
		rows[id] = row{id: id}
	}
}

// dropUnrecorded plays the operator, who is left with the empty table of a Prepare that an order overtook.
func (t *target) dropUnrecorded(name change.Name) {
	if c := t.checkpoints[name]; c.Phase == sink.Described && !c.Overwrite {
		delete(t.tables, name)
	}
}

// store keeps checkpoints, and holds the tables to them.
func (t *target) store(checkpoints []sink.Checkpoint) {
	for _, c := range checkpoints {
		if old := t.checkpoints[c.Name]; pointOf(c.Position) < pointOf(old.Position) {
			t.failf("the checkpoint of %s went back from %s to %s", c.Name, old.Position, c.Position)
		}
		if c.Phase == sink.Unknown {
			t.dropUnrecorded(c.Name)
		}
		switch table := t.tables[c.Name]; {
		case table == nil:
		case c.Phase == sink.Removed || c.Phase == sink.Unknown && c.Overwrite:
			t.spoil(c.Name)
		case complete(c) && !table.served:
			t.edit(c.Name).served = true
		}
		t.checkpoints[c.Name] = c
	}
	// A piece of a transaction may cascade into a table that has no row in it.
	inside := slices.ContainsFunc(family, func(name change.Name) bool { return t.checkpoints[name].Changes > 0 })
	for _, c := range checkpoints {
		if c.Changes == 0 && !c.Name.IsDatabase() && (!inside || !slices.Contains(family, c.Name)) {
			t.compare(c.Name, pointOf(c.Position))
		}
	}
}

func complete(c sink.Checkpoint) bool { return c.Phase == sink.Copied || c.Phase == sink.Replicating }

// compare checks that a table's rows are the source's at a point, and that none is missing from what is copied.
func (t *target) compare(name change.Name, at point) {
	c, have, want := t.checkpoints[name], t.tables[name], t.source.at(at).after[name]
	if !complete(c) && !c.Copy.Begun {
		return
	}
	if have == nil || want == nil || have.columns != want.columns || have.keyless != want.keyless {
		t.failf("at %d, %s is not defined as in the source", at, name)
		return
	}
	copied, _ := numberOf(c.Copy.After)
	for id, r := range have.rows {
		if want.rows[id] != r && (!c.Overwrite || id <= copied) {
			t.failf("at %d, %s of %s has %v and the source has %v", at, name, t.config.Name, r, want.rows[id])
			return
		}
	}
	for id, r := range want.rows {
		if _, ok := have.rows[id]; !ok && !r.poisoned() && (complete(c) || id <= copied) {
			t.failf("at %d, %s lacks %v", at, name, r)
			return
		}
	}
}

// checkWhole checks that a write holds all of each transaction that it has part of.
func (t *target) checkWhole(rows []delivered) {
	if t.config.SplitTxn {
		return
	}
	counts := map[point]map[change.Name]int{}
	for _, r := range rows {
		if counts[r.txn] == nil {
			counts[r.txn] = map[change.Name]int{}
		}
		counts[r.txn][r.table]++
	}
	for at, written := range counts {
		logged := map[change.Name]int{}
		for _, r := range t.source.at(at).rows {
			if !r.after.poisoned() {
				logged[r.table]++
			}
		}
		across := t.promisesWhole(at)
		for name, count := range logged {
			if written[name] != count && (written[name] > 0 || across && t.matches(name)) {
				t.failf("a write has %d of the %d rows that transaction %d has in %s", written[name], count, at, name)
			}
		}
	}
}

func (t *target) promisesWhole(at point) bool {
	if t.config.Consistency != config.ConsistencyTransaction || t.wholeAfter == 0 || at <= t.wholeAfter {
		return false
	}
	for p := t.wholeAfter + 1; p <= t.source.end(); p++ {
		if t.source.at(p).recopies {
			return false
		}
	}
	return true
}

func (t *target) alter(schema sink.SchemaChange) {
	before := maps.Clone(t.tables)
	for _, name := range schema.Drops {
		delete(t.tables, name)
	}
	for _, rename := range schema.Renames {
		delete(t.tables, rename.From)
	}
	for _, rename := range schema.Renames {
		if before[rename.From] == nil || t.tables[rename.To] != nil {
			t.failf("%s cannot rename %v", schema.DDL.Txn.ID(), rename)
			return
		}
		t.tables[rename.To] = before[rename.From]
	}
	if !schema.Replay {
		return
	}
	effect := schema.DDL.Effects[0]
	old := t.tables[effect.Name]
	if (old == nil) != (schema.DDL.Kind == change.CreateTable) {
		t.failf("%s cannot %s %s", schema.DDL.Txn.ID(), schema.DDL.Kind, effect.Name)
		return
	}
	t.tables[effect.Name] = emptyTable(effect.Table)
	if schema.DDL.Kind == change.AlterTable {
		t.tables[effect.Name].rows, t.tables[effect.Name].columns = old.rows, old.columns+1
		t.tables[effect.Name].served = old.served
	}
}
