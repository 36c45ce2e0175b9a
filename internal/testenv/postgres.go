package testenv

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"
)

// PostgresOptions chooses a server.
type PostgresOptions struct {
	// Version is a major version, [OldestPostgres] by default.
	Version string
	// Settings, such as "wal_level=replica", come after the defaults and so override them.
	Settings []string
}

// Postgres is a throw-away server with logical decoding on, which trusts every user on loopback.
type Postgres struct {
	Port int
	// DB connects as postgres to the database postgres. Without arguments, Exec takes several statements and runs
	// them as one transaction. It remains usable across Stop and Start.
	DB *sql.DB

	install  postgresInstall
	settings []string
	scratch  *scratch

	mu      sync.Mutex
	process *Process // nil while stopped
}

// StartPostgres starts an empty server. ctx limits only the start; Close ends the server.
func StartPostgres(ctx context.Context, o PostgresOptions) (*Postgres, error) {
	install, err := findPostgres(ctx, cmp.Or(o.Version, OldestPostgres))
	if err != nil {
		return nil, err
	}
	p := &Postgres{install: install, settings: o.Settings}
	if p.Port, err = FreePort(); err != nil {
		return nil, err
	}
	if p.DB, err = p.Open("postgres"); err != nil {
		return nil, err
	}
	if p.scratch, err = newScratch(); err != nil {
		return nil, errors.Join(err, p.DB.Close())
	}
	if err = install.initialise(ctx, p.scratch.dir); err == nil {
		err = p.Start(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// URI returns the address of the database postgres, as Tailrace's configuration takes it.
func (p *Postgres) URI() string { return p.DatabaseURI("postgres") }

// DatabaseURI returns the address of another database.
func (p *Postgres) DatabaseURI(database string) string {
	return "postgres://postgres@" + loopbackAddr(p.Port) + "/" + url.PathEscape(database)
}

// Open returns connections to a database, which the caller closes.
func (p *Postgres) Open(database string) (*sql.DB, error) {
	return sql.Open("pgx", p.DatabaseURI(database)+"?sslmode=disable&default_query_exec_mode=describe_exec&client_encoding=UTF8")
}

// PID returns the ID of the postmaster, or 0 while it is stopped.
func (p *Postgres) PID() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.process == nil {
		return 0
	}
	return p.process.PID()
}

// Start starts the server again, with the same port and data.
func (p *Postgres) Start(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.process != nil {
		return errors.New("PostgreSQL is already started")
	}
	defaults := []string{
		"listen_addresses=" + loopback, "port=" + strconv.Itoa(p.Port), "unix_socket_directories=",
		"wal_level=logical", "max_replication_slots=100", "max_wal_senders=100", "max_connections=300",
		"shared_buffers=64MB", "dynamic_shared_memory_type=mmap", "fsync=off", "full_page_writes=off", "jit=off",
	}
	args := []string{"-D", p.scratch.path("data")}
	for _, setting := range append(defaults, p.settings...) {
		args = append(args, "-c", setting)
	}
	var err error
	p.process, err = startServer(ctx, p.install.unprivileged(p.scratch.dir, "postgres", args...), p.scratch.path("postgres.log"), p.probe)
	return err
}

// probe makes sure that the server that answers is ours, not one that won a race for the port.
func (p *Postgres) probe(ctx context.Context) error {
	var dataDir string
	if err := p.DB.QueryRowContext(ctx, "SHOW data_directory").Scan(&dataDir); err != nil {
		return err
	}
	if !strings.Contains(dataDir, filepath.Base(p.scratch.dir)) {
		return fmt.Errorf("another server has port %d", p.Port)
	}
	return nil
}

// Stop ends the clients' sessions, shuts the server down cleanly and keeps its data.
func (p *Postgres) Stop() error { return p.end(syscall.SIGINT) }

// Crash ends the server without a checkpoint, so that the next Start recovers from the WAL.
func (p *Postgres) Crash() error { return p.end(syscall.SIGQUIT) }

// end signals rather than kills, which would leave the children and the shared memory behind.
func (p *Postgres) end(signal syscall.Signal) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.process == nil {
		return nil
	}
	_ = p.process.cmd.Process.Signal(signal) // fails only if it has ended
	err := stopServer(p.process)
	p.process = nil
	// Idle connections are dead now, and would each fail one statement.
	p.DB.SetMaxIdleConns(0)
	p.DB.SetMaxIdleConns(2)
	return err
}

// Close ends the server and deletes its data.
func (p *Postgres) Close() error { return errors.Join(p.Crash(), p.DB.Close(), p.scratch.remove()) }

// Command returns a client program, such as psql or pgbench, set to connect as postgres.
func (p *Postgres) Command(program string, args ...string) *exec.Cmd {
	cmd := p.install.command(program, args...)
	cmd.Env = append(cmd.Env, "PGHOST="+loopback, "PGPORT="+strconv.Itoa(p.Port), "PGUSER=postgres", "PGCLIENTENCODING=UTF8",
		"PGPASSFILE="+p.scratch.path("no-password-file"))
	return cmd
}

// Script runs text through psql, on one new connection, each statement by itself. It stops at the first error.
// db may be empty.
func (p *Postgres) Script(ctx context.Context, db, text string) error {
	cmd := p.Command("psql", "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--dbname="+p.DatabaseURI(cmp.Or(db, "postgres")))
	cmd.Stdin, cmd.Stdout = strings.NewReader(text), io.Discard
	return run(ctx, cmd)
}
