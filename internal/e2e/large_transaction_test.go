package e2e

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

const smallQuotaMiB = 16

var smallQuota = keys{"memory-quota": fmt.Sprintf("%dMiB", smallQuotaMiB)}

// newLabWithOwnSource is for tests that would disturb, or slow down, the other readers of a shared log.
func newLabWithOwnSource(t *testing.T) *lab {
	t.Helper()
	return newLabOn(t, ownServer(t, testenv.SourceOptions(), reader), sharedTarget(t), unique("db"))
}

func TestLargeTransactionIsAtomic(t *testing.T) { testLargeTransactionIsAtomic(t, 100_000) }

func testLargeTransactionIsAtomic(t *testing.T, kilobytes int) {
	t.Parallel()
	l := newLabWithOwnSource(t)
	l.onSource("CREATE TABLE t (id INT PRIMARY KEY, body VARBINARY(1000))")
	p := l.tailrace(smallQuota, l.mysqlFeed())
	p.start()
	p.wait()
	stop := l.auditEnds(kilobytes)
	l.fill("t", kilobytes, "n, RANDOM_BYTES(1000)")
	p.wait()
	stop()
	p.requireBoundedMemory(smallQuotaMiB)
	l.requireEqual()
}

// auditEnds fails the test if the target's table t shows only one of the first and the last row of a transaction.
func (l *lab) auditEnds(lastID int) (stop func()) {
	return repeat(l.t, 20*time.Millisecond, func() error {
		var ends int
		err := l.target.DB.QueryRow(fmt.Sprintf("SELECT COUNT(*) FROM %s.t WHERE id IN (1, %d)", l.db, lastID)).Scan(&ends)
		if ends == 1 {
			return errors.New("the target showed part of the transaction")
		}
		return err
	})
}

// The table has no key, so a row that is applied twice shows.
func TestSplitTransactionResumesAfterKill(t *testing.T) {
	t.Parallel()
	const rows = 30_000
	l := newLabWithOwnSource(t)
	l.onSource("CREATE TABLE t (n INT, body VARBINARY(1000))")
	p := l.tailrace(smallQuota, l.mysqlFeed().with("split-txn", true))
	p.catchUp()
	l.fill("t", rows, "n, RANDOM_BYTES(1000)")

	// An uncommitted row in the target holds delivery at a known row, so each kill is sure to be in the middle.
	l.onTarget("ALTER TABLE t ADD UNIQUE gate ((IF(n % 10000 = 9999, n, NULL)))")
	gate := l.connect(l.target)
	for round, heldAt := range []int{19_999, 29_999} {
		must(t, execute(gate, fmt.Sprintf("BEGIN; INSERT INTO t (n) VALUES (%d)", heldAt)))
		before := l.targetRows("t")
		p.start()
		until(t, "part of the transaction is committed", func() bool { return l.targetRows("t") > before })
		p.kill()
		must(t, execute(gate, "ROLLBACK"))
		if round == 1 {
			p.loseDataDir()
		}
	}
	l.onTarget("ALTER TABLE t DROP INDEX gate")
	p.catchUp()
	l.requireEqual()
}

var peakResident = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// requireBoundedMemory checks the running process against the promised bound: at its peak on Linux, else at present.
func (p *tailrace) requireBoundedMemory(quotaMiB int) {
	p.t.Helper()
	var resident int
	if runtime.GOOS == "linux" {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.running.PID()))
		must(p.t, err)
		resident, err = strconv.Atoi(string(peakResident.FindSubmatch(status)[1]))
		must(p.t, err)
	} else {
		resident = int(p.metrics()["process_resident_memory_bytes"]) >> 10
	}
	if limit := quotaMiB*3/2 + 64; resident > limit<<10 {
		p.t.Errorf("%d MiB were resident, want at most %d", resident>>10, limit)
	}
}
