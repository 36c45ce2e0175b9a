package verify

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

const (
	// maxTallied is how many rows' hashes are held to find those that differ.
	maxTallied = 200_000
	// maxBagDifferences is how many distinct rows are named. A table with more is repaired by a new copy.
	maxBagDifferences = 1000
	throttledRows     = 256 // asked of the throttle at a time
)

// bagOutcome is how two bags of rows differ.
type bagOutcome struct {
	rows  int64
	found []mismatch
	// unnamed is the fewest rows that differ beyond those.
	unnamed int64
}

// compareWhole serves a table that cannot be read in ranges. Each side streams its rows' hashes out of one view.
func (c *comparison) compareWhole(ctx context.Context) error {
	// A first look needs no lock, and is enough for a table at rest.
	var outcome bagOutcome
	settled, err := c.compareUnaligned(ctx, &outcome)
	if err == nil && !settled {
		err = c.compareAligned(ctx, &outcome, c.layout.target.Engine != "innodb", nil)
	}
	repaired := false
	if err == nil && c.mending && c.halted == nil && len(outcome.found) > 0 && outcome.unnamed == 0 {
		var again error
		err = c.compareAligned(ctx, &outcome, true, func(hold Hold) {
			if outcome.unnamed == 0 {
				repaired, again = c.mend(hold, outcome.found)
			}
		})
		err = errors.Join(err, again)
	}
	if err == nil && c.mending && c.halted == nil && outcome.unnamed > 0 {
		repaired, err = c.recopyIfAllowed(ctx)
	}
	if err != nil {
		return err
	}
	c.rows = outcome.rows
	if c.record(outcome.found, repaired); repaired {
		c.repaired += outcome.unnamed
	} else if outcome.unnamed > 0 {
		c.differing += outcome.unnamed
		c.note("too many rows differ to name or count them all")
	}
	return nil
}

// recopyIfAllowed first mends no rows, since a copy that the target refused would stop a table that is running.
func (c *comparison) recopyIfAllowed(ctx context.Context) (bool, error) {
	err := c.Pipeline.Follow(ctx, c.visit(), func() error { return nil }, func(hold Hold) error {
		c.refusedIf(hold.Mend(nil, nil))
		return nil
	})
	if err != nil || !c.mending {
		return false, err
	}
	return true, c.recopy(ctx)
}

// compareUnaligned compares the sides wherever they are, and reports whether that is the last word.
func (c *comparison) compareUnaligned(ctx context.Context, outcome *bagOutcome) (settled bool, err error) {
	want, err := c.Source.View(ctx, c.layout.source)
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, want.Close()) }()
	got, err := c.Target.View(ctx, c.layout.target)
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, got.Close()) }()
	b := c.newBags(want, got)
	if err := b.sum(ctx); err != nil {
		return false, err
	}
	if len(b.unequal) > 0 && c.halted == nil {
		return false, nil
	}
	*outcome, err = b.explain(ctx)
	return true, err
}

// compareAligned compares views at one position. With holding, the table's delivery waits for that, and for then.
func (c *comparison) compareAligned(ctx context.Context, outcome *bagOutcome, holding bool, then func(Hold)) error {
	var got View
	compare := func(want View) (err error) {
		b := c.newBags(want, got)
		if err = b.sum(ctx); err == nil {
			*outcome, err = b.explain(ctx)
		}
		return errors.Join(err, got.Close())
	}
	want, err := c.Pipeline.Pin(ctx, c.visit(), func(want View, hold Hold) (err error) {
		if got, err = c.Target.View(ctx, c.layout.target); err != nil || !holding {
			return err
		}
		if err := compare(want); err != nil || then == nil {
			return err
		}
		then(hold)
		return nil
	})
	if err != nil {
		return err
	}
	if !holding {
		err = compare(want)
	}
	return errors.Join(err, want.Close())
}

// bags compares two views as bags of rows, in up to three scans of each: sums by bucket, then the hashes of the
// buckets that differ, then the rows of the hashes that do.
type bags struct {
	*comparison
	views   [2]View // the source's, then the target's
	tables  [2]*change.Table
	buckets [2][]bucket
	unequal []int // buckets
	rows    int64
}

type bucket struct {
	rows int64
	sum  uint64
}

func (c *comparison) newBags(want, got View) *bags {
	b := &bags{comparison: c, views: [2]View{want, got}}
	for i, table := range []*change.Table{c.layout.source, c.layout.target} {
		keyless := *table
		keyless.Key = nil
		b.tables[i], b.buckets[i] = &keyless, make([]bucket, 1<<16)
	}
	return b
}

// scan passes each side's hashes to visit, on a goroutine for each.
func (b *bags) scan(ctx context.Context, visit func(side int, hash uint64)) error {
	read := func(side int) func() error {
		return func() error {
			var rows int64
			var allowed int
			var waited error
			err := b.views[side].Hashes(ctx, b.tables[side], Selection{}, func(_ change.Image, hash uint64) bool {
				if allowed--; allowed < 0 {
					allowed, waited = b.throttles[side].Take(ctx, throttledRows)
					if allowed--; side == 0 {
						b.showProgress(rows)
					}
				}
				rows++
				visit(side, hash)
				return waited == nil
			})
			return errors.Join(err, waited)
		}
	}
	return both(read(0), read(1))
}

func (b *bags) sum(ctx context.Context) error {
	err := b.scan(ctx, func(side int, hash uint64) {
		own := &b.buckets[side][uint16(hash)]
		own.rows, own.sum = own.rows+1, own.sum+hash
	})
	for i, own := range b.buckets[0] {
		if b.rows += own.rows; own != b.buckets[1][i] {
			b.unequal = append(b.unequal, i)
		}
	}
	return err
}

func (b *bags) explain(ctx context.Context) (bagOutcome, error) {
	outcome := bagOutcome{rows: b.rows}
	if len(b.unequal) == 0 {
		return outcome, nil
	}
	if b.keepsRows() {
		return b.findMissing(ctx)
	}
	examined, room := map[uint16]bool{}, int64(maxTallied)
	for _, i := range b.unequal {
		want, got := b.buckets[0][i].rows, b.buckets[1][i].rows
		if room >= 0 && len(examined) < maxBagDifferences {
			examined[uint16(i)], room = true, room-want-got
		} else {
			outcome.unnamed += max(want-got, got-want, 1)
		}
	}
	tallies, err := b.tally(ctx, examined)
	if err != nil {
		return outcome, err
	}
	var surplus [2][]mismatch
	var unnamed [2]int64
	fetch := func(side int) func() error {
		return func() (err error) {
			surplus[side], unnamed[side], err = b.fetchSurplus(ctx, side, tallies[side], tallies[1-side])
			return err
		}
	}
	err = both(fetch(0), fetch(1))
	outcome.found, outcome.unnamed = pair(b.layout.source, surplus[0], surplus[1]), outcome.unnamed+unnamed[0]+unnamed[1]
	return outcome, err
}

// findMissing is explain for a target that keeps rows. Sums prove nothing there, so it examines all buckets that
// differ, as many in a scan as memory allows.
func (b *bags) findMissing(ctx context.Context) (bagOutcome, error) {
	outcome, missing := bagOutcome{rows: b.rows}, map[uint64]int{}
	for rest := b.unequal; len(rest) > 0; {
		examined := map[uint16]bool{}
		for room := int64(maxTallied); room >= 0 && len(rest) > 0; rest = rest[1:] {
			examined[uint16(rest[0])], room = true, room-b.buckets[0][rest[0]].rows-b.buckets[1][rest[0]].rows
		}
		tallies, err := b.tally(ctx, examined)
		if err != nil {
			return outcome, err
		}
		for hash, copies := range tallies[0] {
			if copies -= tallies[1][hash]; copies > 0 && len(missing) < maxBagDifferences {
				missing[hash] = copies
			} else if copies > 0 {
				outcome.unnamed += int64(copies)
			}
		}
	}
	found, unnamed, err := b.fetchSurplus(ctx, 0, missing, nil)
	outcome.found, outcome.unnamed = found, outcome.unnamed+unnamed
	return outcome, err
}

// tally counts each side's rows in some buckets, by their hashes.
func (b *bags) tally(ctx context.Context, buckets map[uint16]bool) ([2]map[uint64]int, error) {
	tallies := [2]map[uint64]int{{}, {}}
	return tallies, b.scan(ctx, func(side int, hash uint64) {
		if buckets[uint16(hash)] {
			tallies[side][hash]++
		}
	})
}

// fetchSurplus returns the rows of which one side has more than the other, and counts those that do not fit.
func (b *bags) fetchSurplus(ctx context.Context, side int, own, other map[uint64]int) (found []mismatch, unnamed int64, err error) {
	wanted := map[uint64]int{}
	for hash, copies := range own {
		if copies -= other[hash]; copies > 0 && len(wanted) < maxBagDifferences {
			wanted[hash] = copies
		} else if copies > 0 {
			unnamed += int64(copies)
		}
	}
	if len(wanted) == 0 {
		return nil, unnamed, nil
	}
	size := 0
	err = b.views[side].Matching(ctx, b.tables[side], slices.Collect(maps.Keys(wanted)), func(hash uint64, row change.Image) bool {
		const rowOverhead = 256 // of a row that is mended
		copies := wanted[hash]
		if cost := copies * (len(row) + rowOverhead); copies > 0 && (size+cost <= batchBytes || size == 0 && copies == 1) {
			m := mismatch{want: bytes.Clone(row), copies: copies}
			if side == 1 {
				m.want, m.got = nil, m.want
			}
			found, size = append(found, m), size+cost
			delete(wanted, hash)
		}
		return true
	})
	for _, copies := range wanted {
		unnamed += int64(copies)
	}
	return found, unnamed, err
}

// pair joins a missing and an extra row that have one key into a changed one.
func pair(table *change.Table, missing, extra []mismatch) []mismatch {
	if len(table.Key) == 0 {
		return append(missing, extra...)
	}
	places := map[string]int{}
	for i, m := range missing {
		places[string(m.want.Project(nil, table.Key))] = i
	}
	for _, m := range extra {
		if i, shared := places[string(m.got.Project(nil, table.Key))]; shared {
			missing[i].got = m.got
		} else {
			missing = append(missing, m)
		}
	}
	return missing
}
