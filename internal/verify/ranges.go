package verify

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

const (
	firstRangeRows = 1000
	maxRangeRows   = 32_000
	// rangeKeyBytes bounds the memory for one range's keys, at their declared length.
	rangeKeyBytes = 4 << 20
	// slowRead is how long a read may take before ranges shrink: DDL waits for it.
	slowRead = 250 * time.Millisecond
)

// place is how far a walk along a table's key has come.
type place struct {
	after change.Image
	// targetWalked is set once compareByKeys has gone on to the source's rows.
	targetWalked bool
}

// rangeRowsLimit returns how many rows a range of the table may have.
func rangeRowsLimit(table *change.Table) int {
	const entryBytes, bytesPerCharacter = 64, 4
	size := int64(entryBytes)
	for _, i := range table.Key {
		size += bytesPerCharacter * table.Columns[i].Length
	}
	return int(min(max(rangeKeyBytes/size, 1), maxRangeRows))
}

// compareRanges walks both sides along their common order. The first range has no start and the last no end,
// so they take in the target's rows that lie outside the source's.
func (c *comparison) compareRanges(ctx context.Context) error {
	limit := rangeRowsLimit(c.layout.source)
	for size := min(firstRangeRows, limit); ; {
		allowed, err := c.throttles[0].Take(ctx, size)
		if err != nil {
			return err
		}
		keys, err := c.nextRange(ctx, allowed)
		if err != nil {
			return err
		}
		began := time.Now()
		var want, got Checksum
		err = both(
			func() (err error) { want, err = c.Source.Checksum(ctx, c.layout.source, keys); return err },
			func() (err error) { got, err = c.Target.Checksum(ctx, c.layout.target, keys); return err })
		if err != nil {
			return err
		}
		if took := time.Since(began); took > slowRead {
			size = max(size/2, 1)
		} else if took < slowRead/2 {
			size = min(2*size, limit)
		}
		read := max(want.Rows, got.Rows)
		c.throttles[0].Settle(read - allowed)
		if want != got {
			c.throttles[0].Settle(read)
			if settled, err := c.searchRange(ctx, keys, 3*allowed); err != nil {
				return err
			} else if !settled {
				continue
			}
		}
		c.place.after = keys.Through
		if c.advance(want.Rows); keys.Through == nil {
			return nil
		}
	}
}

// nextRange ends where the source has so many rows, or sooner if the target has many more.
func (c *comparison) nextRange(ctx context.Context, rows int) (Selection, error) {
	keys := Selection{After: c.place.after, Limit: rows}
	var err error
	if keys.Through, err = c.Source.Bound(ctx, c.layout.source, keys); err != nil {
		return keys, err
	}
	keys.Limit = 2 * rows
	sooner, err := c.Target.Bound(ctx, c.layout.target, keys)
	if keys.Limit = 0; sooner != nil {
		keys.Through = sooner
	}
	return keys, err
}

// searchRange finds and settles a range's suspects. It reports false if the range has outgrown the limit.
func (c *comparison) searchRange(ctx context.Context, keys Selection, limit int) (bool, error) {
	keys.Limit = limit
	var want, got hashes
	err := both(
		func() (err error) { want, _, err = readHashes(ctx, c.Source, c.layout.source, keys); return err },
		func() (err error) { got, _, err = readHashes(ctx, c.Target, c.layout.target, keys); return err })
	if err != nil || max(len(want), len(got)) == limit {
		return false, err
	}
	suspects := want.unlike(got)
	for key := range got {
		if _, shared := want[key]; !shared && !c.keepsRows() {
			suspects = append(suspects, key)
		}
	}
	return true, c.settle(ctx, suspects)
}

// compareByKeys serves sides that order the keys differently. It walks each in its own order and looks its rows up
// in the other. The target is first, since an extra row may stand in the way of a missing one.
func (c *comparison) compareByKeys(ctx context.Context) error {
	c.place.targetWalked = c.place.targetWalked || c.keepsRows()
	for {
		walked, walkedTable, other, otherTable := c.Target, c.layout.target, c.Source, c.layout.source
		if c.place.targetWalked {
			walked, walkedTable, other, otherTable = other, otherTable, walked, walkedTable
		}
		allowed, err := c.throttles[0].Take(ctx, batchKeys)
		if err != nil {
			return err
		}
		own, last, err := readHashes(ctx, walked, walkedTable, Selection{After: c.place.after, Limit: allowed})
		if err != nil {
			return err
		}
		if len(own) > 0 {
			theirs, _, err := readHashes(ctx, other, otherTable, selectKeys(slices.Collect(maps.Keys(own))))
			if err != nil {
				return err
			}
			suspects := slices.DeleteFunc(own.unlike(theirs), func(key string) bool {
				_, shared := theirs[key]
				return shared && !c.place.targetWalked // the source's walk comes to it
			})
			if err := c.settle(ctx, suspects); err != nil {
				return err
			}
		}
		if c.place.after = last; c.place.targetWalked {
			c.advance(len(own))
		}
		if len(own) < allowed {
			if c.place.targetWalked {
				return nil
			}
			c.place = place{targetWalked: true}
		}
	}
}

// hashes has rows' hashes by the stored bytes of their keys.
type hashes map[string]uint64

func readHashes(ctx context.Context, from Reader, table *change.Table, rows Selection) (found hashes, last change.Image, err error) {
	found = hashes{}
	err = from.Hashes(ctx, table, rows, func(key change.Image, hash uint64) bool {
		found[string(key)], last = hash, append(last[:0], key...)
		return true
	})
	return found, last, err
}

// unlike returns the keys for which the other has another hash, or none.
func (h hashes) unlike(other hashes) (keys []string) {
	for key, hash := range h {
		if theirs, shared := other[key]; !shared || theirs != hash {
			keys = append(keys, key)
		}
	}
	return keys
}

func selectKeys(keys []string) Selection {
	images := make([]change.Image, len(keys))
	for i, key := range keys {
		images[i] = change.Image(key)
	}
	return Selection{Keys: images}
}
