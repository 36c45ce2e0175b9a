package mysql

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

const (
	// columnsStayKnown is how long a database's columns are taken to be as they were. It is stretched so that the looks
	// at all databases together take about one part in columnCostFactor of the time.
	columnsStayKnown = time.Second
	columnCostFactor = 100
)

// columnWatch knows which columns the target's tables had a moment ago, from one query for each database.
type columnWatch struct {
	store *store

	mu        sync.Mutex
	databases map[string]*columnList
}

type columnList struct {
	turn    semaphore // guards the rest, so that writers share one look
	byTable map[string][]string
	expires time.Time
}

// hadOwnColumns is hasOwnColumns for a question that most batches ask. It may miss a column that has just been added.
func (t *target) hadOwnColumns(ctx context.Context, p *plan) (bool, error) {
	if last := p.columnsLook.Load(); last == nil || !last.own {
		columns, err := t.columns.of(ctx, p.table.Name)
		if err != nil || columns != nil && !p.lacksAny(columns) {
			return false, err
		}
	}
	// The table may be newer than the list, or have lost a column at the source since.
	return t.hasOwnColumns(ctx, p)
}

// forget makes the next question about the tables look again.
func (w *columnWatch) forget(names []change.Name) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, name := range names {
		delete(w.databases, name.Schema)
	}
}

func (w *columnWatch) forgetAll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	clear(w.databases)
}

// of returns the table's columns that are not generated, or nil if it was not there.
func (w *columnWatch) of(ctx context.Context, name change.Name) ([]string, error) {
	w.mu.Lock()
	list := w.databases[name.Schema]
	if list == nil {
		list = &columnList{turn: make(semaphore, 1)}
		w.databases[name.Schema] = list
	}
	databases := len(w.databases)
	w.mu.Unlock()

	if err := list.turn.acquire(ctx); err != nil {
		return nil, err
	}
	defer list.turn.release()
	if time.Now().Before(list.expires) {
		return list.byTable[name.Table], nil
	}
	byTable, took, err := w.read(ctx, name.Schema)
	if err != nil {
		return nil, fmt.Errorf("read the columns of the tables in %s: %w", name.Schema, err)
	}
	list.byTable, list.expires = byTable, time.Now().Add(max(columnsStayKnown, took*time.Duration(columnCostFactor*databases)))
	return byTable[name.Table], nil
}

func (w *columnWatch) read(ctx context.Context, database string) (byTable map[string][]string, took time.Duration, err error) {
	err = w.store.briefly(ctx, func(c *conn) error {
		began := time.Now()
		defer func() { took = time.Since(began) }()
		byTable = map[string][]string{}
		var table, column string
		return c.each(ctx, "SELECT TABLE_NAME, COLUMN_NAME FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = "+textLiteral(database)+" AND "+notGenerated,
			func() error { byTable[table] = append(byTable[table], column); return nil }, &table, &column)
	})
	return byTable, took, err
}
