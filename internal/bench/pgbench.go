package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// Each of pgbench's transactions changes one row of each table.
var pgbenchTables = []string{"pgbench_accounts", "pgbench_tellers", "pgbench_branches", "pgbench_history"}

// pgbenchRows give every row as one text, alike in PostgreSQL and MySQL but for the zeros that end a time's fraction.
var pgbenchRows = []string{
	"SELECT CONCAT_WS(',', aid, bid, abalance, RTRIM(filler)) FROM bench.pgbench_accounts",
	"SELECT CONCAT_WS(',', tid, bid, tbalance, RTRIM(filler)) FROM bench.pgbench_tellers",
	"SELECT CONCAT_WS(',', bid, bbalance, RTRIM(filler)) FROM bench.pgbench_branches",
	"SELECT CONCAT_WS(',', tid, bid, aid, delta, RTRIM(filler), mtime) FROM bench.pgbench_history",
}

var postgresSettings = []string{
	"shared_buffers=512MB", "max_wal_size=4GB", "synchronous_commit=off", "autovacuum=off", "search_path=" + database,
	"wal_retrieve_retry_interval=10ms", // or else a subscription that is enabled may idle for seconds
}

// pgbench is a backlog of pgbench's TPC-B-like transactions. Its jobs have a stage, and servers, of their own.
type pgbench struct {
	branches     int // of 100,000 accounts each
	transactions int
}

const pgbenchClients = 2

// count gives each client as many transactions.
func (p pgbench) count() int { return max(p.transactions/pgbenchClients, 1) * pgbenchClients }

func (p pgbench) changes() tally {
	return tally{inserts: p.count(), updates: (len(pgbenchTables) - 1) * p.count()}
}

// job calls run with a source that holds pgbench's rows.
func (p pgbench) job(run func(ctx context.Context, s *stage, source *testenv.Postgres, name string) (result, error)) prepare {
	return func(_ context.Context, s *stage, name string) (measure, error) {
		return func(ctx context.Context) (_ result, err error) {
			own, err := s.newStage(ctx, &workload{})
			if err != nil {
				return result{}, err
			}
			source, err := p.startServer(ctx, own)
			if err != nil {
				return result{}, err
			}
			defer func() { err = errors.Join(err, source.Close()) }()
			return run(ctx, own, source, name)
		}, nil
	}
}

// startServer returns a server with pgbench's rows, which are the same each time.
func (p pgbench) startServer(ctx context.Context, s *stage) (*testenv.Postgres, error) {
	server, err := testenv.StartPostgres(ctx, testenv.PostgresOptions{Settings: postgresSettings})
	if err != nil {
		return nil, err
	}
	var version string
	err = server.DB.QueryRowContext(ctx, "SHOW server_version").Scan(&version)
	s.note("PostgreSQL " + version)
	if err == nil {
		err = server.Script(ctx, "", "CREATE SCHEMA "+database+"; CREATE TABLE public.done ()")
	}
	if err == nil {
		err = runQuietly(ctx, server.Command("pgbench", "--initialize", "--quiet", "--scale="+strconv.Itoa(p.branches)))
	}
	if err == nil {
		err = server.Script(ctx, "", "ALTER TABLE pgbench_history REPLICA IDENTITY FULL; CHECKPOINT")
	}
	if err != nil {
		return nil, errors.Join(err, server.Close())
	}
	return server, nil
}

// writeBacklog ends with a row in public.done, which is none of the measured tables.
func (p pgbench) writeBacklog(ctx context.Context, source *testenv.Postgres) error {
	err := runQuietly(ctx, source.Command("pgbench", "--no-vacuum", "--protocol=prepared",
		"--client="+strconv.Itoa(pgbenchClients), "--transactions="+strconv.Itoa(p.count()/pgbenchClients)))
	if err != nil {
		return fmt.Errorf("write the backlog: %w", err)
	}
	return source.Script(ctx, "", "SET synchronous_commit = on; INSERT INTO public.done DEFAULT VALUES; CHECKPOINT")
}

func comparePgbench(ctx context.Context, source, target *sql.DB) error {
	for _, query := range pgbenchRows {
		want, sourceErr := firstColumn(ctx, source, query)
		got, targetErr := firstColumn(ctx, target, query)
		if err := errors.Join(sourceErr, targetErr); err != nil {
			return err
		}
		if err := comparePgbenchRows(want, got); err != nil {
			return fmt.Errorf("%s: %w", query, err)
		}
	}
	return nil
}

// comparePgbenchRows takes rows in any order.
func comparePgbenchRows(want, got []string) error {
	if len(want) != len(got) {
		return fmt.Errorf("the source has %d rows, but the target %d", len(want), len(got))
	}
	for _, rows := range [][]string{want, got} {
		for i, row := range rows {
			if strings.Contains(row, ".") {
				rows[i] = strings.TrimSuffix(strings.TrimRight(row, "0"), ".")
			}
		}
		slices.Sort(rows)
	}
	for i := range want {
		if want[i] != got[i] {
			return fmt.Errorf("the source has %q where the target has %q", want[i], got[i])
		}
	}
	return nil
}
