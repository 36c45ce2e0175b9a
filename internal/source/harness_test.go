package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/base/diskspace"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/memquota"
	"github.com/tailrace-cdc/tailrace/internal/sorter"
	"github.com/tailrace-cdc/tailrace/internal/wal"
)

var (
	orders = &change.Table{Name: change.Name{Schema: "shop", Table: "orders"}}
	items  = &change.Table{Name: change.Name{Schema: "shop", Table: "items"}, ForeignKeys: []change.ForeignKey{{Parent: orders.Name}}}
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// count is a point: a number of transactions.
type count uint64

func (c count) Position() change.SourcePosition { return change.SourcePosition(fmt.Sprint(uint64(c))) }
func (c count) Contains(other Point) bool       { return c >= other.(count) }
func (c count) Includes(txn *change.Txn) bool   { return txn.Sequence <= uint64(c) }

// logged is a transaction: DDL on orders, or rows of it.
type logged struct {
	rows   int
	alters bool
	faults bool // it has a statement on orders that cannot be followed
	micros int64
	// cutAfter loses the connection after so many rows, once.
	cutAfter int
}

// script is a source database. It lacks the calls that copies need.
type script struct {
	Driver
	whileDescribing func()

	mu     sync.Mutex
	log    []*logged
	purged count
}

func (s *script) commit(txns ...*logged) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log = append(s.log, txns...)
}

func (*script) Parse(position change.SourcePosition) (Point, error) {
	n, err := strconv.ParseUint(string(position), 10, 64)
	return count(n), err
}

func (s *script) End(context.Context) (Point, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return count(len(s.log)), nil
}

func (*script) AwaitVisible(context.Context, Point) error { return nil }

func (s *script) Describe(_ context.Context, name change.Name) (*change.Table, error) {
	if s.whileDescribing(); name == items.Name {
		return items, nil
	}
	return orders, nil
}

func (s *script) Read(ctx context.Context, from Point, handler Handler) error {
	for at := from.(count); ; {
		s.mu.Lock()
		log, purged := s.log, s.purged
		s.mu.Unlock()
		if at < purged {
			return errors.New("the log is purged")
		}
		for ; int(at) < len(log); at++ {
			if err := log[at].send(at+1, handler); err != nil {
				return err
			}
		}
		if err := errors.Join(handler.Commit(at, false), backoff.Sleep(ctx, 10*time.Millisecond)); err != nil {
			return err
		}
	}
}

func (l *logged) send(number count, handler Handler) error {
	err := handler.Begin(&change.Txn{Domain: "log", Sequence: uint64(number), Micros: l.micros})
	if l.alters && err == nil {
		err = handler.DDL(&change.DDL{Kind: change.AlterTable, Effects: []change.Effect{{Name: orders.Name, From: orders.Name, Exists: true, Table: orders}}})
	}
	if l.faults && err == nil {
		err = handler.Fault([]change.Name{orders.Name}, errors.New("a statement is unreadable"))
	}
	for row, table := 1, handler.Table(orders.Name); row <= l.rows && table != nil && err == nil; row++ {
		if err = handler.Row(&change.Row{Table: table, Op: change.Insert, After: change.Image{}.AppendValue(make([]byte, 500))}); row == l.cutAfter {
			l.cutAfter, err = 0, errors.New("the connection is lost")
		}
	}
	if err != nil {
		return err
	}
	return handler.Commit(number, true)
}

// process is a manager on a disk, with one feed. A span holds two rows, and memory about twenty.
type process struct {
	*Manager
	t     testing.TB
	feed  *Feed
	ended chan error
	stop  func()
}

func assemble(t testing.TB, disk vfs.FS, driver Driver) *process {
	space, err := diskspace.Open(disk, "data", 0)
	must(t, err)
	quota := memquota.New(16 << 10)
	store, err := sorter.Open(space.Patient(), "data/sorter", quota, zap.NewNop())
	must(t, err)
	m := New(Options{
		Name: "shop", Driver: driver, Store: store, Quota: quota, SpanSize: 1000, Log: zap.NewNop(),
		WAL: wal.Options{Space: space, Dir: "data/wal", Quota: quota},
	})
	t.Cleanup(func() {
		if must(t, errors.Join(store.Close(), space.Close())); quota.Used() != 0 {
			t.Errorf("%d bytes stay charged", quota.Used())
		}
	})
	return &process{Manager: m, t: t, feed: m.Join(func(change.Name) bool { return true }), ended: make(chan error, 1)}
}

func start(t *testing.T, disk vfs.FS, driver Driver) *process {
	p := assemble(t, disk, driver)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { p.ended <- p.Run(ctx) })
	p.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(p.stop)
	return p
}

// subscribe resumes orders after so many transactions, and so many rows of the next.
func (p *process) subscribe(after count, rows uint64) *Subscription {
	p.t.Helper()
	subscriptions, err := p.feed.Subscribe(p.t.Context(), []Resume{{
		Name: orders.Name, Table: orders, Position: after.Position(), Wake: func() {},
		Within: change.Txn{Domain: "log", Sequence: uint64(after) + 1}, Changes: rows,
	}})
	must(p.t, err)
	return subscriptions[0]
}

// expect delivers all that arrives for a while, and compares it with rows given as transaction.number.
func (p *process) expect(s *Subscription, want ...string) {
	p.t.Helper()
	var got []string
	var last change.Position
	for range 100 {
		time.Sleep(100 * time.Millisecond)
		scan := NewScan([]*Subscription{s})
		for {
			piece, err := scan.Next()
			if must(p.t, err); piece.Span == nil {
				break
			}
			rows, err := scan.AppendRows(nil, func(int, int) bool { return true })
			must(p.t, err)
			for _, row := range rows {
				at := change.Position{TS: row.Txn.TS, Row: row.Number}
				if at.Compare(last) <= 0 {
					p.t.Errorf("%v follows %v", at, last)
				}
				got, last = append(got, fmt.Sprintf("%d.%d", row.Txn.Sequence, row.Number)), at
			}
			for _, block := range piece.Blocks {
				block.Release()
			}
		}
		scan.Reach(scan.Through())
		scan.Commit()
	}
	if !slices.Equal(got, want) {
		p.t.Fatalf("got the rows %v, want %v", got, want)
	}
}

func rowsOf(txn, rows int) (all []string) {
	for row := range rows {
		all = append(all, fmt.Sprintf("%d.%d", txn, row+1))
	}
	return all
}
