package sink

import (
	"cmp"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

// group is tables that are delivered together, in the source's order. All state is in the tables, so
// groups can re-form at any time; one is free when all its tables are.
type group struct {
	tables     []*table
	dissolved  bool
	copiedLast bool // its last task delivered chunks, so the stream is next
	probed     bool // its last task found its tables unlocked
	gathered   bool // it has waited for a fuller batch

	queued bool
	oldest change.Timestamp // its place in the queue
}

func (g *group) subscriptions() []*source.Subscription {
	subscriptions := make([]*source.Subscription, len(g.tables))
	for i, t := range g.tables {
		subscriptions[i] = t.subscription
	}
	return subscriptions
}

func (g *group) any(test func(*table) bool) bool { return slices.ContainsFunc(g.tables, test) }

// links are a table's ties through foreign keys. Those of cascades are empty for a sink that runs none.
type links struct {
	parents    []*table // from which cascades reach it
	children   []*table // into which it cascades
	referenced []string // its columns from which cascades start
	related    bool
	// parentUnfound is set if a parent is not among the tables, and may yet be found.
	parentUnfound bool
	// unvetted is set while it may give away a hidden column of a parent that is yet to be described.
	unvetted bool
	refusal  error
}

// regroup forms the groups from the definitions.
func (s *state) regroup() {
	sets := unionFind{}
	if s.Sink.RunsCascades() || s.Shapes.Hides() {
		s.link()
	}
	if s.Sink.RunsCascades() {
		s.restartOrphanedCopies()
		s.joinRelated(sets)
	}
	if s.WholeTransactions {
		var first *table
		for _, t := range s.tables {
			if t.joined && t.subscription != nil && !t.name.IsDatabase() {
				if first == nil {
					first = t
				}
				sets.join(first, t)
			}
		}
	}
	members := map[*table][]*table{}
	for _, t := range s.tables {
		if _, tied := sets[t]; tied || len(t.group.tables) > 1 {
			members[sets.root(t)] = append(members[sets.root(t)], t)
		}
	}
	for _, tables := range members {
		old := tables[0].group
		if !old.dissolved && len(old.tables) == len(tables) && !slices.ContainsFunc(tables, func(t *table) bool { return t.group != old }) {
			tables[0].wake()
			continue
		}
		slices.SortFunc(tables, func(a, b *table) int { return a.name.Compare(b.name) })
		formed := &group{tables: tables}
		if s.WholeTransactions {
			s.levelAt = s.Feed.Resolved()
		}
		for _, t := range tables {
			t.group.dissolved, t.group = true, formed
		}
		tables[0].wake()
	}
	s.regroupDue = false
}

// link works out every table's links.
func (s *state) link() {
	s.parents = map[change.Name]bool{}
	refused := map[*table]bool{}
	for _, t := range s.tables {
		if refused[t] = t.links.refusal != nil; refused[t] || len(t.links.parents) > 0 || t.links.parentUnfound || t.links.unvetted {
			t.wake()
		}
		t.links = links{}
	}
	for _, t := range s.tables {
		if t.definition == nil {
			continue
		}
		for _, key := range t.definition.ForeignKeys {
			s.parents[key.Parent] = true
			parent := s.tables[key.Parent]
			switch {
			case !key.Cascades() || !s.Sink.RunsCascades():
			case !s.Feed.Matches(key.Parent):
				t.links.refusal = fmt.Errorf("foreign key %s cascades from %s, which is not in the changefeed, and the log does not hold cascaded changes; add %[2]s to `tables`",
					key.Name, key.Parent)
			case parent != nil && parent.progress.Phase != Absent:
				t.links.refusal = cmp.Or(t.links.refusal, RefuseCascade(key, t.routing, parent.routing, parent.definition))
				t.links.parents = append(t.links.parents, parent)
				if !slices.Contains(parent.links.children, t) {
					parent.links.children = append(parent.links.children, t)
				}
				parent.links.referenced = append(parent.links.referenced, key.ParentColumns...)
			case s.mayYetBeFound(key.Parent):
				t.links.parentUnfound = true
			}
		}
		if s.vetAsChild(t); t.links.refusal != nil && !refused[t] {
			s.Log.Error("the table is stopped", zap.Stringer("table", t.name), zap.Error(t.links.refusal))
		}
	}
}

// restartOrphanedCopies starts a table over if its rows flow while a cascading parent is incomplete:
// the sink would miss the cascades of the parent's rows that it lacks.
func (s *state) restartOrphanedCopies() {
	incomplete := func(parent *table) bool { return !parent.complete() && !parent.progress.Uncopied }
	for again := true; again; {
		again = false
		for _, t := range s.tables {
			if !t.flowing() || t.ordered() || t.progress.Uncopied || !slices.ContainsFunc(t.links.parents, incomplete) {
				continue
			}
			if t.busy {
				t.restartDue = true
				continue
			}
			s.restartCopy(t, "after the tables that cascade into it")
			again = true
		}
	}
}

func (s *state) restartCopy(t *table, how string) {
	s.Log.Warn("copying the table again, "+how, zap.Stringer("table", t.name))
	t.stopCopy()
	s.update(t, t.definition, t.progress.startedOver())
	t.unsaved = true
}

// joinRelated ties the tables that cascades join, and those that refer to any of them.
func (s *state) joinRelated(sets unionFind) {
	joinable := func(t *table) bool {
		return t != nil && t.definition != nil && t.subscription != nil && (!t.refused() || t.held())
	}
	for _, t := range s.tables {
		for _, parent := range t.links.parents {
			if joinable(t) && joinable(parent) {
				sets.join(t, parent)
			}
		}
	}
	cascading := make(map[*table]bool, len(sets))
	for t := range sets {
		cascading[t] = true
	}
	for _, t := range s.tables {
		if !joinable(t) {
			continue
		}
		for _, key := range t.definition.ForeignKeys {
			if parent := s.tables[key.Parent]; cascading[parent] {
				sets.join(t, parent)
			}
		}
	}
	for t := range sets {
		t.links.related = true
	}
}

// ancestors returns the tables from which cascades can reach this one, and which of them can through another.
func (t *table) ancestors() (distant map[*table]bool) {
	distant = map[*table]bool{}
	var visit func(child *table, far bool)
	visit = func(child *table, far bool) {
		for _, parent := range child.links.parents {
			wasFar, seen := distant[parent]
			distant[parent] = wasFar || far
			if !seen {
				visit(parent, true)
			}
		}
	}
	visit(t, false)
	return distant
}

// unionFind holds only the tables that were joined to some.
type unionFind map[*table]*table

func (u unionFind) root(t *table) *table {
	for {
		up, tied := u[t]
		if !tied || up == t {
			return t
		}
		u[t] = u[up]
		t = up
	}
}

func (u unionFind) join(a, b *table) {
	a, b = u.root(a), u.root(b)
	u[a], u[b] = a, a
}
