package cutover

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

// tablesPerLock bounds how many tables are locked at once.
const tablesPerLock = 100

// Source is the server whose place is to be taken.
type Source interface {
	// RefuseOpenWriters fails if a transaction that has written to one of the tables may yet commit, which the log
	// does not show.
	RefuseOpenWriters(ctx context.Context, tables []*change.Table) error
	// Counters returns the next number of each table, all of which have an AUTO_INCREMENT column.
	Counters(ctx context.Context, tables []*change.Table) ([]uint64, error)
	Scripts(ctx context.Context, filter config.TableFilter) (Scripts, error)
	Close() error
}

// OpenSource does not connect. Only RefuseOpenWriters needs the driver.
func OpenSource(cfg *config.Source, driver source.Driver) (Source, error) {
	if cfg.URI.Scheme == config.SchemePostgres {
		return postgresSource{cfg}, nil
	}
	db, err := Open(cfg.URI)
	return mysqlSource{db, driver}, err
}

type mysqlSource struct {
	*sql.DB
	driver source.Driver
}

// RefuseOpenWriters relies on such a transaction keeping a snapshot's lock from being granted.
func (m mysqlSource) RefuseOpenWriters(ctx context.Context, tables []*change.Table) error {
	for some := range slices.Chunk(tables, tablesPerLock) {
		snapshot, err := m.driver.Snapshot(ctx, some, func(source.Point) {})
		if err == nil {
			err = snapshot.Close()
		}
		if err != nil {
			return fmt.Errorf("make sure that no write is under way at the source: %w", err)
		}
	}
	return nil
}

func (m mysqlSource) Counters(ctx context.Context, tables []*change.Table) (counters []uint64, err error) {
	counters = make([]uint64, len(tables))
	for i, table := range tables {
		if counters[i], err = readCounter(ctx, m.DB, table.Name); err != nil {
			return nil, err
		}
	}
	return counters, nil
}

func (m mysqlSource) Scripts(ctx context.Context, filter config.TableFilter) (Scripts, error) {
	return readScripts(ctx, m.DB, filter)
}
