package source

import (
	"context"
	"errors"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sorter"
)

// Window keeps some tables' changes from a low mark on, for a copy to merge with what it reads.
type Window struct {
	cursors []*sorter.Cursor
	low     change.Boundary
}

// OpenWindow pins the main stream where it stands, and returns once reads see all that came before.
func (f *Feed) OpenWindow(ctx context.Context, names []change.Name) (*Window, error) {
	w := new(Window)
	w.cursors, w.low = f.manager.main.sorter.Pin(names)
	low, err := f.manager.driver.Parse(w.low.Source)
	if err == nil {
		err = f.manager.driver.AwaitVisible(ctx, low)
	}
	if err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// Await waits until the main stream has passed a high mark, and returns a boundary after that.
func (f *Feed) Await(ctx context.Context, high Point) (change.Boundary, error) {
	return f.manager.main.boundaryPast(ctx, high)
}

// Rows calls visit for each row in the window up to a resolved timestamp, table by table.
func (w *Window) Rows(through change.Timestamp, visit func(*change.Row)) error {
	var decoder change.Decoder
	var rows []change.Row
	for _, cursor := range w.cursors {
		iterator := sorter.NewIterator([]sorter.Range{{Cursor: cursor, After: change.EndOf(w.low.TS)}}, through)
		for {
			entries, err := iterator.Next(nil)
			if err != nil {
				return err
			}
			if len(entries) == 0 {
				break
			}
			block := entries[0].Block
			if rows = rows[:0]; block.Event == nil {
				rows, err = decoder.AppendRows(rows, block)
			}
			for i := range rows {
				visit(&rows[i])
			}
			if block.Release(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Close lets go of the changes.
func (w *Window) Close() {
	for _, cursor := range w.cursors {
		cursor.Close()
	}
}

// Snapshot opens an unchanging view of tables, and returns the boundary of the main stream that it shows.
func (f *Feed) Snapshot(ctx context.Context, tables []*change.Table) (Snapshot, change.Boundary, error) {
	if f.Keeps() {
		return f.exportSnapshot(ctx, tables)
	}
	main := f.manager.main
	var at change.Boundary
	var pin *errand
	// If the reader is already past the end, what it has read beyond was logged while the tables were locked.
	snapshot, err := f.manager.driver.Snapshot(ctx, tables, func(end Point) {
		pin = &errand{after: end, exact: true, run: func(reached change.Boundary) { at = reached }}
		main.submit(pin)
	})
	if pin == nil {
		return nil, change.Boundary{}, err
	}
	if err != nil {
		cancelled, cancel := context.WithCancel(ctx)
		cancel()
		_ = main.await(cancelled, pin) // only withdraws it
		return nil, change.Boundary{}, err
	}
	if err := main.await(ctx, pin); err != nil {
		return nil, change.Boundary{}, errors.Join(err, snapshot.Close())
	}
	return snapshot, at, nil
}
