package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// serverFlags add to testenv's, which already relax the syncs at commit.
var serverFlags = []string{"--innodb-buffer-pool-size=2G", "--innodb-redo-log-capacity=1G"}

const (
	settleTimeout = time.Minute
	quietWindow   = 250 * time.Millisecond
	quietCPU      = 20 * time.Millisecond // in a window, by all servers together
	// A server at rest keeps dirtying a few pages of its own.
	quietDirtyPages = 50
)

// lab holds what all jobs share. Every contender writes to the same target, in turn.
type lab struct {
	options
	dir            string
	source, target *testenv.MySQL
	broker         *broker // nil until a job needs it
	// facts are the hardware, and the version of each program that has run.
	facts []string
}

func openLab(ctx context.Context, o options) (*lab, error) {
	dir, err := os.MkdirTemp("", "tailrace-bench-")
	if err != nil {
		return nil, err
	}
	l := &lab{options: o, dir: dir}
	if err := l.start(ctx); err != nil {
		return nil, errors.Join(err, l.close())
	}
	return l, nil
}

func (l *lab) start(ctx context.Context) error {
	hardware, err := describeHardware()
	if err != nil {
		return fmt.Errorf("the benchmark needs Linux's /proc: %w", err)
	}
	if l.profileDir != "" {
		if err := os.MkdirAll(l.profileDir, 0o755); err != nil {
			return err
		}
	}
	var group errgroup.Group
	startMySQL := func(server **testenv.MySQL, o testenv.MySQLOptions) {
		o.Flags = append(o.Flags, serverFlags...)
		group.Go(func() (err error) {
			*server, err = testenv.StartMySQL(ctx, o)
			return err
		})
	}
	startMySQL(&l.source, testenv.SourceOptions())
	startMySQL(&l.target, testenv.TargetOptions())
	if l.binary == "" {
		l.binary = filepath.Join(l.dir, "tailrace")
		build := exec.Command("go", "build", "-o", l.binary, "github.com/tailrace-cdc/tailrace/cmd/tailrace")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		group.Go(func() error { return runQuietly(ctx, build) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	var mysqlVersion string
	if err := l.source.DB.QueryRowContext(ctx, "SELECT @@version").Scan(&mysqlVersion); err != nil {
		return err
	}
	l.note(hardware)
	l.note(fmt.Sprintf("Scale %g", l.scale))
	l.note("MySQL " + mysqlVersion)
	return l.noteVersion(ctx, l.binary, "version")
}

func (l *lab) close() error {
	var errs []error
	for _, server := range []*testenv.MySQL{l.source, l.target} {
		if server != nil {
			errs = append(errs, server.Close())
		}
	}
	return errors.Join(append(errs, l.closeBroker(), os.RemoveAll(l.dir))...)
}

func (l *lab) note(fact string) {
	if !slices.Contains(l.facts, fact) {
		l.facts = append(l.facts, fact)
	}
}

func (l *lab) noteVersion(ctx context.Context, program string, args ...string) error {
	output, err := exec.CommandContext(ctx, program, args...).Output()
	if err != nil {
		return fmt.Errorf("ask %s for its version: %w", program, err)
	}
	l.note(firstLine(string(output)))
	return nil
}

// settle waits out the flushing and purging that earlier work left behind, so
// that the next contender does not pay for it.
func (l *lab) settle(ctx context.Context) error {
	if err := l.setDirtyPageLimit(ctx, "0"); err != nil {
		return err
	}
	syscall.Sync()
	for deadline := time.Now().Add(settleTimeout); ; {
		quiet, err := l.quiet(ctx)
		if err != nil {
			return err
		}
		if quiet {
			break
		}
		if time.Now().After(deadline) {
			log.Printf("the servers are still busy after %s, which may slow the next contender", settleTimeout)
			break
		}
	}
	return l.setDirtyPageLimit(ctx, "DEFAULT")
}

func (l *lab) setDirtyPageLimit(ctx context.Context, percent string) error {
	for _, server := range []*testenv.MySQL{l.source, l.target} {
		const set = "SET GLOBAL innodb_max_dirty_pages_pct = %[1]s; SET GLOBAL innodb_max_dirty_pages_pct_lwm = %[1]s"
		if _, err := server.DB.ExecContext(ctx, fmt.Sprintf(set, percent)); err != nil {
			return err
		}
	}
	return nil
}

func (l *lab) quiet(ctx context.Context) (bool, error) {
	pids := []int{l.source.PID(), l.target.PID()}
	if l.broker != nil {
		pids = append(pids, l.broker.pid)
	}
	cpu, err := cpuDuring(func() error { return backoff.Sleep(ctx, quietWindow) }, pids...)
	if err != nil || cpu > quietCPU {
		return false, err
	}
	for _, server := range []*testenv.MySQL{l.source, l.target} {
		var name string
		var dirty int
		err := server.DB.QueryRowContext(ctx, "SHOW GLOBAL STATUS LIKE 'Innodb_buffer_pool_pages_dirty'").Scan(&name, &dirty)
		if err != nil || dirty > quietDirtyPages {
			return false, err
		}
	}
	return true, nil
}

func address(server *testenv.MySQL) string { return fmt.Sprintf("127.0.0.1:%d", server.Port) }
