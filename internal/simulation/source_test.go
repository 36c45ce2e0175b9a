package simulation

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

func (p point) Position() change.SourcePosition  { return change.SourcePosition(strconv.Itoa(int(p))) }
func (p point) Contains(other source.Point) bool { return p >= other.(point) }
func (p point) Includes(txn *change.Txn) bool    { return txn.Sequence <= uint64(p) }

// server is a source database and its driver.
type server struct {
	*weather

	mu        sync.Mutex
	log       []*transaction // the first holds what precedes the log
	grown     chan struct{}
	snapshots int

	readers, mostReaders int
}

func newServer(w *weather) *server {
	return &server{weather: w, log: []*transaction{{after: tables{}}}, grown: make(chan struct{})}
}

func (s *server) commit(txn *transaction) {
	s.mu.Lock()
	defer s.mu.Unlock()
	txn.micros, txn.visible = time.Now().UnixMicro(), time.Now().Add(s.delay())
	if s.strikes() {
		txn.micros -= time.Hour.Microseconds()
	}
	if last := s.log[len(s.log)-1]; txn.visible.Before(last.visible) {
		txn.visible = last.visible
	}
	s.log = append(s.log, txn)
	close(s.grown)
	s.grown = make(chan struct{})
}

func (s *server) history() ([]*transaction, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log, s.grown
}

func (s *server) at(p point) *transaction {
	log, _ := s.history()
	return log[p]
}

func (s *server) end() point {
	log, _ := s.history()
	return point(len(log) - 1)
}

// query returns what a read sees, some time before the caller has it.
func (s *server) query(ctx context.Context) (tables, error) {
	if err := s.call(ctx); err != nil {
		return nil, err
	}
	seen := s.end()
	for s.at(seen).visible.After(time.Now()) {
		seen--
	}
	return s.at(seen).after, backoff.Sleep(ctx, s.delay())
}

func (*server) Parse(position change.SourcePosition) (source.Point, error) {
	count, err := strconv.Atoi(string(position))
	return point(count), err
}

func (s *server) Now(ctx context.Context) (source.Point, error) { return s.End(ctx) }

func (s *server) End(ctx context.Context) (source.Point, error) {
	err := s.call(ctx)
	return s.end(), err
}

func (s *server) AwaitVisible(ctx context.Context, p source.Point) error {
	return backoff.Sleep(ctx, time.Until(s.at(p.(point)).visible))
}

func (s *server) Read(ctx context.Context, from source.Point, handler source.Handler) error {
	s.countReaders(1)
	defer s.countReaders(-1)
	for at := from.(point); ; {
		if err := s.call(ctx); err != nil {
			return err
		}
		log, grown := s.history()
		if int(at) == len(log)-1 {
			if err := handler.Commit(at, false); err != nil {
				return err
			}
			select {
			case <-grown:
			case <-time.After(time.Second):
			case <-ctx.Done():
			}
		}
		for int(at) < len(log)-1 {
			at++
			if err := s.send(ctx, at, handler); err != nil {
				return err
			}
			if err := handler.Commit(at, int(at) < len(log)-1); err != nil {
				return err
			}
		}
	}
}

// countReaders returns the most that have read the log at once.
func (s *server) countReaders(opened int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.readers += opened
	s.mostReaders = max(s.mostReaders, s.readers)
	return s.mostReaders
}

func (s *server) send(ctx context.Context, at point, handler source.Handler) error {
	txn := s.at(at)
	if err := handler.Begin(&change.Txn{Micros: txn.micros, Domain: "log", Sequence: uint64(at)}); err != nil {
		return err
	}
	if txn.ddl != nil {
		ddl := *txn.ddl
		ddl.Effects = slices.Clone(ddl.Effects)
		for i, effect := range ddl.Effects {
			if effect.Exists && (effect.From == change.Name{} || handler.Table(effect.From) != nil) {
				ddl.Effects[i].Table = txn.after[effect.Name].define(effect.Name)
			}
		}
		if err := handler.DDL(&ddl); err != nil {
			return err
		}
	}
	cut := -1
	if s.strikes() {
		cut = s.intn(len(txn.rows) + 1)
	}
	for i, c := range txn.rows {
		if i == cut {
			return errors.Join(errInjected, backoff.Sleep(ctx, s.delay()))
		}
		table := handler.Table(c.table)
		if table == nil {
			continue
		}
		logged, columns := change.Row{Table: table, Op: c.op}, txn.after[c.table].columns
		if len(table.Columns) != columns {
			s.failf("at %d the catalog gives %s %d columns, not %d", at, c.table, len(table.Columns), columns)
		}
		if c.op != change.Insert {
			logged.Before = c.before.image(columns)
		}
		if c.op != change.Delete {
			logged.After = c.after.image(columns)
		}
		if err := handler.Row(&logged); err != nil {
			return err
		}
	}
	return handler.Fault(txn.fault, errors.New("a scripted fault"))
}

func (s *server) List(ctx context.Context, match func(change.Name) bool) ([]change.Name, error) {
	err := s.call(ctx)
	names := append(slices.Collect(maps.Keys(s.at(s.end()).after)), database)
	return slices.DeleteFunc(names, func(name change.Name) bool { return !match(name) }), err
}

func (s *server) Describe(ctx context.Context, name change.Name) (*change.Table, error) {
	seen, err := s.query(ctx)
	switch {
	case err != nil:
		return nil, err
	case name == database:
		return &change.Table{Name: name}, nil
	case seen[name] == nil:
		return nil, source.ErrNoTable
	}
	table := seen[name].define(name)
	table.Create = []byte("CREATE TABLE")
	return table, nil
}

func (*server) Chunkable(table *change.Table) bool { return len(table.Key) > 0 }

// selectAfter returns the rows after a key, in order.
func (s *server) selectAfter(ctx context.Context, table *change.Table, key change.Image) ([]row, error) {
	seen, err := s.query(ctx)
	if err != nil {
		return nil, err
	}
	if seen[table.Name] == nil {
		return nil, source.ErrNoTable
	}
	after, _ := numberOf(key)
	rows := slices.SortedFunc(maps.Values(seen[table.Name].rows), func(a, b row) int { return a.id - b.id })
	return slices.DeleteFunc(rows, func(r row) bool { return r.id <= after }), nil
}

func (s *server) Split(ctx context.Context, table *change.Table, after change.Image, count int) (change.Image, error) {
	rows, err := s.selectAfter(ctx, table, after)
	if len(rows) < count {
		return nil, err
	}
	return rows[count-1].image(baseColumns).Project(nil, table.Key), nil
}

func (s *server) Pull(ctx context.Context, table *change.Table, keys source.KeyRange, emit func(change.Image) bool) error {
	rows, err := s.selectAfter(ctx, table, keys.After)
	through, _ := numberOf(keys.Through)
	for _, r := range rows[:min(len(rows), keys.Limit)] {
		if keys.Through != nil && r.id > through || !emit(r.image(len(table.Columns))) {
			break
		}
	}
	return err
}

func (s *server) Snapshot(ctx context.Context, _ []*change.Table, pinned func(source.Point)) (source.Snapshot, error) {
	if err := s.call(ctx); err != nil {
		return nil, err
	}
	// No time passes between these two, so nothing is committed.
	at := s.end()
	pinned(at)
	if err := s.call(ctx); err != nil {
		return nil, err
	}
	s.countSnapshots(1)
	return &snapshot{s, s.at(at).after}, nil
}

func (s *server) countSnapshots(opened int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.snapshots += opened
	return s.snapshots
}

func (*server) Close() error { return nil }

type snapshot struct {
	server *server
	tables tables
}

func (s *snapshot) Scan(ctx context.Context, table *change.Table, emit func(change.Image) error) error {
	if s.tables[table.Name] == nil {
		return source.ErrNoTable
	}
	for _, r := range s.tables[table.Name].rows {
		if err := emit(r.image(len(table.Columns))); err != nil {
			return err
		}
	}
	return s.server.call(ctx)
}

func (s *snapshot) Close() error {
	s.server.countSnapshots(-1)
	return nil
}
