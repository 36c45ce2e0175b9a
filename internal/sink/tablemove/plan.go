package tablemove

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// account is what a party has stored, and what it is to store.
type account struct {
	Party
	mark       *sink.Mark // nil if its position does not count
	unfinished string
	// has holds the checkpoints, at the positions that the mark vouches for. lagging holds the names that have none.
	has     map[change.Name]sink.Checkpoint
	lagging map[change.Name]change.SourcePosition

	void      []change.Name // checkpoints that do not count, and must go before it has a new mark
	gaveMarks []change.SourcePosition
	nextMark  sink.Mark
	stores    map[change.Name]sink.Checkpoint
	gives     []change.Name
}

// demand is a position from which a receiver is going to read, and has not had to so far.
type demand struct {
	position      change.SourcePosition
	whose, remedy string
}

// planner works out a move. It does no I/O.
type planner struct {
	log      Log
	accounts []*account
	demands  []demand // none lies after another
	err      error    // the first position that could not be read
}

func (p *planner) contains(outer, inner change.SourcePosition) bool {
	a, errOuter := p.log.Parse(outer)
	b, errInner := p.log.Parse(inner)
	if err := errors.Join(errOuter, errInner); err != nil {
		p.err = cmp.Or(p.err, err)
		return false
	}
	return a.Contains(b)
}

func (p *planner) open(party Party, stored sink.Stored, unfinished string) {
	if stored.Mark != nil && stored.Mark.CutOver != nil {
		return // it has ended for good, and so have its tables
	}
	a := &account{
		Party: party, mark: stored.Mark, unfinished: unfinished,
		has: map[change.Name]sink.Checkpoint{}, lagging: map[change.Name]change.SourcePosition{}, stores: map[change.Name]sink.Checkpoint{},
	}
	p.accounts = append(p.accounts, a)
	if a.mark == nil {
		for _, c := range stored.Checkpoints {
			a.void = append(a.void, c.Name)
		}
		return
	}
	for _, laggards := range a.mark.Behind {
		for _, name := range laggards.Names {
			a.lagging[name] = laggards.Position
		}
	}
	for _, c := range stored.Checkpoints {
		vouched, listed := a.lagging[c.Name]
		if !listed {
			vouched = a.mark.Position
		}
		if c.Phase != sink.Removed && vouched != "" && p.contains(vouched, c.Position) {
			c.Position = vouched
		}
		a.has[c.Name] = c
		delete(a.lagging, c.Name)
	}
	if a.Added {
		a.dropOutdated()
	}
}

// dropOutdated makes a fresh start for a changefeed whose name was in use before, if it resumes none of its tables.
// The source may long have lost the log at its mark.
func (a *account) dropOutdated() {
	for _, c := range a.has {
		if a.Tables.Covers(c.Name) && written(c) && c.Phase != sink.Removed {
			return
		}
	}
	a.mark = nil
	clear(a.lagging)
	for _, name := range sortedNames(a.has) {
		if !written(a.has[name]) {
			a.void = append(a.void, name)
			delete(a.has, name)
		}
	}
}

// written reports whether the sink may have a table that was written under the checkpoint.
func written(c sink.Checkpoint) bool {
	return !c.Name.IsDatabase() && (c.Overwrite || slices.Contains([]sink.Phase{sink.Copying, sink.Copied, sink.Replicating, sink.Removed}, c.Phase))
}

func sortedNames[V any](m map[change.Name]V) []change.Name {
	return slices.SortedFunc(maps.Keys(m), change.Name.Compare)
}

func (p *planner) plan() (transfers []Transfer, err error) {
	for _, giver := range p.accounts {
		if giver.mark != nil {
			transfers = append(transfers, p.distribute(giver)...)
		}
	}
	for _, a := range p.accounts {
		p.draftMark(a)
	}
	return transfers, p.err
}

// heir returns who is to have a name that the giver has, which may be the giver, or nil.
func (p *planner) heir(giver *account, name change.Name) *account {
	if giver.Tables.Covers(name) {
		return giver
	}
	var first *account
	c, stored := giver.has[name]
	for _, a := range p.accounts {
		if !a.Tables.Covers(name) {
			continue
		}
		if stored && a.Destination(name) == destination(c) && !a.keepsOwn(c) {
			return a
		}
		first = cmp.Or(first, a)
	}
	return first
}

// destination returns the table in the sink that a checkpoint tells of.
func destination(c sink.Checkpoint) change.Name { return cmp.Or(c.Place.Name, c.Name) }

// keepsOwn reports whether the changefeed has carried a checkpoint's table by itself, to another name or under other
// rules. The checkpoint then says nothing of the rows that it has written.
func (a *account) keepsOwn(c sink.Checkpoint) bool {
	own, has := a.has[c.Name]
	switch {
	case !has:
		return false
	case destination(own) != destination(c):
		return a.Destination(c.Name) != destination(c)
	case a.Added || own.Phase == sink.Removed || own.Table == nil && !written(own):
		return false
	}
	return own.Place != c.Place || shapeOf(own) != shapeOf(c)
}

func shapeOf(c sink.Checkpoint) string {
	if c.Lineage == nil {
		return ""
	}
	return c.Lineage.Digest
}

func (p *planner) distribute(giver *account) (transfers []Transfer) {
	receivers := map[*account]bool{}
	for _, name := range sortedNames(giver.has) {
		c, heir := giver.has[name], p.heir(giver, name)
		if name.IsDatabase() || heir == nil || heir != giver && heir.keepsOwn(c) {
			continue
		}
		parted := p.partsFromParent(giver, c, heir)
		if parted {
			c.Table, c.Phase, c.Overwrite, c.Uncopied = nil, sink.Unknown, true, false
			c.Within, c.Changes, c.Copy = change.Txn{}, 0, sink.Copy{}
		}
		if heir == giver {
			if parted {
				giver.stores[name] = c
			}
			continue
		}
		if !strings.HasSuffix(c.Unfinished, giver.unfinished) {
			c.Unfinished += giver.unfinished
		}
		giver.gives = append(giver.gives, name)
		if p.supersedes(c, heir) {
			heir.stores[name] = c
			receivers[heir] = true
			transfers = append(transfers, Transfer{name, giver.Name, heir.Name})
			if resumes(c) {
				p.demandForTable(giver, heir, name, c.Position)
			}
		}
	}
	for _, name := range sortedNames(giver.lagging) {
		heir, position := p.heir(giver, name), giver.lagging[name]
		if heir == nil || heir == giver || name.IsDatabase() {
			continue
		}
		if _, has := heir.has[name]; has {
			continue
		}
		if own := heir.lagging[name]; own == "" || position != "" && p.contains(own, position) {
			heir.lagging[name] = position
		}
		receivers[heir] = true
		transfers = append(transfers, Transfer{name, giver.Name, heir.Name})
		p.demandForTable(giver, heir, name, position)
	}
	for _, heir := range p.accounts {
		if !receivers[heir] {
			if !heir.mayInheritUnseen(giver) {
				continue
			}
			transfers = append(transfers, Transfer{From: giver.Name, To: heir.Name})
		}
		heir.gaveMarks = append(heir.gaveMarks, giver.mark.Position)
		heir.shareDatabases(giver)
		p.demand(heir, demand{
			giver.mark.Position, "changefeed " + giver.Name + " stands",
			"remove " + giver.Name + " in one edit and give its tables to " + heir.Name + " in the next, which copies them",
		})
	}
	return transfers
}

// mayInheritUnseen reports whether a table that was created after the giver's mark could have been the giver's, and be
// this changefeed's from now on.
func (a *account) mayInheritUnseen(giver *account) bool {
	if a == giver || giver.Added {
		return false
	}
	former := giver.listed()
	if len(former.Patterns()) == 0 { // it was stopped while it looked for its tables
		if a.mark == nil && a.HasStart {
			return false
		}
		former = a.Tables
	}
	return mayShare(former, a.Tables, giver.Tables, a.listed())
}

// listed returns the patterns under which the changefeed ran last, or none if its mark does not have them.
func (a *account) listed() (patterns config.TableFilter) {
	if a.mark != nil {
		patterns, _ = config.NewTableFilter(a.mark.Listed) // which gives none if it fails
	}
	return patterns
}

// resumes reports whether a table goes on from its checkpoint's position.
func resumes(c sink.Checkpoint) bool {
	return c.Phase != sink.Removed && c.Refusal == "" && (c.Phase != sink.Unknown || !c.Overwrite)
}

func (p *planner) demandForTable(giver, heir *account, name change.Name, position change.SourcePosition) {
	if position != "" && !p.contains(position, giver.mark.Position) {
		p.demand(heir, demand{position, fmt.Sprintf("%s stands in changefeed %s", name, giver.Name), "resync the table before moving it"})
	}
}

func (p *planner) demand(heir *account, d demand) {
	if heir.mark != nil && p.contains(d.position, heir.mark.Position) ||
		slices.ContainsFunc(p.demands, func(other demand) bool { return p.contains(d.position, other.position) }) {
		return
	}
	p.demands = append(slices.DeleteFunc(p.demands, func(other demand) bool { return p.contains(other.position, d.position) }), d)
}

// partsFromParent reports whether a table loses a parent whose cascades the sink runs. It would miss some for good.
func (p *planner) partsFromParent(giver *account, child sink.Checkpoint, heir *account) bool {
	if child.Table == nil || !written(child) || !giver.Sink.RunsCascades() {
		return false
	}
	return slices.ContainsFunc(child.Table.ForeignKeys, func(key change.ForeignKey) bool {
		parentsHeir := p.heir(giver, key.Parent)
		return key.Cascades() && parentsHeir != nil && parentsHeir != heir
	})
}

// supersedes reports whether a checkpoint says more of the sink's table than the one that its heir has, if any.
func (p *planner) supersedes(c sink.Checkpoint, heir *account) bool {
	own, has := heir.has[c.Name]
	if other, coming := heir.stores[c.Name]; coming {
		own, has = other, true
	}
	switch {
	case !has:
		return true
	case c.Phase == sink.Removed:
		return !written(own)
	case own.Phase == sink.Removed:
		return written(c)
	case written(c) != written(own):
		return written(c)
	}
	return p.contains(c.Position, own.Position)
}

// shareDatabases gives the heir the defaults under which its new tables are altered and created.
func (a *account) shareDatabases(giver *account) {
	for _, name := range sortedNames(giver.has) {
		if own, has := a.has[name]; name.IsDatabase() && a.Tables.Covers(name) && (!has || own.Phase != sink.Replicating) {
			a.stores[name] = giver.has[name]
		}
	}
}

// draftMark starts a receiver's events at the oldest of the marks, so that it misses no DDL of either.
func (p *planner) draftMark(a *account) {
	if len(a.gaveMarks) == 0 {
		return
	}
	a.nextMark.Position = a.gaveMarks[0]
	if a.mark != nil {
		a.nextMark.Position, a.nextMark.Listed = a.mark.Position, a.mark.Listed
	}
	for _, position := range a.gaveMarks {
		if p.contains(a.nextMark.Position, position) {
			a.nextMark.Position = position
		}
	}
	vouched := maps.Clone(a.lagging)
	for name, c := range a.has {
		if c.Phase != sink.Removed {
			vouched[name] = c.Position
		}
	}
	for name := range a.stores {
		vouched[name] = ""
	}
	behind := map[change.SourcePosition][]change.Name{}
	for _, name := range sortedNames(vouched) {
		behind[vouched[name]] = append(behind[vouched[name]], name)
	}
	for _, position := range slices.Sorted(maps.Keys(behind)) {
		a.nextMark.Behind = append(a.nextMark.Behind, sink.Laggards{Position: position, Names: behind[position]})
	}
}
