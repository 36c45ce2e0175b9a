package tablemove

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/sink"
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

// planner works out a move. It does no I/O.
type planner struct {
	parse    Parser
	accounts []*account
	err      error // the first position that could not be read
}

func (p *planner) contains(outer, inner change.SourcePosition) bool {
	a, errOuter := p.parse(outer)
	b, errInner := p.parse(inner)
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
		if a.Match(c.Name) && written(c) && c.Phase != sink.Removed {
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
	if giver.Match(name) {
		return giver
	}
	if i := slices.IndexFunc(p.accounts, func(a *account) bool { return a.Match(name) }); i >= 0 {
		return p.accounts[i]
	}
	return nil
}

func (p *planner) distribute(giver *account) (transfers []Transfer) {
	receivers := map[*account]bool{}
	for _, name := range sortedNames(giver.has) {
		c, heir := giver.has[name], p.heir(giver, name)
		if name.IsDatabase() || heir == nil {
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
		}
	}
	for name, position := range giver.lagging {
		if heir := p.heir(giver, name); heir != nil && heir != giver && !name.IsDatabase() {
			heir.lagging[name], receivers[heir] = position, true
		}
	}
	for heir := range receivers {
		heir.gaveMarks = append(heir.gaveMarks, giver.mark.Position)
		heir.shareDatabases(giver)
	}
	return transfers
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
		if own, has := a.has[name]; name.IsDatabase() && a.Match(name) && (!has || own.Phase != sink.Replicating) {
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
		a.nextMark.Position = a.mark.Position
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
