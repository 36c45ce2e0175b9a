package sink

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/logtail"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

// table is the state of one name: a table, a database, or nothing yet.
type table struct {
	name  change.Name
	wake  func()
	woken bool // guarded by the manager's wakeMu
	// routing is zero without rules.
	routing config.Routing

	definition *change.Table
	shaping
	offered  *source.Description // see shapes_ddl.go
	progress Progress            // but for the position, which the subscription has
	stored   *Progress           // what the sink is known to have, or nil
	unsaved  bool                // progress must be stored before the table goes on
	// surelyAbsent says that, while Absent, the name is really free, and not a table that was never listed.
	surelyAbsent bool
	expected     *expectation // see discovery.go

	subscription *source.Subscription // nil until a listed table is described
	detached     bool                 // the subscription is closed, and tells only the checkpoint

	group   *group
	busy    bool
	barrier *barrier
	// restored is set while the sink may have begun the table's next event in an earlier run.
	restored bool
	// arrivals counts the events that it has come to.
	arrivals int
	// uncreatable is the definition that the sink was last found to lack and refuse.
	uncreatable *change.Table
	upheaval    *change.Event // see upheaval.go
	joined      bool          // it belongs to the group of the whole changefeed
	links       links
	// restartDue asks for another look at the table's parents when its task ends.
	restartDue bool

	failure   retry // of the table's delivery, which holds up its group
	unsure    bool  // the last write's outcome is unknown
	stopped   error // a failure that retrying cannot mend
	copyRetry retry // of reading its definition, or of its copy, which holds up nothing else

	leaving    bool           // it no longer matches, which is yet to be stored
	resyncs    []*resyncOrder // it is to be copied again, which is yet to be stored
	orderRetry retry
	skip       *skipOrder
	skipped    []Skipped // changes to pass over
	approved   string    // the transaction of the statement ahead, once that is approved

	streamRate, copyRate meter
	estimatedRows        int64

	place    *logtail.Place
	copying  *runningCopy
	snapshot *openSnapshot
	repulls  int // how many chunks in a row were spoilt by cascades
}

// barrier is an event that a table has come to.
type barrier struct {
	event *change.Event
	span  *change.Span
}

type runningCopy struct {
	*logtail.Copy
	cancel context.CancelFunc
	since  time.Time
}

// held reports whether the sink has the table.
func (t *table) held() bool { return t.progress.Phase == Copying || t.complete() }

// ordered reports whether the table waits for an order to be stored, and so for nothing else.
func (t *table) ordered() bool { return t.leaving || len(t.resyncs) > 0 }

func (t *table) occupied() bool { return t.busy || t.ordered() }

// halted reports whether the table, and so its group, can do nothing for now.
func (t *table) halted() bool {
	return t.failure.waiting() || t.stopped != nil || t.subscription == nil || t.links.refusal != nil && t.held()
}

// complete reports whether the sink has all rows that it is ever going to be given by a copy.
func (t *table) complete() bool { return t.progress.Phase == Copied || t.progress.Phase == Replicating }

// flowing reports whether the stream's rows go to the sink.
func (t *table) flowing() bool {
	return t.complete() || t.progress.Phase == Copying && t.progress.Copy.Begun
}

// awaitsCopy reports whether a copy has yet to begin.
func (t *table) awaitsCopy() bool {
	return t.progress.Phase == Described && !t.progress.Uncopied || t.progress.Phase == Copying && !t.progress.Copy.Begun
}

func (t *table) attached() bool { return t.subscription != nil && !t.detached }

func (t *table) catchingUp() bool { return t.attached() && t.subscription.CatchingUp() }

func (t *table) detach() {
	if t.refuseOffered(); t.attached() {
		t.subscription.Close()
		t.detached = true
	}
}

func (t *table) attach(subscription *source.Subscription) {
	t.detach()
	t.subscription, t.detached, t.barrier = subscription, false, nil
}

// checkpoint returns the table's state where its subscription stands.
func (t *table) checkpoint() Checkpoint {
	checkpoint := Checkpoint{Name: t.name, Table: t.definition, Progress: t.progress}
	if t.subscription != nil {
		checkpoint.moveTo(t.subscription.Checkpoint())
	}
	return checkpoint
}

func (c *Checkpoint) moveTo(at source.Resume) {
	c.Position, c.Within, c.Changes = at.Position, at.Within, at.Changes
}

func (t *table) resume() source.Resume {
	c := t.checkpoint()
	return source.Resume{
		Name: t.name, Table: c.Table.WithoutCreate(), Position: c.Position, Within: c.Within, Changes: c.Changes, Wake: t.wake,
	}
}

// matchesStored reports whether the sink's checkpoint is the one that it was known to have.
func (t *table) matchesStored(found *Checkpoint) bool {
	if found == nil || t.stored == nil {
		return found == nil && t.stored == nil
	}
	return bytes.Equal(Encode(found.Progress), Encode(*t.stored))
}

// stopCopy drops what a copy has read ahead, and its place. The copy resumes from its checkpoint.
func (t *table) stopCopy() {
	if t.copying != nil {
		t.copying.cancel()
	}
	if t.place != nil {
		t.place.Leave()
	}
	if t.snapshot != nil {
		t.snapshot.cancel()
	}
	t.copying, t.place, t.snapshot = nil, nil, nil
}

// refused reports whether the sink may not be given the table.
func (t *table) refused() bool {
	return t.links.refusal != nil || t.misruled != nil || t.progress.Unapproved != ""
}

func (t *table) refusal() error {
	if t.progress.Unapproved != "" {
		return errors.New(t.progress.Unapproved)
	}
	return cmp.Or(t.misruled, t.links.refusal)
}

func (t *table) err() error {
	switch {
	case t.orderRetry.err != nil:
		return t.orderRetry.err
	case t.stopped != nil:
		return t.stopped
	case t.refused():
		return t.refusal()
	case t.failure.err != nil:
		return t.failure.err
	case t.copyRetry.err != nil:
		return t.copyRetry.err
	case t.catchingUp():
		return t.subscription.Err()
	}
	return nil
}
