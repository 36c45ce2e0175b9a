package mysql

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

func (f *fixture) wantIs(err, want error) {
	f.Helper()
	if !errors.Is(err, want) {
		f.Fatalf("got error %v, want %v", err, want)
	}
}

func TestCheckpointsAndMarksSurviveARestart(t *testing.T) {
	f := newFixture(t)
	if f.stored.Mark != nil || len(f.stored.Checkpoints) > 0 {
		t.Fatalf("a new changefeed has %+v", f.stored)
	}
	lower, upper := &change.Table{Name: f.name("é'\\t")}, &change.Table{Name: f.name("É'\\T")}
	gone := &change.Table{Name: f.name("gone")}
	f.must(f.sink.Begin(f.group).Commit(f.ctx, f.checkpoints(upper, lower, gone)))
	want := f.checkpoints(upper, lower)
	want[0].Table, want[0].Phase = nil, sink.Absent
	f.must(f.sink.Begin(f.group).Commit(f.ctx, want))
	f.must(f.sink.Forget(f.ctx, []change.Name{gone.Name}))
	if got := f.recover(gone.Name); len(got) > 0 {
		t.Fatalf("a forgotten table has %v", got)
	}
	mark := sink.Mark{Position: "9", Listed: []string{"a.%d*"}}
	f.must(f.sink.SaveMark(f.ctx, mark))
	f.restart()
	if !reflect.DeepEqual(f.stored, sink.Stored{Mark: &mark, Checkpoints: want}) {
		t.Fatalf("got %+v, want %+v and %+v", f.stored, mark, want)
	}
}

// holdLocks leaves a writer in an open transaction that has inserted the row with id 1.
func (f *fixture) holdLocks(table *change.Table) sink.Writer {
	f.Helper()
	w := f.sink.Begin(f.group)
	f.must(w.Write(f.ctx, &change.Batch{Rows: []change.Row{inserted(table, 1, strings.Repeat("x", 2*packetSize))}}))
	return w
}

func TestASuccessorFencesAndKillsItsPredecessor(t *testing.T) {
	f := newFixture(t)
	table := f.create("t", "(id INT PRIMARY KEY, b MEDIUMBLOB)")
	f.must(f.write(inserted(table, 0, "")))
	old, frozen := f.sink, f.holdLocks(table)
	f.restart()
	f.must(f.write(inserted(table, 1, "new")))
	if err := frozen.Commit(f.ctx, f.checkpoints(table)); err == nil {
		t.Fatal("the frozen writer committed")
	}
	f.sink = old
	f.wantIs(f.write(inserted(table, 2, "")), errFenced)
	f.wantIs(f.write(copied(table, 3, "")), errFenced)
	unseen := f.create("unseen", "(id INT PRIMARY KEY)")
	f.wantIs(f.write(inserted(unseen, 1)), sink.ErrSuperseded)
	_, err := old.Recover(f.ctx, []change.Name{table.Name})
	f.wantIs(err, sink.ErrSuperseded)
	f.wantIs(old.SaveMark(f.ctx, sink.Mark{}), sink.ErrSuperseded)
	f.wantIs(old.Forget(f.ctx, []change.Name{table.Name}), sink.ErrSuperseded)
	f.wantIs(old.Prepare(f.ctx, table, sink.RepeatedCopy), sink.ErrSuperseded)
	f.want("SELECT * FROM DB.t", "0 ", "1 new")
	f.want("SELECT * FROM DB.unseen")
}

func TestAnAbortedWriterHoldsNoLocks(t *testing.T) {
	f := newFixture(t)
	table := f.create("t", "(id INT PRIMARY KEY, b MEDIUMBLOB)")
	f.holdLocks(table).Abort()
	f.recover(table.Name)
	f.want("SELECT id FROM DB.t FOR UPDATE NOWAIT")
}

func TestACancelledWriterIsKilledWhileItWaits(t *testing.T) {
	f := newFixture(t)
	table := f.create("t", "(id INT PRIMARY KEY)")
	blocker, err := server.DB.BeginTx(f.ctx, nil)
	f.must(err)
	_, err = blocker.ExecContext(f.ctx, "INSERT INTO "+f.db+".t VALUES (2)")
	f.must(err)
	w := f.sink.Begin(f.group)
	f.must(w.Write(f.ctx, &change.Batch{Rows: []change.Row{inserted(table, 1), inserted(table, 2)}}))
	ctx, cancel := context.WithCancel(f.ctx)
	outcome := make(chan error, 1)
	go func() { outcome <- w.Commit(ctx, f.checkpoints(table)) }()
	const waiting = "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE USER = 'DB' AND STATE = 'update'"
	f.eventually(waiting, "1")
	cancel()
	f.wantIs(<-outcome, context.Canceled)
	start := time.Now()
	f.recover(table.Name)
	f.want(waiting, "0")
	if took := time.Since(start); took > 2*time.Second {
		t.Errorf("Recover took %s, as if it had waited for the lock's time-out", took)
	}
	f.must(blocker.Rollback())
}

func TestACommitCutShortHasAllOrNoEffect(t *testing.T) {
	f := newFixture(t)
	table := f.create("t", "(v INT)")
	relay := f.throughRelay()
	var want []string
	// A COMMIT that has reached the server races with the KILL that follows it, so this goes on until it has won.
	for attempt, lost, committed := 0, 0, 0; lost == 0 || committed == 0; attempt++ {
		f.must(f.write(inserted(table, -1), deleted(table, -1)))
		relay.cutAfter(1 + attempt%2)
		err := f.write(inserted(table, attempt))
		relay.cutAfter(0)
		if f.recover(table.Name)[0].Position != change.SourcePosition(fmt.Sprint(f.position)) {
			f.wantError(err, "connection")
			lost++
		} else if want = append(want, fmt.Sprint(attempt)); err != nil {
			f.wantError(err, "unknown outcome")
			committed++
		}
		f.want("SELECT v FROM DB.t ORDER BY v", want...)
	}
}

func TestARestoredTargetIsNoticed(t *testing.T) {
	f := newFixture(t)
	table := f.create("t", "(id INT PRIMARY KEY)")
	f.must(f.write(inserted(table, 1)))
	f.must(f.sink.SaveMark(f.ctx, sink.Mark{Position: "1"}))
	f.exec("CREATE TABLE DB.backup LIKE tailrace.checkpoints; INSERT INTO DB.backup SELECT * FROM tailrace.checkpoints WHERE changefeed = 'DB'")
	f.must(f.write(inserted(table, 2)))
	f.exec("REPLACE INTO tailrace.checkpoints SELECT * FROM DB.backup; DELETE FROM DB.t WHERE id = 2")

	f.wantIs(f.sink.SaveMark(f.ctx, sink.Mark{Position: "2"}), sink.ErrRewound)
	f.wantIs(f.write(inserted(table, 3)), errFenced)
	_, err := f.sink.Recover(f.ctx, []change.Name{table.Name})
	f.wantIs(err, sink.ErrRewound)
	stored, err := f.sink.Load(f.ctx)
	f.must(err)
	if stored.Mark.Position != "1" || stored.Checkpoints[0].Position != "1" {
		t.Fatalf("got %+v and %+v, want both at 1", stored.Mark, stored.Checkpoints)
	}
	f.must(f.write(inserted(table, 2)))
}

func TestChangefeedsCreateTheSchemaAtOnceAndLeaveEachOtherAlone(t *testing.T) {
	f := newFixture(t)
	table := f.create("t", "(id INT PRIMARY KEY, b MEDIUMBLOB)")
	sinks := []sink.Sink{f.sink}
	for _, name := range []string{"x", "X", "x "} {
		f.feed.Name = f.db + name
		f.restart()
		sinks = append(sinks, f.sink)
	}
	f.exec("DROP DATABASE tailrace")
	f.wantIs(f.sink.SaveMark(f.ctx, sink.Mark{}), sink.ErrRewound)
	outcomes := make(chan error, len(sinks))
	for _, s := range sinks {
		go func() {
			_, err := s.Load(f.ctx)
			outcomes <- err
		}()
	}
	for range sinks {
		f.must(<-outcomes)
	}
	w := f.holdLocks(table)
	for _, s := range sinks[:3] {
		_, err := s.Load(f.ctx)
		f.must(err)
	}
	f.must(w.Commit(f.ctx, f.checkpoints(table)))
}
