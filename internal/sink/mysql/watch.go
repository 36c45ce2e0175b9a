package mysql

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// catalogWatch knows some names that the target's catalog had for each table a moment ago, from one query for each database.
type catalogWatch struct {
	store *store
	// query gives pairs of a table and a name. It lacks the SELECT at its start, and the database at its end.
	query string
	// staysKnown tells how long a look holds, from what it took and how many databases are watched.
	staysKnown func(took time.Duration, databases int) time.Duration

	mu        sync.Mutex
	databases map[string]*catalogLook
}

type catalogLook struct {
	turn    semaphore // guards the rest, so that writers share one look
	byTable map[string][]string
	folded  bool // the target ignores case in names, so byTable has them in lower case
	expires time.Time
}

func (l *catalogLook) of(table string) []string {
	if l.folded {
		table = strings.ToLower(table)
	}
	return l.byTable[table]
}

// forget makes the next question about the tables look again.
func (w *catalogWatch) forget(names []change.Name) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, name := range names {
		delete(w.databases, name.Schema)
	}
}

func (w *catalogWatch) forgetAll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	clear(w.databases)
}

// of returns the table's names, or nil if it had none or was not there.
func (w *catalogWatch) of(ctx context.Context, name change.Name) ([]string, error) {
	w.mu.Lock()
	look := w.databases[name.Schema]
	if look == nil {
		look = &catalogLook{turn: make(semaphore, 1)}
		w.databases[name.Schema] = look
	}
	databases := len(w.databases)
	w.mu.Unlock()

	if err := look.turn.acquire(ctx); err != nil {
		return nil, err
	}
	defer look.turn.release()
	if time.Now().Before(look.expires) {
		return look.of(name.Table), nil
	}
	err := w.store.briefly(ctx, func(c *conn) error {
		began, byTable := time.Now(), map[string][]string{}
		var table, found string
		var folded bool
		err := c.each(ctx, "SELECT @@lower_case_table_names <> 0, "+w.query+textLiteral(name.Schema), func() error {
			if folded {
				table = strings.ToLower(table)
			}
			byTable[table] = append(byTable[table], found)
			return nil
		}, &folded, &table, &found)
		if err == nil {
			look.byTable, look.folded, look.expires = byTable, folded, began.Add(w.staysKnown(time.Since(began), databases))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return look.of(name.Table), nil
}
