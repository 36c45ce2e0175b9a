package source

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

const describeConnections = 4

// Description is what became of one name.
type Description struct {
	Name change.Name
	// Table is the definition where Subscription begins; nil if no such table exists there.
	Table        *change.Table
	Subscription *Subscription
	// Err is set instead if the definition could not be read.
	Err error
}

// ErrChanged reports that DDL lies between where a definition is needed and where it could be read.
var ErrChanged = errors.New("DDL changed the table")

// List returns the tables and databases that match, and a boundary before which all of them were created.
func (f *Feed) List(ctx context.Context) ([]change.Name, change.Boundary, error) {
	names, err := f.manager.driver.List(ctx, f.Matches)
	if err != nil {
		return nil, change.Boundary{}, err
	}
	reached, err := f.Reach(ctx)
	return names, reached, err
}

// Describe reads definitions from the server, and subscribes to each name from where its definition holds.
func (f *Feed) Describe(ctx context.Context, names []change.Name, wake func(change.Name) func()) ([]Description, error) {
	main, driver := f.manager.main, f.manager.driver
	var descriptions []Description
	read := func(low Point) (Point, error) {
		if err := driver.AwaitVisible(ctx, low); err != nil {
			return nil, err
		}
		descriptions = describeAll(ctx, driver, names)
		return driver.End(ctx)
	}
	err := main.learn(ctx, read, func(at change.Boundary, events *watcher) {
		for i := range descriptions {
			d := &descriptions[i]
			if events.outdates(d.Name, d.Table) || !d.Name.IsDatabase() && events.touched[d.Name.Database()] {
				d.Table, d.Err = nil, ErrChanged
			}
			if d.Err == nil {
				main.catalog.install(d.Name, d.Table, at.Source)
				d.Subscription = f.openAt(d.Name, at, wake(d.Name))
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return descriptions, nil
}

func describeAll(ctx context.Context, driver Driver, names []change.Name) []Description {
	descriptions := make([]Description, len(names))
	var group errgroup.Group
	group.SetLimit(describeConnections)
	for i, name := range names {
		group.Go(func() error {
			table, err := driver.Describe(ctx, name)
			if errors.Is(err, ErrNoTable) {
				err = nil
			}
			descriptions[i] = Description{Name: name, Table: table, Err: err}
			return nil
		})
	}
	_ = group.Wait() // each error is in its description
	return descriptions
}

// aligner is a driver that takes, as a start, positions that it must first move to a transaction's beginning.
type aligner interface {
	Align(ctx context.Context, position change.SourcePosition) (change.SourcePosition, error)
}

// DescribeAt returns the tables and databases that match as they were at a position, or for "" at the
// present one, which it returns. Only today's definitions can be read, so a table with DDL since a given
// position has an Err. One that was created since is left out, as the log brings it.
func (f *Feed) DescribeAt(ctx context.Context, start change.SourcePosition) (change.SourcePosition, []Description, error) {
	driver := f.manager.driver
	if f.Keeps() {
		return f.describeAndStart(ctx, start)
	}
	if a, ok := driver.(aligner); ok {
		var err error
		if start, err = a.Align(ctx, start); err != nil {
			return "", nil, err
		}
	}
	for {
		from, err := driver.Parse(start)
		if start == "" {
			from, err = driver.Now(ctx)
		}
		if err != nil {
			return "", nil, err
		}
		names, err := driver.List(ctx, f.Matches)
		if err != nil {
			return "", nil, err
		}
		descriptions := describeAll(ctx, driver, names)
		history, err := readHistory(ctx, driver, from, f.Matches)
		if err != nil {
			return "", nil, err
		}
		if start != "" || len(history.first) == 0 {
			return from.Position(), history.judge(descriptions), nil
		}
	}
}

// describeAndStart is DescribeAt for a source that logs a table only once it is described.
func (f *Feed) describeAndStart(ctx context.Context, start change.SourcePosition) (change.SourcePosition, []Description, error) {
	if start != "" {
		return "", nil, errors.New("this kind of source cannot start at a position; set start to snapshot or now")
	}
	driver := f.manager.driver
	if _, err := driver.Now(ctx); err != nil { // the log is kept from here on
		return "", nil, err
	}
	names, err := driver.List(ctx, f.Matches)
	if err != nil {
		return "", nil, err
	}
	// A table that fails here is left to the next list, and then copied, so that it holds up no other.
	descriptions := slices.DeleteFunc(describeAll(ctx, driver, names), func(d Description) bool { return d.Err != nil })
	now, err := driver.Now(ctx)
	if err != nil {
		return "", nil, err
	}
	return now.Position(), descriptions, nil
}

// history is a Handler that notes the first DDL of each name, up to the end of the log.
type history struct {
	end   Point
	match func(change.Name) bool
	txn   change.Txn
	first map[change.Name]firstDDL
}

type firstDDL struct {
	txn     string
	created bool // the name was free before it
}

var errHistoryRead = errors.New("the end of the log was reached")

func readHistory(ctx context.Context, driver Driver, from Point, match func(change.Name) bool) (*history, error) {
	h := &history{match: match, first: map[change.Name]firstDDL{}}
	now, err := driver.Now(ctx)
	if err != nil || from.Contains(now) && now.Contains(from) {
		return h, err
	}
	if h.end, err = driver.End(ctx); err != nil {
		return nil, err
	}
	if err := driver.Read(ctx, from, h); !errors.Is(err, errHistoryRead) {
		return nil, err
	}
	return h, nil
}

func (h *history) judge(descriptions []Description) []Description {
	var judged []Description
	for _, d := range descriptions {
		if _, changed := h.first[d.Name]; !changed {
			judged = append(judged, d)
		}
	}
	for name, ddl := range h.first {
		if !ddl.created && !name.IsDatabase() {
			judged = append(judged, Description{Name: name, Err: fmt.Errorf(
				"%w at %s, so its definition at the start position is unknown; start after that, or with `start: snapshot`", ErrChanged, ddl.txn)})
		}
	}
	return judged
}

func (h *history) note(name change.Name, created bool) {
	if _, seen := h.first[name]; !seen && h.match(name) {
		h.first[name] = firstDDL{h.txn.ID(), created}
	}
}

func (h *history) DDL(ddl *change.DDL) error {
	for _, effect := range ddl.Effects {
		// CREATE ... IF NOT EXISTS may have found the table there, unchanged.
		if !effect.Bystander && !ddl.Conditional {
			h.note(effect.Name, ddl.Kind == change.CreateTable || ddl.Kind == change.CreateDatabase)
		}
	}
	return nil
}

func (h *history) Fault(names []change.Name, _ error) error {
	for _, name := range names {
		h.note(name, false)
	}
	return nil
}

func (h *history) Commit(point Point, _ bool) error {
	if point.Contains(h.end) {
		return errHistoryRead
	}
	return nil
}

func (h *history) Begin(txn *change.Txn) error {
	h.txn = *txn
	return nil
}

func (*history) Table(change.Name) *change.Table { return nil }
func (*history) Tables(func(*change.Table) bool) {}
func (*history) Row(*change.Row) error           { return nil }
func (*history) Abort() error                    { return nil }
