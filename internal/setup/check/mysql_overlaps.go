package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/mysql/topology"
	mysqlsink "github.com/tailrace-cdc/tailrace/internal/sink/mysql"
)

// mysqlSource returns nil for another kind of source, and for one that is out of reach.
func (f *feed) mysqlSource() *mysqlServer {
	if source, ok := f.source.origin.(*mysqlSource); ok && f.source.connected() {
		return source.mysqlServer
	}
	return nil
}

func (f *feed) mysqlTarget() *mysqlServer {
	if target, ok := f.sink.(*mysqlTarget); ok && f.connected {
		return target.mysqlServer
	}
	return nil
}

func (m *mysqlTarget) checkApart(ctx context.Context, f *feed) {
	source := f.mysqlSource()
	if source == nil {
		return // the sink asks again before its first write
	}
	switch err := topology.Apart(ctx, source.db, m.db); {
	case errors.Is(err, topology.ErrSameServer), errors.Is(err, topology.ErrReplica):
		refusal := f.routes().RefuseEcho(err)
		if m.reaches, m.loops = true, refusal != nil; m.loops {
			f.add(Danger, err.Error(), strings.TrimPrefix(refusal.Error(), err.Error()+"; "))
		}
	case errors.Is(err, topology.ErrPerhapsReplica) && source.MariaDB && !source.grants.Has("SLAVE MONITOR", change.Name{}):
		f.add(Warning, err.Error(), "to let that be checked, "+source.runThere(), source.grants.Statement(change.Name{}, "SLAVE MONITOR"))
	case errors.Is(err, topology.ErrPerhapsReplica):
		f.add(Warning, err.Error(), "make sure that the source's replication filters leave out the changefeed's tables")
	default:
		f.failed(ctx, "tell the sink from the source", err)
	}
}

// checkAtSource finds the tables whose copies cannot be kept in the source's own server.
func (m *mysqlTarget) checkAtSource(f *feed) {
	for _, t := range f.Tables {
		if err := f.routes().RefuseAtSource(cmp.Or(t.Definition, &change.Table{Name: t.Name})); err != nil && m.reaches {
			f.add(Problem, err.Error(), "")
		}
	}
}

// identities gives all connections to one server the same number, from 1.
type identities map[*mysqlServer]int

func identify(ctx context.Context, feeds []*feed) identities {
	ids := identities{}
	feeds = slices.DeleteFunc(slices.Clone(feeds), func(f *feed) bool { return f.mysqlTarget() == nil })
	if len(feeds) < 2 {
		return ids
	}
	var known []*mysqlServer
	for _, f := range feeds {
		for _, server := range []*mysqlServer{f.mysqlSource(), f.mysqlTarget()} {
			if server == nil || ids[server] != 0 {
				continue
			}
			at := slices.IndexFunc(known, func(other *mysqlServer) bool {
				same, err := topology.Same(ctx, other.db, server.db)
				return same && err == nil // the other checks report a server that has gone
			})
			if at < 0 {
				at, known = len(known), append(known, server)
			}
			ids[server] = at + 1
		}
	}
	return ids
}

// checkOverlaps finds tables that go round in a circle of changefeeds, or that two of them write.
func (ids identities) checkOverlaps(feeds []*feed) {
	ids.checkShards(feeds)
	feeds = slices.DeleteFunc(slices.Clone(feeds), func(f *feed) bool { return ids[f.mysqlSource()] == 0 || ids[f.mysqlTarget()] == 0 })
	for i, f := range feeds {
		circling := f.tablesWhere(func(name change.Name) bool {
			return ids.leadsBack(feeds, f, f.routes().Name(name), ids[f.mysqlTarget()], map[*feed]bool{f: true})
		})
		if len(circling) > 0 {
			f.add(Danger, "other changefeeds carry "+list(circling)+" from the sink back to the source, so each change would go round for ever",
				"keep one direction in the file")
		}
		for _, earlier := range feeds[:i] {
			if ids[earlier.mysqlTarget()] == ids[f.mysqlTarget()] {
				f.checkShared(earlier, ids[earlier.mysqlSource()] == ids[f.mysqlSource()])
			}
		}
	}
}

// leadsBack reports whether changefeeds carry a table of one server to where the first changefeed reads it.
func (ids identities) leadsBack(feeds []*feed, first *feed, name change.Name, from int, used map[*feed]bool) bool {
	return slices.ContainsFunc(feeds, func(f *feed) bool {
		if used[f] || ids[f.mysqlSource()] != from || !f.takes(name) {
			return false
		}
		used[f] = true
		name, to := f.routes().Name(name), ids[f.mysqlTarget()]
		return to == ids[first.mysqlSource()] && first.takes(name) || ids.leadsBack(feeds, first, name, to, used)
	})
}

// checkShards finds those that do not fit each other. Any of them may be the one whose definition the merged table gets.
func (ids identities) checkShards(feeds []*feed) {
	type place struct {
		server int
		name   change.Name
	}
	first := map[place]*change.Table{}
	for _, f := range feeds {
		m, isMySQL := f.sink.(*mysqlTarget)
		if !isMySQL {
			continue
		}
		for _, t := range m.absent {
			at := place{ids[m.mysqlServer], t.Name}
			other := first[at]
			if t.Route.Shard == "" {
				continue
			}
			if other == nil {
				first[at] = t
				continue
			}
			for _, pair := range [][2]*change.Table{{t, other}, {other, t}} {
				if reason, _ := mysqlsink.Mismatch(f.config.Sink, m.variables["version"], pair[0], pair[1]); reason != "" {
					f.add(Problem, fmt.Sprintf("a table like %s cannot take the rows of %s, as %s", pair[1].Route.Shard, pair[0].Route.Shard, reason),
						"create "+t.Name.String()+" in the target so that it can take both, or route them apart")
					break
				}
			}
		}
	}
}

func (f *feed) tablesWhere(holds func(change.Name) bool) (names []change.Name) {
	for _, t := range f.Tables {
		if holds(t.Name) {
			names = append(names, t.Name)
		}
	}
	return names
}

func (f *feed) checkShared(other *feed, sameSource bool) {
	theirs := map[change.Name]change.Name{} // by their names in the target
	for _, t := range other.Tables {
		theirs[other.routes().Name(t.Name)] = t.Name
	}
	twice, halfMerged := false, false
	shared := f.tablesWhere(func(name change.Name) bool {
		rival, taken := theirs[f.routes().Name(name)]
		if !taken {
			return false
		}
		same := sameSource && other.takes(name) && other.routes().Name(name) == f.routes().Name(name)
		ours, their := f.routes().Routing(name).Merged, other.routes().Routing(rival).Merged
		twice, halfMerged = twice || same, halfMerged || ours != their
		return same || !ours || !their
	})
	cause := fmt.Sprintf("changefeed %s writes %s in the same target", other.Name, list(distinct(f.routes().Names(shared))))
	merges := func(f *feed) bool { return f.config.Sink.ExistingRows == config.ExistingRowsMerge }
	switch {
	case len(shared) == 0:
	case twice:
		f.add(Problem, cause+", from the same source", "leave each table to one changefeed")
	case halfMerged || (!merges(f) || !merges(other)) && (f.routes().Any() || other.routes().Any()):
		f.add(Problem, cause, "route them apart, or if they are to be merged, set in the rules of both", "merge: true")
	case !merges(f) || !merges(other):
		f.add(Problem, cause, "if their keys differ and they are to be merged, set under both sinks", "existing-rows: merge")
	}
}
