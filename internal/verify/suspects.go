package verify

import (
	"context"
	"errors"
	"slices"
)

const (
	// batchKeys is how many rows one statement looks up, while the table's delivery waits.
	batchKeys = 500
	// maxRereads is how often suspects are read again because something that is not logged may have changed them.
	maxRereads = 4
)

// settle finds out which of the suspects differ.
func (c *comparison) settle(ctx context.Context, suspects []string) error {
	slices.Sort(suspects) // an image begins with a length, so this puts whole numbers in order
	for size := batchKeys; len(suspects) > 0; {
		batch := suspects[:min(size, len(suspects))]
		settleBatch := c.settleInStep
		if c.halted != nil {
			settleBatch = c.settleAsTheyStand
		}
		switch err := settleBatch(ctx, batch); {
		case errors.Is(err, errBatchTooLarge):
			size = max(len(batch)/4, 1)
		case err != nil:
			return err
		default:
			suspects = suspects[len(batch):]
		}
	}
	return nil
}

// settleInStep compares rows at one position of the log. It needs no lock and no pause in the writes, unless
// cascades keep coming.
func (c *comparison) settleInStep(ctx context.Context, keys []string) error {
	var found []mismatch
	var want *rowSet
	var cascaded, repaired bool
	judge := func(hold Hold) error {
		got, err := readRows(ctx, c.Target, c.layout.target, keys)
		if err != nil {
			return err
		}
		found = c.withoutKept(want.mismatches(got, keys))
		if !cascaded {
			repaired, err = c.mend(hold, found)
		}
		return err
	}
	for range maxRereads {
		err := c.Pipeline.Follow(ctx, c.visit(), func() (err error) {
			want, err = readRows(ctx, c.Source, c.layout.source, keys)
			return err
		}, func(hold Hold) (err error) {
			if cascaded, err = hold.Changes(want.apply); err != nil {
				return err
			}
			if err := want.fits(); err != nil {
				return err
			}
			cascaded = cascaded || !want.whole() // either way, the log does not tell the rows
			return judge(hold)
		})
		if err != nil {
			return err
		}
		if !cascaded || len(found) == 0 {
			c.record(found, repaired)
			return nil
		}
		keys = keysOf(found)
	}
	cascaded = false
	view, err := c.Pipeline.Pin(ctx, c.visit(), func(view View, hold Hold) (err error) {
		if want, err = readRows(ctx, view, c.layout.source, keys); err != nil {
			return err
		}
		return judge(hold)
	})
	if err != nil {
		return err
	}
	c.record(found, repaired)
	return view.Close()
}

// settleAsTheyStand serves a target that is not being kept up. A row differs if the source has it the same before
// and after the target is read.
func (c *comparison) settleAsTheyStand(ctx context.Context, keys []string) error {
	var found []mismatch
	for try := 0; try < maxRereads && len(keys) > 0; try++ {
		var before, got, after *rowSet
		var err error
		if before, err = readRows(ctx, c.Source, c.layout.source, keys); err != nil {
			return err
		}
		if got, err = readRows(ctx, c.Target, c.layout.target, keys); err != nil {
			return err
		}
		if after, err = readRows(ctx, c.Source, c.layout.source, keys); err != nil {
			return err
		}
		var changing []string
		for _, m := range c.withoutKept(before.mismatches(got, keys)) {
			if before.same(after, m.key) {
				found = append(found, m)
			} else {
				changing = append(changing, m.key)
			}
		}
		keys = changing
	}
	c.record(found, false)
	c.restless += int64(len(keys))
	return nil
}

func keysOf(found []mismatch) []string {
	keys := make([]string, len(found))
	for i, m := range found {
		keys[i] = m.key
	}
	return keys
}
