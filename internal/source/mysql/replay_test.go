package mysql

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/mysql/binlog"
)

func TestRolledBackRowsDoNotArrive(t *testing.T) {
	for name, c := range map[string]struct {
		script string
		want   []string
	}{
		"to a savepoint": {`BEGIN; INSERT INTO u VALUES (1); SAVEPOINT a; INSERT INTO u VALUES (2); INSERT INTO m VALUES (1);
			ROLLBACK TO a; INSERT INTO u VALUES (3); COMMIT`, []string{"m +1", "u +1", "u +3"}},
		"whole": {`BEGIN; INSERT INTO u VALUES (1); INSERT INTO m VALUES (1); ROLLBACK`, []string{"m +1"}},
		"as statements": {`SET binlog_format = STATEMENT; BEGIN; INSERT INTO u VALUES (1); SAVEPOINT a; INSERT INTO m VALUES (1);
			ROLLBACK TO a; ROLLBACK; SET binlog_format = ROW; INSERT INTO u VALUES (2)`, []string{"fault u", "fault m", "u +2"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, withoutGTIDs)
			from := f.create(tableU + tableM)
			f.run(c.script)
			wantLines(t, f.read(from).committed.lines, c.want...)
		})
	}
}

// Recent servers seldom log a rollback among rows. So this test has savepoints logged in their place, and
// rewrites them in a log that has no checksums.
func TestLoggedRollbacksAreLeftOut(t *testing.T) {
	const nested = `INSERT INTO u VALUES (1); SAVEPOINT a; INSERT INTO u VALUES (2); SAVEPOINT b; INSERT INTO u VALUES (3);
		SAVEPOINT tob; INSERT INTO u VALUES (4); SAVEPOINT toA; INSERT INTO u VALUES (5);
		SAVEPOINT b; INSERT INTO u VALUES (6); SAVEPOINT tob; INSERT INTO u VALUES (7)`
	kept := []string{"u +1", "u +5", "u +7"}
	for name, c := range map[string]struct {
		script string
		want   []string
		aborts int
	}{
		"nested":  {"BEGIN;" + nested + "; COMMIT", kept, 1},
		"in XA":   {prepareXA("x", nested) + "XA COMMIT 'x'", kept, 0},
		"unknown": {"BEGIN; INSERT INTO u VALUES (1); SAVEPOINT tob; COMMIT", []string{"fault u"}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, withoutGTIDs)
			from := f.create(tableU + "FLUSH BINARY LOGS").(*point)
			f.run(c.script + "; FLUSH BINARY LOGS; INSERT INTO u VALUES (8)")
			path := filepath.Join(f.value("SELECT @@datadir"), from.file.name)
			log, err := os.ReadFile(path)
			must(t, err)
			must(t, os.WriteFile(path, bytes.ReplaceAll(log, []byte("SAVEPOINT `to"), []byte("ROLLBACK TO `")), 0o600))
			r := f.read(from)
			wantLines(t, r.committed.lines, append(c.want, "u +8")...)
			if r.aborts != c.aborts {
				t.Errorf("got %d aborts, want %d", r.aborts, c.aborts)
			}
		})
	}
}

func TestLoggedRollbackKeepsOnlyWhatCannotBeUndone(t *testing.T) {
	f := newFixture(t, withGTIDs)
	from := f.create(tableU + "CREATE TABLE m LIKE u").(*point)
	f.run("BEGIN; INSERT INTO u VALUES (1); INSERT INTO m VALUES (2); COMMIT")
	f.table("m").Engine = "myisam"
	handler := &recorder{fixture: f}
	r := newReader(f.driver, &server{uuid: from.server}, nil, from, handler)
	defer r.close()
	must(t, handler.Begin(&r.txn))
	rollback := &binlog.Event{Type: binlog.QueryEvent, Body: append(make([]byte, 14), "ROLLBACK"...)}
	must(t, r.replay(t.Context(), func(visit func(*binlog.Event) error) error {
		return r.fetch(t.Context(), from.file.name, from.offset)(func(event *binlog.Event) error {
			if event.Type == binlog.XIDEvent {
				event = rollback
			}
			return visit(event)
		})
	}, true))
	wantLines(t, handler.pending.lines, "m +2")
}
