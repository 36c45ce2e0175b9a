package check

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlconn"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// checkName looks at what the target has under the changefeed's name, which is all that tells changefeeds apart there.
// It reports false if the changefeed will write nothing, so that advice on the target's tables could only do harm.
func (m *mysqlTarget) checkName(ctx context.Context, f *feed) bool {
	rows, err := m.ownRecords(ctx, "SELECT mark FROM tailrace.changefeeds WHERE changefeed = ? AND mark IS NOT NULL", f.Name)
	if f.failed(ctx, "read the checkpoints", err) || len(rows) == 0 {
		return true
	}
	mark, err := sink.Decode[sink.Mark]([]byte(rows[0]["mark"]))
	if err != nil {
		f.add(Problem, err.Error(), "")
		return false
	}
	_, fromPostgres := f.source.origin.(*postgresSource)
	switch reuse := mark.RefuseReuse(f.config.Tables.Patterns()); {
	case reuse != nil:
		f.add(Problem, reuse.Error(), "")
	case mark.CutOver != nil:
		f.add(Note, "it was cut over at "+mark.CutOver.At.Format(time.RFC3339)+", and delivers nothing", "")
	case fromPostgres != strings.HasPrefix(string(mark.Position), "lsn="):
		f.add(Problem, "the target has the checkpoints of another source's changefeed under this name", "rename this one")
	default:
		if stored, err := config.NewTableFilter(mark.Listed); err == nil && apart(stored, f.config.Tables) {
			f.add(Warning, fmt.Sprintf("the target has the checkpoints of a changefeed of this name with other tables, %q, whose place this one would take", mark.Listed),
				"if that one is still in use, rename this one")
		}
		return true
	}
	return false
}

func apart(a, b config.TableFilter) bool {
	_, inB := a.Beyond(b)
	_, inA := b.Beyond(a)
	return len(inA)+len(inB) == 0
}

// ownRecords queries the checkpoints' database, which may be missing, or not yet granted.
func (m *mysqlTarget) ownRecords(ctx context.Context, query string, args ...any) ([]mysqlconn.Record, error) {
	rows, err := mysqlconn.Records(ctx, m.db, query, args...)
	if slices.Contains([]uint16{errUnknownDatabase, errUnknownTable, errDatabaseDenied, errTableDenied}, mysqlconn.Number(err)) {
		return nil, nil
	}
	return rows, err
}
