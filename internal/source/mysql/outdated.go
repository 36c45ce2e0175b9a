package mysql

import (
	"context"
	"errors"
	"slices"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/binlog"
)

// With binlog_row_metadata=FULL, a table map that contradicts the tracked definition corrects it. Patching the
// definition would not do: the sink's table was made from the same wrong one, and DDL that the log lacks may
// have changed stored values. So the transaction is delivered again behind DDL that leaves the definition
// unknown, which has the table described and copied anew. If the same difference then comes back, the table stops.

// applyLive is apply for a transaction's first reading, during which it can still be started over.
func (r *reader) applyLive(ctx context.Context, event *binlog.Event) error {
	if err := r.apply(ctx, event, false); err != nil || event.Type != binlog.TableMapEvent {
		return err
	}
	mapped := r.tables.byID[binlog.TableID(event.Body)]
	if mapped.mismatch == nil || !errors.Is(mapped.mismatch, binlog.ErrOutdated) || r.hasDDL ||
		r.corrected[mapped.name] == mapped.mismatch.Error() || slices.Contains(r.outdated, mapped.name) {
		return nil
	}
	r.driver.log.Warn("the table's definition is out of date, so it is read again and the table is copied anew",
		zap.Stringer("table", mapped.name), zap.String("transaction", r.txn.ID()), zap.Error(mapped.mismatch))
	r.corrected[mapped.name] = mapped.mismatch.Error()
	r.outdated, r.phase = append(r.outdated, mapped.name), undoing
	return nil
}

// forgetOutdated is the first change of a transaction that is delivered again.
func (r *reader) forgetOutdated() error {
	if len(r.outdated) == 0 {
		return nil
	}
	ddl := &change.DDL{Kind: change.AlterTable, Session: change.Session{Micros: r.txn.Micros, MariaDB: r.server.mariaDB}}
	for _, name := range r.outdated {
		ddl.Effects = append(ddl.Effects, change.Effect{Name: name, Exists: true, From: name, Recopy: true})
	}
	return r.handler.DDL(ddl)
}
