package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

const (
	// maxAttempts is how often in a row a table may fail, or be altered, before it is given up as unsettled.
	maxAttempts      = 5
	attemptPause     = 100 * time.Millisecond
	progressInterval = 250 * time.Millisecond
)

var errNoProcess = fmt.Errorf("%w: no process is running", ErrHalted)

// comparison is one table's way through the passes.
type comparison struct {
	*verifier
	name    change.Name
	parents []change.Name // from which cascades reach it

	shown    int
	repaired int64
	rebuilt  bool // it was copied again

	findings
}

// findings is the state of one pass over a table.
type findings struct {
	layout
	mending bool
	halted  error // why the table is compared as it stands, if it is
	// groupHalted is why it could not be held, though it had caught up: another table of its group is stuck.
	groupHalted error
	place       place

	estimate, rows, differing, restless int64
	definitionDiffers                   bool
	told                                []string // of the definition
	notes                               []string
	failure                             error
	progressAt                          time.Time
}

// run makes one pass. After a failure, or DDL, it goes on from the last range that was settled.
func (c *comparison) run(ctx context.Context, mending bool) {
	c.findings = findings{mending: mending}
	c.estimate, _ = c.Source.EstimateRows(ctx, c.name) // only the progress needs it
	c.advance(0)
	for failures := 0; ; {
		before := c.rows
		if c.failure = c.attempt(ctx); c.failure == nil || errors.Is(c.failure, ErrUncopied) || errors.Is(c.failure, ErrBehind) {
			return
		}
		if errors.Is(c.failure, ErrHalted) && !errors.Is(c.failure, ErrNeedsCopy) {
			c.groupHalted = c.failure
		}
		if c.rows > before {
			failures = 0
		}
		if failures++; failures == maxAttempts || backoff.Sleep(ctx, time.Duration(failures)*attemptPause) != nil {
			return
		}
	}
}

func (c *comparison) attempt(ctx context.Context) error {
	want, got, err := c.describe(ctx)
	switch {
	case err != nil:
		return err
	case want == nil && (got == nil || c.outlivesSource(c.name)):
		c.note("it was dropped or renamed meanwhile")
		return nil
	case want == nil:
		c.definitionDiffer("the table is only in the target", false)
		return nil
	case c.mending && !c.rebuilt && !errors.Is(c.halted, ErrPaused) && (got == nil || errors.Is(c.halted, ErrNeedsCopy)):
		if err := c.recopy(ctx); err != nil || got != nil {
			return err
		}
		c.definitionDiffer("the table is missing from the target", true)
		return nil
	case got == nil:
		c.definitionDiffer("the table is missing from the target", false)
		return nil
	}
	c.parents = nil
	for _, key := range want.ForeignKeys {
		if key.Cascades() {
			c.parents = append(c.parents, key.Parent)
		}
	}
	next, comparable := c.compareDefinitions(want, got)
	if !comparable {
		c.note("its rows were not compared; alter the target's table to match, or drop it and repair")
		return nil
	}
	if c.layout.source != nil && !sameOrder(c.layout, next) {
		c.place, c.rows, c.differing, c.restless = place{}, 0, 0, 0
	}
	c.layout = next
	switch {
	case !c.Source.Chunkable(next.source) || !c.Target.Chunkable(next.target):
		return c.compareWhole(ctx)
	case next.sortedAlike:
		return c.compareRanges(ctx)
	}
	return c.compareByKeys(ctx)
}

// sameOrder reports whether a key that was reached under one layout divides the rows alike under the other.
func sameOrder(a, b layout) bool {
	unique := func(table *change.Table) []change.Index {
		return slices.DeleteFunc(slices.Clone(table.Indexes), func(index change.Index) bool { return !index.Unique })
	}
	sameColumn := func(i, j int) bool { return reflect.DeepEqual(a.source.Columns[i], b.source.Columns[j]) }
	return a.sortedAlike == b.sortedAlike && slices.EqualFunc(a.source.Key, b.source.Key, sameColumn) &&
		reflect.DeepEqual(unique(a.source), unique(b.source))
}

// describe returns both definitions, or nil for none, as of a time in which the source's did not change.
func (c *comparison) describe(ctx context.Context) (want, got *change.Table, err error) {
	read := func(side Side, role string, name change.Name) (*change.Table, error) {
		table, err := side.Describe(ctx, name)
		if err != nil && !errors.Is(err, source.ErrNoTable) {
			return nil, fmt.Errorf("the %s: %w", role, err)
		}
		return table, nil
	}
	if want, err = read(c.Source, "source", c.name); err != nil {
		return nil, nil, err
	}
	if c.halted = errNoProcess; c.Pipeline != nil {
		if c.halted = c.Pipeline.CatchUp(ctx, c.visit()); c.halted != nil && !errors.Is(c.halted, ErrHalted) {
			return nil, nil, c.halted
		}
		c.halted = cmp.Or(c.halted, c.groupHalted)
	}
	if got, err = read(c.Target, "target", c.Routes.Name(c.name)); err != nil {
		return nil, nil, err
	}
	still, err := read(c.Source, "source", c.name)
	if err == nil && !sameDefinition(want, still) {
		err = ErrChanged
	}
	return want, got, err
}

func (c *comparison) visit() Visit {
	visit := Visit{Name: c.name, Table: c.layout.source, Patience: c.Patience}
	if c.mending {
		visit.Tolerate = c.tolerate
	}
	return visit
}

// recopy leaves it to the next pass to compare the table.
func (c *comparison) recopy(ctx context.Context) error {
	if err := c.Pipeline.Recopy(ctx, c.name); err != nil {
		return fmt.Errorf("copy it again: %w", err)
	}
	c.rebuilt = true
	c.noteWritten(c.name)
	return nil
}

// mend writes the differences away, if that is wanted, and reports whether it did. It fails if they are worth another try.
func (c *comparison) mend(hold Hold, found []mismatch) (bool, error) {
	if !c.mending || len(found) == 0 {
		return false, nil
	}
	var remove, write []change.Image
	for _, m := range found {
		for range m.copies {
			if m.want != nil {
				write = append(write, m.want)
			} else {
				remove = append(remove, m.got)
			}
		}
	}
	err := hold.Mend(remove, write)
	if errors.Is(err, ErrChanged) {
		return false, err
	}
	if c.refusedIf(err); c.mending {
		c.noteWritten(c.name)
	}
	return c.mending, nil
}

// refusedIf ends the table's repair at an error. Its comparison goes on.
func (c *comparison) refusedIf(err error) {
	if err != nil {
		c.mending = false
		c.note("it cannot be repaired: " + err.Error())
	}
}

func (c *comparison) note(text string) {
	if !slices.Contains(c.notes, text) {
		c.notes = append(c.notes, text)
	}
}

func (c *comparison) definitionDiffer(detail string, repaired bool) {
	if !slices.Contains(c.told, detail) {
		c.told, c.definitionDiffers = append(c.told, detail), c.definitionDiffers || !repaired
		c.Report(Event{Difference: &Difference{Table: c.name.String(), Kind: Definition, Detail: detail, Repaired: repaired}})
	}
}

// record counts and reports rows that differ.
func (c *comparison) record(found []mismatch, repaired bool) {
	for _, m := range found {
		if repaired {
			c.repaired += int64(m.copies)
		} else {
			c.differing += int64(m.copies)
		}
		if c.shown++; c.shown <= c.MaxShown {
			difference := m.describe(c.layout.source)
			difference.Repaired = repaired
			c.Report(Event{Difference: &difference})
		}
	}
}

// advance counts rows as compared.
func (c *comparison) advance(rows int) {
	c.rows += int64(rows)
	c.showProgress(c.rows)
}

func (c *comparison) showProgress(rows int64) {
	if time.Since(c.progressAt) >= progressInterval {
		c.progressAt = time.Now()
		c.Report(Event{Progress: &Progress{Table: c.name.String(), Rows: rows, RowsEstimated: max(c.estimate, rows)}})
	}
}

func (c *comparison) finish() {
	result := Result{Table: c.name.String(), Outcome: Equal, Rows: c.rows, RowsDiffering: c.differing, RowsRepaired: c.repaired}
	unstuck := c.wasStuck(c.name) && c.halted == nil
	switch {
	case c.differing > 0 || c.definitionDiffers:
		result.Outcome = Differs
	case c.failure != nil || c.restless > 0:
		result.Outcome = Unsettled
	case c.repaired > 0 || c.rebuilt || unstuck:
		result.Outcome = Repaired
	}
	if c.failure != nil {
		c.note("it was not compared to the end: " + c.failure.Error())
	}
	if c.restless > 0 {
		c.note(fmt.Sprintf("rows that kept changing, and were not compared: %d", c.restless))
	}
	if c.Pipeline != nil && errors.Is(c.halted, ErrHalted) {
		c.note("it was compared as it stands, since " + c.halted.Error())
	}
	if unstuck {
		c.note("it was stuck, and has gone on")
	}
	if c.rebuilt {
		c.note("it was copied again")
	}
	if hidden := c.shown - c.MaxShown; hidden > 0 {
		c.note(fmt.Sprintf("differences that are not shown: %d", hidden))
	}
	result.Notes = c.notes
	c.findings = findings{}
	c.Report(Event{Result: &result})
}
