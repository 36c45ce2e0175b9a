package e2e

import (
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
)

var seedRange = flag.String("seeds", "1-4", "the seeds of TestDifferential, as `FIRST-LAST`")

func TestDifferential(t *testing.T) {
	var first, last uint64
	if _, err := fmt.Sscanf(*seedRange, "%d-%d", &first, &last); err != nil || first > last {
		t.Fatalf("-seeds is %q, not a range such as 1-4", *seedRange)
	}
	runSeeds(t, first, last)
}

// runSeeds plays a random history for each seed. A seed fixes the settings, the statements and the
// places of the kills, but not how far Tailrace has got by then. With -artifacts, the statements are kept.
func runSeeds(t *testing.T, first, last uint64) {
	for seed := first; seed <= last; seed++ {
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			playHistory(l, rand.New(rand.NewPCG(seed, 0)), l.mysqlFeed(), l.requireEqual)
		})
	}
}

func playHistory(l *lab, dice *rand.Rand, f feed, compare func()) {
	const rounds, stepsInRound = 2, 60
	top := keys{"memory-quota": pick(dice, "16MiB", "24MiB", "256MiB"), "workers": pick(dice, 1, 2, 16), "max-pulls": pick(dice, 1, 3, 50)}
	f = f.with("consistency", pick(dice, "table", "transaction")).with("split-txn", pick(dice, false, true))
	l.t.Log(top, f.keys)
	p := l.tailrace(top, f)
	s, h := &schema{dice: dice}, newHistory(l)
	for range 3 + dice.IntN(4) {
		h.mustRun(s.createTable()...)
	}
	p.start()
	for range rounds {
		for range stepsInRound {
			switch choice := dice.IntN(60); {
			case choice < 3:
				p.kill()
				h.note("killed")
				if choice == 0 {
					p.loseDataDir()
					h.note("data-dir lost")
				}
				p.start()
			case choice == 3:
				h.mustRun(s.createTable()...)
			case choice < 13:
				h.mustRun("SET foreign_key_checks = 1")
				if statement, succeeded := s.alter(); h.try(statement) {
					succeeded()
				}
			default:
				for _, statement := range s.transaction() {
					h.try(statement)
				}
			}
			time.Sleep(time.Duration(dice.IntN(10)) * time.Millisecond)
		}
		p.wait()
		compare()
		h.note("compared")
	}
	if h.refused*4 > h.tried {
		l.t.Errorf("the source refused %d of %d statements, so the history tests little", h.refused, h.tried)
	}
}

// history runs statements at the source, and records those that succeed.
type history struct {
	t              *testing.T
	conn           *sql.Conn
	script         strings.Builder
	tried, refused int
}

func newHistory(l *lab) *history {
	h := &history{t: l.t, conn: l.connect(l.source)}
	path := filepath.Join(l.t.ArtifactDir(), "history.sql")
	l.t.Cleanup(func() { must(l.t, os.WriteFile(path, []byte(h.script.String()), 0o600)) })
	h.mustRun("SET sql_mode = 'ALLOW_INVALID_DATES'")
	// A view holds back the purge, during which the source's own rebuilds can lose rows: see dialect.Server.RebuildsLoseRows.
	must(l.t, execute(l.connect(l.source), "START TRANSACTION WITH CONSISTENT SNAPSHOT"))
	return h
}

func (h *history) note(text string) { h.script.WriteString("-- " + text + "\n") }

func (h *history) mustRun(statements ...string) {
	h.t.Helper()
	for _, statement := range statements {
		must(h.t, h.run(statement))
	}
}

// try lets the source refuse a statement, as for a duplicate key, but not for its syntax or names.
func (h *history) try(statement string) bool {
	h.t.Helper()
	h.tried++
	err := h.run(statement)
	if errors.As(err, new(*mysql.MySQLError)) && !isServerError(err, errSyntax, errUnknownColumn) {
		h.refused++
		return false
	}
	must(h.t, err)
	return true
}

func (h *history) run(statement string) error {
	err := execute(h.conn, statement)
	if err == nil {
		h.script.WriteString(statement + ";\n")
	}
	return err
}
