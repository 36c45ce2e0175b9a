package mysql

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

const strangerUUID = "11111111-2222-3333-4444-555555555555"

func TestIdleReaderReachesTheEndWithoutAHeartbeat(t *testing.T) {
	onAllServers(t, func(f *fixture) {
		for _, script := range []string{tableU + "INSERT INTO u VALUES (1)", "FLUSH BINARY LOGS", "INSERT INTO u VALUES (2)"} {
			from := f.create(script).(*point)
			if from.gtids != nil || from.domains != nil {
				from = &point{gtids: from.gtids, domains: from.domains} // or it would start out at the end
			}
			start := time.Now()
			wantLines(f, f.read(from).committed.lines)
			if took := time.Since(start); took >= heartbeatPeriod {
				f.Errorf("after %s it took %v", script, took)
			}
		}
	})
}

func TestPositionsThatUsersWrite(t *testing.T) {
	f := newFixture(t, withGTIDs)
	from := f.create(tableU).(*point)
	f.run("INSERT INTO u VALUES (1); FLUSH BINARY LOGS; INSERT INTO u VALUES (2)")
	place := change.SourcePosition(fmt.Sprintf("%s:%d", from.file.name, from.offset))
	for _, position := range []change.SourcePosition{change.SourcePosition(from.gtids.String()), place} {
		r := f.read(f.parse(position))
		wantLines(t, r.committed.lines, "u +1", "u +2")
		if !f.parse(r.last).Contains(f.now()) {
			t.Errorf("from %s, %s is not the end", position, r.last)
		}
	}
	inside := f.read(from).committed.rows[0]
	_, err := f.tryRead(&point{file: from.file, offset: inside.Offset})
	wantError(t, err, "inside a transaction")
}

func TestAnotherServerWithTheSameTransactionsIsAccepted(t *testing.T) {
	f := newFixture(t, withGTIDs)
	from := f.create(tableU).(*point)
	f.run("INSERT INTO u VALUES (1)")
	from.server, from.offset = strangerUUID, 1<<40
	r := f.read(from)
	wantLines(t, r.committed.lines, "u +1")
	if strings.Contains(string(r.last), strangerUUID) {
		t.Errorf("%s still names the old server", r.last)
	}
}

// purgeTo tries until the server no longer needs the earlier files, for recovery or for a reader that has just left.
func (f *fixture) purgeTo(p source.Point) {
	file := p.(*point).file.name
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		f.root("PURGE BINARY LOGS TO " + literal(file))
		if _, err := os.Stat(filepath.Join(f.value("SELECT @@datadir"), fmt.Sprintf("binlog.%06d", p.(*point).file.number-1))); err != nil {
			return
		}
		if time.Now().After(deadline) {
			f.Fatalf("the files before %s stay", file)
		}
	}
}

func TestUnreadablePositionsAreExplained(t *testing.T) {
	onBothServers(t, func(f *fixture) {
		old := f.create(tableU)
		f.run("INSERT INTO u VALUES (1); FLUSH BINARY LOGS")
		now := f.now().(*point)
		f.purgeTo(now)
		_, err := f.tryRead(old)
		wantError(f, err, "has purged", "binlog_expire_logs_seconds")

		cases := map[string]string{
			"server=" + strangerUUID + ";at=" + now.file.name + ":4":   "a different server",
			"server=" + now.server + ";at=" + now.file.name + ":99999": "past the end",
			strangerUUID + ":1": "gtid_mode is not ON",
		}
		if f.server == withGTIDs {
			cases[strangerUUID+":1"] = "lacks transactions"
			cases["gtids="+strangerUUID+":1;server="+strangerUUID] = "a different server"
			cases["gtids=;server="+strangerUUID] = "a different server"
		}
		for position, want := range cases {
			_, err := f.tryRead(f.parse(change.SourcePosition(position)))
			wantError(f, err, want)
		}
	})
}

func TestWrongSettingsAndGrantsAreExplained(t *testing.T) {
	f := newFixture(t, withGTIDs)
	from := f.create(tableU)
	for _, c := range []struct{ breaks, mends, want string }{
		{"SET GLOBAL binlog_format = MIXED", "SET GLOBAL binlog_format = ROW", "SET PERSIST binlog_format"},
		{"SET GLOBAL binlog_row_image = NOBLOB", "SET GLOBAL binlog_row_image = FULL", "SET PERSIST binlog_row_image"},
		{"REVOKE REPLICATION SLAVE ON *.* FROM cdc", "GRANT REPLICATION SLAVE ON *.* TO cdc", "GRANT REPLICATION SLAVE"},
		{"REVOKE REPLICATION CLIENT ON *.* FROM cdc", "GRANT REPLICATION CLIENT ON *.* TO cdc", "GRANT REPLICATION CLIENT"},
	} {
		f.root(c.breaks)
		_, err := f.tryRead(from)
		f.root(c.mends)
		wantError(t, err, c.want)
	}

	f.root("REVOKE LOCK TABLES ON " + f.database + ".* FROM cdc")
	_, err := f.driver.Snapshot(t.Context(), []*change.Table{f.table("u")}, func(source.Point) {})
	wantError(t, err, "GRANT SELECT, LOCK TABLES")
	_, err = f.driver.Describe(t.Context(), change.Name{Schema: "mysql", Table: "user"})
	wantError(t, err, "GRANT SELECT ON `mysql`.`user`")

	_, err = connect(t, f.server.Port, "cdc", "wrong-secret").Now(t.Context())
	wantError(t, err, "user and the password")
	if strings.Contains(err.Error(), "wrong-secret") {
		t.Errorf("the password is in %q", err)
	}
	wantError(t, checkVersion("5.5.5-10.6.4-MariaDB-log"), "only 10.11")
	wantError(t, checkVersion("5.7.44-log"), "8.0 or later")
}

func TestEmptySetAndNoLog(t *testing.T) {
	server, err := testenv.StartMySQL(t.Context(), testenv.MySQLOptions{Flags: []string{"--skip-log-bin"}})
	must(t, err)
	defer func() { must(t, server.Close()) }()
	_, err = connect(t, server.Port, "root", "").Now(t.Context())
	wantError(t, err, "--log-bin")

	f := newFixture(t, withGTIDs)
	old := f.create(tableU)
	if f.version() >= 80200 {
		f.root("RESET BINARY LOGS AND GTIDS")
	} else {
		f.root("RESET MASTER")
	}
	empty := f.now().Position()
	if !strings.HasPrefix(string(empty), "gtids=;") {
		t.Fatalf("got %s", empty)
	}
	f.run("INSERT INTO u VALUES (1)")
	wantLines(t, f.read(f.parse(empty)).committed.lines, "u +1")
	_, err = f.tryRead(old)
	wantError(t, err, "lacks transactions")
}

func TestReadersCoexistAndEndWithTheirContext(t *testing.T) {
	f := newFixture(t, withGTIDs)
	from := f.create(tableU)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var readers errgroup.Group
	const count = 3
	reports := make(chan int)
	for range count {
		r := &recorder{fixture: f}
		reported := -1
		r.onCommit = func(source.Point) error {
			if rows := len(r.committed.rows); rows > reported {
				reported = rows
				reports <- rows
			}
			return nil
		}
		readers.Go(func() error {
			if err := f.driver.Read(ctx, from, r); !errors.Is(err, context.Canceled) {
				return fmt.Errorf("a reader ended with: %w", err)
			}
			return nil
		})
	}
	for rows := range 2 {
		for range count {
			select {
			case got := <-reports:
				if got != rows {
					t.Errorf("a reader has %d rows, want %d", got, rows)
				}
			case <-time.After(10 * time.Second):
				t.Fatal("a reader has stopped")
			}
		}
		if rows == 0 {
			f.run("INSERT INTO u VALUES (1)")
		}
	}
	cancel()
	must(t, readers.Wait())
}

func (f *fixture) connectThroughProxy() *testenv.Proxy {
	proxy, err := testenv.StartProxy("127.0.0.1:" + strconv.Itoa(f.server.Port))
	must(f, err)
	f.Cleanup(func() { must(f, proxy.Close()) })
	port, err := strconv.Atoi(strings.TrimPrefix(proxy.Addr, "127.0.0.1:"))
	must(f, err)
	f.driver = connect(f.T, port, "cdc", password)
	return proxy
}

func TestOnlyTheServersSilenceTimesOut(t *testing.T) {
	f := newFixture(t, withoutGTIDs)
	proxy := f.connectThroughProxy()
	f.driver.silence = heartbeatPeriod * 3 / 2
	var blockedUntil time.Time
	err := f.driver.Read(t.Context(), f.now(), &recorder{fixture: f, onCommit: func(source.Point) error {
		if blockedUntil.IsZero() {
			time.Sleep(f.driver.silence + 100*time.Millisecond)
			blockedUntil = time.Now()
			proxy.SetDelay(time.Hour)
		}
		return nil
	}})
	wantError(t, err, "silent")
	if waited := time.Since(blockedUntil); waited < f.driver.silence {
		t.Errorf("gave up %v after the handler returned", waited)
	}
}

func TestDeadIdleConnectionsAreReplaced(t *testing.T) {
	f := newFixture(t, withGTIDs)
	proxy := f.connectThroughProxy()
	before := f.now()
	proxy.Cut()
	if after := f.now(); !after.Contains(before) {
		t.Errorf("%s is before %s", after.Position(), before.Position())
	}
}
