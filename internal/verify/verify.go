// Package verify compares a source's tables with a target's while both change, and mends what differs.
//
// A table is compared in three steps, each of which only narrows down what the next must look at:
//  1. Both servers sum the hashes of a range's rows, at whatever positions they happen to be.
//  2. Where the sums differ, they list each key's hash. Keys whose hashes differ are suspects.
//  3. The suspects' rows are read at the source, and brought up to date from the log as far as a position at
//     which the pipeline then holds the target still. Only what differs there is a difference.
//
// A table that cannot be read in ranges is compared between two views at one position instead.
//
// Invariants:
//  1. A table is called equal only after each of its rows has been seen equal. All else is said to be unsettled.
//  2. A row is mended only while the pipeline holds its table, and with what the source had at that position.
//  3. A table that was mended is compared once more from its start.
//  4. Memory holds one range's hashes, or one batch of suspects, whatever the table's size.
package verify

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/logtail"
	"github.com/tailrace-cdc/tailrace/internal/mysql/dialect"
)

// maxPasses bounds how often a table is compared under repair. The last pass mends nothing.
const maxPasses = 3

// Options say what to compare.
type Options struct {
	// A MySQL Source must be the pipeline's own driver, if there is one: only that knows which commits may not show yet.
	Source, Target Side
	// Pipeline is nil if no process keeps the target current. The tables are then compared as they stand.
	Pipeline   Pipeline
	Collations dialect.Collations
	Match      func(change.Name) bool
	Routes     Routes
	Repair     bool
	// RowsPerSecond limits the rows that each side reads. Zero is no limit.
	RowsPerSecond int
	// Patience bounds each wait for a table to catch up.
	Patience time.Duration
	// MaxShown is how many of a table's rows are reported one by one. The rest are only counted.
	MaxShown int
	// Report takes the events, one at a time.
	Report func(Event)
}

// verifier is the state of one Run.
type verifier struct {
	Options
	pairing
	throttles [2]*logtail.Throttle // the second paces the target where it is read on its own

	mu      sync.Mutex
	written map[change.Name]bool // in this pass, by a repair or by tolerating drift
	unstuck map[change.Name]bool // in any pass
}

// Run compares the tables that either side has, one after another. It reports a result for each, and fails only if
// it cannot go on at all.
func Run(ctx context.Context, options Options) error {
	v := &verifier{Options: options, pairing: pairing{collations: options.Collations}, unstuck: map[change.Name]bool{}}
	for i := range v.throttles {
		v.throttles[i] = logtail.NewThrottle()
		v.throttles[i].Set(options.RowsPerSecond, 0)
	}
	tables, err := v.survey(ctx)
	for pass := 1; err == nil && len(tables) > 0; pass++ {
		tables, err = v.pass(ctx, tables, v.Repair && v.Pipeline != nil && pass < maxPasses)
	}
	return err
}

func (v *verifier) survey(ctx context.Context) ([]*comparison, error) {
	var ofSource, ofTarget []change.Name
	list := func(side Side, names *[]change.Name, server *dialect.Server) func() error {
		return func() (err error) {
			if *names, err = side.List(ctx, func(name change.Name) bool { return !name.IsDatabase() && v.Match(name) }); err == nil {
				*server, err = side.Server(ctx)
			}
			return err
		}
	}
	if err := both(list(v.Source, &ofSource, &v.source), list(v.Target, &ofTarget, &v.target)); err != nil {
		return nil, err
	}
	var tables []*comparison
	for _, name := range union(ofSource, v.withoutRouted(ofTarget, ofSource)) {
		tables = append(tables, &comparison{verifier: v, name: name})
	}
	if len(tables) == 0 {
		return nil, errors.New("no table matches")
	}
	return tables, nil
}

// union returns the names of both sides in order. A target under lower_case_table_names lists a source's table
// in lower case, which is no second table.
func union(source, target []change.Name) []change.Name {
	extra := map[change.Name]bool{}
	for _, name := range target {
		extra[name] = true
	}
	for _, name := range source {
		if !extra[name] {
			delete(extra, change.Name{Schema: strings.ToLower(name.Schema), Table: strings.ToLower(name.Table)})
		}
	}
	names := slices.AppendSeq(slices.Clone(source), maps.Keys(extra))
	slices.SortFunc(names, change.Name.Compare)
	return slices.Compact(names)
}

// pass compares the tables, and returns those that must be compared again.
func (v *verifier) pass(ctx context.Context, tables []*comparison, mending bool) (again []*comparison, err error) {
	v.written = map[change.Name]bool{}
	var undecided []*comparison
	for _, c := range tables {
		c.run(ctx, mending)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		// Until its parents are mended, a table misses the cascades of the rows that they lack.
		if mending && (v.wrote(c.name) || len(c.parents) > 0) {
			undecided = append(undecided, c)
		} else {
			c.finish()
		}
	}
	for grown := true; grown; {
		grown = false
		for _, c := range undecided {
			if !v.wrote(c.name) && slices.ContainsFunc(c.parents, v.wrote) {
				v.noteWritten(c.name)
				grown = true
			}
		}
	}
	for _, c := range undecided {
		if v.wrote(c.name) {
			again = append(again, c)
		} else {
			c.finish()
		}
	}
	return again, nil
}

func (v *verifier) wrote(name change.Name) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.written[name]
}

func (v *verifier) noteWritten(name change.Name) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.written[name] = true
}

// tolerate admits only tables that are being compared, since no other's drift would be found afterwards.
func (v *verifier) tolerate(name change.Name) bool {
	if !v.Match(name) {
		return false
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.written[name], v.unstuck[name] = true, true
	return true
}

func (v *verifier) wasStuck(name change.Name) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.unstuck[name]
}

// both does the same on the source and the target at once, so that they are read at nearly one moment.
func both(source, target func() error) error {
	var ofTarget error
	var running sync.WaitGroup
	running.Go(func() { ofTarget = target() })
	ofSource := source()
	if running.Wait(); ofSource != nil {
		return fmt.Errorf("the source: %w", ofSource)
	}
	if ofTarget != nil {
		return fmt.Errorf("the target: %w", ofTarget)
	}
	return nil
}
