package sink

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

var a, b, c = change.Name{Schema: "s", Table: "a"}, change.Name{Schema: "s", Table: "b"}, change.Name{Schema: "s", Table: "c"}

func keyedBy(column string) *change.Table {
	return &change.Table{Columns: []change.Column{{Name: column}}, Key: []int{0}}
}

func TestPlan(t *testing.T) {
	type names = map[change.Name]standing
	in := func(phase Phase, begun bool) standing {
		return standing{Checkpoint: Checkpoint{Table: keyedBy("id"), Progress: Progress{Phase: phase, Copy: Copy{Begun: begun}}}, surelyAbsent: true}
	}
	free, live, halfCopied := in(Absent, false), in(Replicating, false), in(Copying, true)
	from := func(name, old change.Name) change.Effect {
		return change.Effect{Name: name, Exists: true, From: old, Table: keyedBy("id")}
	}
	ddl := func(kind change.DDLKind, effects ...change.Effect) change.DDL {
		return change.DDL{Kind: kind, Effects: effects}
	}
	created := from(a, change.Name{})
	for name, test := range map[string]struct {
		ddl    change.DDL
		before names
		want   string
	}{
		"create": {ddl(change.CreateTable, created), names{a: free}, "replay, a replicating"},
		"create if not exists, before the list": {
			change.DDL{Kind: change.CreateTable, Conditional: true, Effects: []change.Effect{created}},
			names{a: {Checkpoint: free.Checkpoint}}, "a unknown",
		},
		"create like a table outside": {
			change.DDL{Kind: change.CreateTable, Needs: []change.Name{b}, Effects: []change.Effect{created}}, names{a: free}, "a unknown",
		},
		"alter during a copy":  {ddl(change.AlterTable, from(a, a)), names{a: halfCopied}, "replay, a copying on"},
		"alter before a copy":  {ddl(change.AlterTable, from(a, a)), names{a: in(Described, false)}, "a unknown"},
		"alter to the unknown": {ddl(change.AlterTable, change.Effect{Name: a, Exists: true, From: a}), names{a: live}, "drop a, a unknown"},
		"new key during a copy": {
			ddl(change.AlterTable, change.Effect{Name: a, Exists: true, From: a, Table: keyedBy("other")}), names{a: halfCopied}, "replay, a copying",
		},
		"swap": {
			ddl(change.RenameTables, from(a, b), from(b, a)), names{a: live, b: halfCopied}, "b to a, a to b, a copying on, b replicating",
		},
		"rename out": {ddl(change.RenameTables, change.Effect{Name: a}, from(b, a)), names{a: live}, "drop a, a absent"},
		"rename in":  {ddl(change.RenameTables, change.Effect{Name: a}, from(b, a)), names{b: free}, "b unknown"},
		"drop":       {ddl(change.DropTables, change.Effect{Name: a}, change.Effect{Name: b}), names{a: live, b: free}, "drop a, a absent, b absent"},
	} {
		schema, after := plan(&change.Event{DDL: &test.ddl}, test.before)
		var steps []string
		for _, dropped := range schema.Drops {
			steps = append(steps, "drop "+dropped.Table)
		}
		for _, rename := range schema.Renames {
			steps = append(steps, rename.From.Table+" to "+rename.To.Table)
		}
		if schema.Replay {
			steps = append(steps, "replay")
		}
		for _, table := range slices.SortedFunc(maps.Keys(after), change.Name.Compare) {
			step := fmt.Sprint(table.Table, " ", after[table].Phase)
			if after[table].Copy.Begun {
				step += " on"
			}
			steps = append(steps, step)
		}
		if got := strings.Join(steps, ", "); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestRenameIsCarriedAcrossStreams(t *testing.T) {
	// Neither stream knows both tables, so neither could tell what the new name holds.
	event := &change.Event{DDL: &change.DDL{Kind: change.RenameTables, Effects: []change.Effect{{Name: a}, {Name: b, Exists: true, From: a}}}}
	old := &table{name: a, definition: keyedBy("id"), progress: Progress{Phase: Replicating}, barrier: &barrier{event: event}}
	next := &table{name: b, progress: Progress{Phase: Absent}, barrier: &barrier{event: event}}
	if got := definitionAfter(pooled(event, []*table{old, next}), b); got == nil || got.Name != b || got.Columns[0].Name != "id" {
		t.Errorf("got %+v", got)
	}
	if definitionAfter(event, b) != nil {
		t.Error("the shared event was changed")
	}
}

func TestNewerCheckpointFormatIsRefused(t *testing.T) {
	want := Progress{Phase: Copying, Position: "p", Changes: 3}
	stored := string(Encode(want))
	if got, err := Decode[Progress]([]byte(stored)); err != nil || got.Phase != want.Phase || got.Changes != want.Changes {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := Decode[Progress]([]byte(strings.Replace(stored, `"version":1`, `"version":2`, 1))); err == nil {
		t.Error("format 2 was accepted")
	}
}

func TestChildIsCreatedAgainIfItsParentIsRenamedBeforeItsCopy(t *testing.T) {
	old, renamed, child := change.Name{Schema: "d", Table: "old"}, change.Name{Schema: "d", Table: "new"}, change.Name{Schema: "d", Table: "child"}
	childOf := func(parent change.Name) *change.Table {
		return &change.Table{Name: child, ForeignKeys: []change.ForeignKey{{Parent: parent}}}
	}
	event := &change.Event{DDL: &change.DDL{Kind: change.RenameTables, Effects: []change.Effect{
		{Name: old},
		{Name: renamed, Exists: true, From: old, Table: &change.Table{Name: renamed}},
		{Name: child, Exists: true, From: child, Table: childOf(renamed), Bystander: true},
	}}}
	all, none := func(change.Name) bool { return true }, func(change.Name) bool { return false }
	for _, c := range []struct {
		parent, want Phase
		newNameAhead bool
		carries      func(change.Name) bool
	}{
		{Described, Unknown, false, all}, {Replicating, Unknown, true, all}, {Replicating, Replicating, false, all},
		{Described, Replicating, false, none}, {Described, Replicating, false, nil},
	} {
		before := map[change.Name]standing{
			old:   {Checkpoint: Checkpoint{Table: &change.Table{Name: old}, Progress: Progress{Phase: c.parent}}},
			child: {Checkpoint: Checkpoint{Table: childOf(old), Progress: Progress{Phase: Replicating}}, carries: c.carries},
		}
		if !c.newNameAhead {
			before[renamed] = standing{Checkpoint: Checkpoint{Progress: Progress{Phase: Absent}}}
		}
		schema, after := plan(event, before)
		if dropped := slices.Contains(schema.Drops, child); after[child].Phase != c.want || dropped != (c.want == Unknown) {
			t.Errorf("%+v: the child is %s, and %v are dropped", c, after[child].Phase, schema.Drops)
		}
	}
}
