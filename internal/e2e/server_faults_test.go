package e2e

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// crashAndRecover is kill -9 and a new start.
func (s *server) crashAndRecover(t *testing.T) {
	t.Helper()
	must(t, syscall.Kill(s.PID(), syscall.SIGKILL))
	must(t, s.Stop())
	must(t, s.Start(t.Context()))
}

func (s *server) dump(t *testing.T, args ...string) string {
	t.Helper()
	text, err := s.Command("mysqldump", append([]string{"--single-transaction", "--skip-comments", "--hex-blob", "--add-drop-database"}, args...)...).Output()
	must(t, err)
	return string(text)
}

// These need servers of their own, and take turns on one pair.
func TestServersMisbehave(t *testing.T) {
	t.Parallel()
	source, target := ownServer(t, testenv.SourceOptions(), reader), ownServer(t, testenv.TargetOptions(), writer)
	for name, test := range map[string]func(*lab){
		"crashes": testServerCrashes, "restored target": testRestoredTarget, "clock": testClockJumps, "row limit": testRowLimit,
	} {
		t.Run(name, func(t *testing.T) { test(newLabOn(t, source, target, unique("db"))) })
	}
}

func testServerCrashes(l *lab) {
	b := l.openBank(1000)
	p := l.tailrace(nil, l.mysqlFeed())
	stopTrading := b.trade()
	p.start()
	p.wait()
	b.awaitTransfers(20)
	l.target.crashAndRecover(l.t)
	stopTrading()
	l.source.crashAndRecover(l.t)
	l.onSource("INSERT INTO ledger VALUES (0, 0)")
	p.wait()
	l.requireEqual()
}

func testRestoredTarget(l *lab) {
	b, n := l.openBank(1000), l.network()
	p := l.tailrace(nil, n.feed())
	stopTrading := b.trade()
	p.start()
	p.wait()
	stopTrading()
	p.wait()
	backup := l.target.dump(l.t, "--set-gtid-purged=OFF", "--databases", l.db, "tailrace")
	l.onSource("ALTER TABLE archive ADD since INT DEFAULT 1 AFTER id; CREATE TABLE younger (n INT); INSERT INTO younger VALUES (1)")
	stopTrading = b.trade()
	b.awaitTransfers(30)
	stopTrading()
	p.wait()

	// Under the running process, and with the source at rest, so that no failing write gives the restore away.
	n.toTarget.Stall()
	n.toTarget.Cut()
	must(l.t, l.target.Script(l.t.Context(), "", backup))
	n.toTarget.Resume()
	p.wait()
	l.requireEqual()

	p.stop()
	must(l.t, l.target.Script(l.t.Context(), "", backup))
	p.catchUp()
	l.requireEqual()
}

// A session can set both times that the binlog carries, as a replica's does.
func testClockJumps(l *lab) {
	l.onSource("CREATE TABLE t (id INT PRIMARY KEY, n INT); CREATE TABLE entries (n INT); INSERT INTO t VALUES (1, 0)")
	p := l.tailrace(nil, l.mysqlFeed(), l.only(l.feedTo("file:changes.jsonl"), "entries"))
	p.start()
	p.wait()
	var stamps []string
	for i, jump := range []time.Duration{time.Hour, -time.Hour, -10_000 * time.Hour, 0, -time.Minute} {
		at := time.Now().Add(jump).Truncate(time.Second)
		stamps = append(stamps, fmt.Sprint(`"ts_ms":`, at.UnixMilli()))
		l.onSource(fmt.Sprintf(`SET timestamp = %d, original_commit_timestamp = %d;
			BEGIN; UPDATE t SET n = n * 10 + %[3]d; INSERT INTO entries VALUES (%[3]d); COMMIT; ALTER TABLE t ADD c%[3]d DATETIME DEFAULT NOW()`, at.Unix(), at.UnixMicro(), i))
		if p.wait(); i%2 == 1 {
			p.kill()
			p.start()
		}
	}
	l.requireEqual()
	requireMentions(l.t, p.read("changes.jsonl"), stamps...)
}

func testRowLimit(l *lab) {
	setLimit := func(bytes int) {
		must(l.t, l.target.Script(l.t.Context(), "", fmt.Sprint("SET GLOBAL max_allowed_packet = ", bytes)))
	}
	setLimit(1 << 20)
	l.onSource("CREATE TABLE wide (id INT PRIMARY KEY, body LONGBLOB); CREATE TABLE free (id INT PRIMARY KEY)")
	f := l.mysqlFeed()
	p := l.tailrace(nil, f)
	p.start()
	p.wait()
	l.onSource("INSERT INTO wide VALUES (42, REPEAT('x', 2 << 20)); INSERT INTO free VALUES (1)")
	message := p.awaitError(f, l.db+".wide")
	if requireMentions(l.t, message, "id = 42", "max_allowed_packet is 1048576"); strings.Contains(message, "xxxxxxxx") {
		l.t.Errorf("the refusal quotes the row: %.300s", message)
	}
	l.awaitTargetRows("free", 1)
	advice := regexp.MustCompile(`raise it to (\d+)`).FindStringSubmatch(message)
	if advice == nil {
		l.t.Fatalf("the refusal names no value to set: %.300s", message)
	}
	advised, err := strconv.Atoi(advice[1])
	must(l.t, err)
	defer setLimit(64 << 20) // for the tests that share the server
	setLimit(advised)
	p.wait()
	l.requireEqual()
}
