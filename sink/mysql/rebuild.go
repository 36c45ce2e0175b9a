package mysql

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/dialect"
	"github.com/tailrace-cdc/tailrace/internal/mysqlconn"
	"github.com/tailrace-cdc/tailrace/internal/sqltext"
)

// InnoDB has two faults that an ALTER TABLE can set off, and that change data without a word: see [dialect.Server.RebuildsLoseRows]
// and [dialect.Server.CutsKeys]. Where they apply, a table is rebuilt in place only if it has nothing to purge, and is not altered instantly.

// These are the algorithms of ALTER TABLE.
const (
	asWritten = ""
	instantly = "INSTANT"
	inPlace   = "INPLACE"
	byCopying = "COPY"
)

// namesAlgorithm matches the server's refusals of an algorithm, whose numbers differ between versions.
var namesAlgorithm = regexp.MustCompile(`ALGORITHM=|COPY/INPLACE`)

func refusesAlgorithm(err error) bool {
	return errors.Is(err, dialect.ErrTakesNoAlgorithm) || mysqlconn.Number(err) != 0 && namesAlgorithm.MatchString(err.Error())
}

// alteration is a statement on one table, and the ways to run it.
type alteration struct {
	table       change.Name
	translation *dialect.Translation
	statement   []byte
	run         func(algorithm string) error
	// runWithCopy serves if the statement is not safe otherwise. By default it is run, by copying.
	runWithCopy func() error
}

func (d *definer) alterSafely(ctx context.Context, a alteration) error {
	table, err := d.endangered(ctx, a)
	if err != nil {
		return err
	}
	if table == nil {
		return a.run(asWritten)
	}
	reason := "an instant change would put the prefix in its primary key at risk"
	if !d.target.server.Load().CutsKeys(table) {
		if err := a.run(instantly); !refusesAlgorithm(err) {
			return err
		}
		reason = "the target's version can lose rows in place (MySQL bug 115608); 8.0.41, 8.4.4 and 9.2 do not"
	}
	d.target.log.Info("copying the table to alter it", zap.Stringer("table", a.table), zap.String("reason", reason))
	if a.runWithCopy == nil {
		return a.run(byCopying)
	}
	return a.runWithCopy()
}

// endangered returns the table's definition if the statement may set off one of the faults.
func (d *definer) endangered(ctx context.Context, a alteration) (*change.Table, error) {
	server := d.target.server.Load()
	if server.MariaDB {
		return nil, nil
	}
	// An earlier attempt may have renamed the table.
	if create, err := d.showCreate(ctx, a.table); create == "" {
		return nil, err
	}
	table, err := d.describe(ctx, a.table)
	if err != nil || table.Engine != "innodb" || !server.RebuildsLoseRows() && !server.CutsKeys(table) {
		return nil, err
	}
	if rebuilds, err := a.translation.MayRebuildInPlace(a.statement, table); !rebuilds {
		return nil, err
	}
	return table, nil
}

// alter runs an ALTER TABLE of our own. Under a definer's settings, copying leaves each value as it is.
func (d *definer) alter(ctx context.Context, name change.Name, statement string) error {
	server := d.target.server.Load().Server
	translation := &dialect.Translation{Source: server, Target: server}
	run := func(algorithm string) error {
		translation.Algorithm = algorithm
		text, err := translation.Translate([]byte(statement))
		if err != nil {
			return err
		}
		return d.execOne(ctx, string(text))
	}
	return d.alterSafely(ctx, alteration{table: name, translation: translation, statement: []byte(statement), run: run})
}

// replaySafely does not have the statement itself copy the table: under its writer's sql_mode that would zero
// impossible dates, and it cannot rename a foreign key's column. A copy beforehand leaves nothing to purge.
func (a *application) replaySafely(ctx context.Context, subjects []change.Effect) error {
	run := func(algorithm string) error { return a.replayOnce(ctx, subjects, algorithm) }
	at := slices.IndexFunc(subjects, func(effect change.Effect) bool { return effect.From != (change.Name{}) })
	if a.DDL.Kind != change.AlterTable || at < 0 || a.stage == finished {
		return run(asWritten)
	}
	translation, err := a.translation(ctx)
	if err != nil {
		return err
	}
	name := subjects[at].From
	runWithCopy := func() error {
		// The copy may respell the definition, which must not pass for the statement's work. So an intent that an
		// earlier attempt has left is judged first, and withdrawn.
		if a.stage == replaying {
			if evidence, err := a.gatherEvidence(ctx, subjects); err != nil {
				return err
			} else if evidence != a.evidence {
				return run(asWritten) // which finds that it has run
			}
			if err := a.record(ctx, renamed, ""); err != nil {
				return err
			}
		}
		if err := a.shedDeletedRows(ctx, name); err != nil {
			return fmt.Errorf("copy %s before it is rebuilt: %w", name, withRemedy(err))
		}
		if err := run(inPlace); !refusesAlgorithm(err) {
			return err
		}
		return run(asWritten)
	}
	return a.alterSafely(ctx, alteration{name, translation, a.DDL.Statement, run, runWithCopy})
}

func (d *definer) shedDeletedRows(ctx context.Context, name change.Name) error {
	if err := d.takeDefinitionsAsGiven(ctx, false); err != nil {
		return err
	}
	if err := d.setExplicitTimestampDefaults(ctx, true); err != nil {
		return err
	}
	return d.exec(ctx, "ALTER TABLE "+sqltext.QuoteName(name)+" FORCE, ALGORITHM=COPY")
}
