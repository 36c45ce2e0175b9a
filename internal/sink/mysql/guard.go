package mysql

import (
	"context"
	"fmt"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlconn"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

const (
	// triggersStayKnown is how long a database's triggers are taken to be as they were. It is stretched to
	// triggerCostFactor times what the look took, which on MariaDB grows with the number of tables.
	triggersStayKnown = time.Second
	triggerCostFactor = 20
)

func watchTriggers(s *store) *catalogWatch {
	return &catalogWatch{
		store: s, databases: map[string]*catalogLook{},
		query:      "EVENT_OBJECT_TABLE, TRIGGER_NAME FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = ",
		staysKnown: func(took time.Duration, _ int) time.Duration { return max(triggersStayKnown, triggerCostFactor*took) },
	}
}

// refuseTriggers fails if the table has a trigger. It never does so from memory, as the trigger may be gone.
func (t *target) refuseTriggers(ctx context.Context, name change.Name) error {
	triggers, err := t.triggers.of(ctx, name)
	if len(triggers) > 0 {
		t.triggers.forget([]change.Name{name})
		triggers, err = t.triggers.of(ctx, name)
	}
	if err != nil {
		return fmt.Errorf("look for triggers in %s: %w", name.Schema, err)
	}
	if len(triggers) > 0 {
		return triggerError(name, triggers[0])
	}
	return nil
}

func triggerError(name change.Name, trigger string) error {
	return fmt.Errorf("%s has the trigger %s in the target, whose effects would come on top of the source's; drop it there", name, sqltext.Quote(trigger))
}

// refuseBorrowedRows fails for a table that only shows the rows of others, which would so be written twice.
func refuseBorrowedRows(table *change.Table) error {
	if table.Engine != "mrg_myisam" && table.Engine != "federated" {
		return nil
	}
	return fmt.Errorf("%s has the engine %s, so its rows are those of other tables, and writing them would double them; "+
		"leave it out of `tables`, and have the application write to those tables directly", table.Name, table.Engine)
}

// guardedWriter keeps rows from tables that have triggers, and explains errors that come from adapting to the target.
type guardedWriter struct {
	sink.Writer
	target *target
	// mapped is a table written so far that has a unique index under a mapped collation.
	mapped *change.Table
}

func (g *guardedWriter) Write(ctx context.Context, batch *change.Batch) error {
	var last *change.Table
	for i := range batch.Rows {
		table := batch.Rows[i].Table
		if table == last {
			continue
		}
		last = table
		err := refuseBorrowedRows(table)
		if err == nil {
			err = g.target.refuseTriggers(ctx, table.Name)
		}
		if err != nil {
			if batch.Acknowledge != nil {
				batch.Acknowledge()
			}
			g.Abort()
			return err
		}
		if g.mapped == nil && len(g.target.collations) > 0 && g.target.hasMappedUniqueIndex(table) {
			g.mapped = table
		}
	}
	return g.explain(g.Writer.Write(ctx, batch))
}

func (g *guardedWriter) Commit(ctx context.Context, checkpoints []sink.Checkpoint) error {
	return g.explain(g.Writer.Commit(ctx, checkpoints))
}

func (g *guardedWriter) explain(err error) error {
	number := mysqlconn.Number(err)
	if number == erMariaDBCheckFailed && g.target.server.Load().MariaDB {
		return fmt.Errorf("%w; if that is a JSON column, a document is nested deeper than MariaDB takes: in the target, "+
			"make the column LONGTEXT COLLATE utf8mb4_bin, without the check", err)
	}
	if g.mapped == nil || number != erSubqueryRows && number != erDuplicateEntry {
		return err
	}
	return fmt.Errorf("%s may have rows that differ at the source but are equal under the mapped collation of a unique index; "+
		"if so, map to a collation that tells them apart, and alter the table in the target to it: %w", g.mapped.Name, err)
}
