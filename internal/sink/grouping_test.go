package sink

import (
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/memquota"
	"github.com/tailrace-cdc/tailrace/internal/sorter"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

type cascadingSink struct{ Sink }

func (cascadingSink) RunsCascades() bool { return true }

// replicatingState returns tables a, b and c, which have the given foreign keys.
func replicatingState(t *testing.T, keys map[change.Name][]change.ForeignKey) *state {
	store, err := sorter.Open(vfs.NewMem(), "sorter", memquota.New(0), zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	feed := source.New(source.Options{Store: store}).Join(func(name change.Name) bool { return name.Schema == a.Schema })
	s := newState(t.Context(), NewManager(Options{Feed: feed, Sink: cascadingSink{}, Log: zap.NewNop()}), nil)
	for _, name := range []change.Name{a, b, c} {
		added := s.add(name, Replicating)
		added.definition, added.subscription, added.joined = &change.Table{Name: name, ForeignKeys: keys[name]}, new(source.Subscription), true
	}
	return s
}

func groupsOf(s *state) string {
	s.regroup()
	var groups []string
	for _, t := range s.tables {
		members := ""
		for _, member := range t.group.tables {
			members += member.name.Table
		}
		groups = append(groups, members)
	}
	slices.Sort(groups)
	return strings.Join(slices.Compact(groups), " ")
}

func TestGroups(t *testing.T) {
	type keys = map[change.Name][]change.ForeignKey
	cascade, plain := []change.ForeignKey{{Parent: a, CascadesDelete: true}}, []change.ForeignKey{{Parent: a}}
	for want, keys := range map[string]keys{"a b c": {b: plain}, "ab c": {b: cascade}, "abc": {b: cascade, c: plain}} {
		if got := groupsOf(replicatingState(t, keys)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTableLeavesTheWholeGroupWhileItIsCopied(t *testing.T) {
	s := replicatingState(t, nil)
	s.WholeTransactions = true
	before := groupsOf(s)
	s.update(s.tables[b], s.tables[b].definition, Progress{Phase: Copying})
	if during := groupsOf(s); before != "abc" || during != "ac b" {
		t.Errorf("got %q, then %q", before, during)
	}
}

func TestCascadeFromOutsideIsRefused(t *testing.T) {
	s := replicatingState(t, map[change.Name][]change.ForeignKey{a: {{Parent: change.Name{Schema: "other", Table: "p"}, CascadesUpdate: true}}})
	s.regroup()
	if err := s.tables[a].err(); err == nil || !strings.Contains(err.Error(), "add other.p") {
		t.Errorf("got %v", err)
	}
}
