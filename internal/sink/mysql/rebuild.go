package mysql

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/dialect"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlconn"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// An ALTER TABLE can set off faults of InnoDB that change data without a word. internal/mysql/dialect says where they apply.
// The remedy for most is to rebuild the table, which leaves no rows to purge and no instant columns.

// These are the algorithms of ALTER TABLE.
const (
	asWritten    = ""
	instantly    = "INSTANT"
	byRebuilding = "INPLACE"
	byCopying    = "COPY"
)

// namesAlgorithm matches the server's refusals of an algorithm, whose numbers differ between versions.
var namesAlgorithm = regexp.MustCompile(`ALGORITHM=|COPY/INPLACE`)

func refusesAlgorithm(err error) bool {
	return errors.Is(err, dialect.ErrTakesNoAlgorithm) || mysqlconn.Number(err) != 0 && namesAlgorithm.MatchString(err.Error())
}

// refusesInstantColumns reports whether the statement failed on what instant changes have left. The source may have been rid of
// that by OPTIMIZE TABLE, which is not carried.
func refusesInstantColumns(err error) bool {
	return mysqlconn.Number(err) != 0 && namesInstantColumns.MatchString(err.Error())
}

var namesInstantColumns = regexp.MustCompile(`INSTANT COLUMN|Maximum row versions`)

// alteration is a statement on one table, and the ways to run it.
type alteration struct {
	table       change.Name
	translation *dialect.Translation
	statement   []byte
	run         func(algorithm string) error
	// runWithCopy serves if the statement is not safe otherwise. By default it is run, by copying.
	runWithCopy func() error
}

// alterKeepingRows never rebuilds a table in place while that can lose rows.
func (d *definer) alterKeepingRows(ctx context.Context, a alteration) error {
	if risky, err := d.risksRows(ctx, a); err != nil {
		return err
	} else if !risky {
		return a.run(asWritten)
	}
	if err := a.run(instantly); !refusesAlgorithm(err) {
		return err
	}
	d.target.log.Info("copying the table to alter it, as the target's version can lose rows in place (MySQL bug 115608); "+
		"8.0.41, 8.4.4 and 9.2 need no copy", zap.Stringer("table", a.table))
	if a.runWithCopy != nil {
		return a.runWithCopy()
	}
	stored, err := d.storedGenerated(ctx, a.table)
	if err != nil {
		return err
	}
	d.warnOfRecomputing(a.table, stored)
	return a.run(byCopying)
}

func (d *definer) risksRows(ctx context.Context, a alteration) (bool, error) {
	if !d.target.server.Load().RebuildsLoseRows() {
		return false, nil
	}
	// An earlier attempt may have renamed the table.
	if create, err := d.showCreate(ctx, a.table); create == "" {
		return false, err
	}
	table, err := d.describe(ctx, a.table)
	if err != nil || table.Engine != "innodb" {
		return false, err
	}
	return a.translation.MayRebuildInPlace(a.statement, table)
}

// alter runs an ALTER TABLE of our own.
func (d *definer) alter(ctx context.Context, table *change.Table, statement string) error {
	server := d.target.server.Load().Server
	translation := &dialect.Translation{Source: server, Target: server}
	run := func(algorithm string) error {
		translation.Algorithm = algorithm
		text, err := translation.Translate([]byte(statement))
		if err != nil {
			return err
		}
		return d.runDDL(ctx, text)
	}
	if err := d.alterKeepingRows(ctx, alteration{table: table.Name, translation: translation, statement: []byte(statement), run: run}); err != nil {
		return err
	}
	return d.keepKeysWhole(ctx, table, translation, []byte(statement))
}

// replayAlter does not have the statement itself copy the table: under its writer's sql_mode that would zero
// impossible dates, and it cannot rename a foreign key's column. A copy beforehand leaves nothing to purge.
func (a *application) replayAlter(ctx context.Context, subjects []change.Effect, altered change.Effect) error {
	translation, err := a.translation(ctx)
	if err != nil {
		return err
	}
	// A refused statement withdraws its intent, so what a copy then does to the definition's text is no evidence.
	run := func(algorithm string) error { return a.replayOnce(ctx, subjects, algorithm) }
	runAfterRebuilds := func(names ...change.Name) error {
		for _, name := range names {
			if err := a.rebuild(ctx, name); err != nil {
				return err
			}
		}
		return run(asWritten)
	}
	copied, err := translation.CopiedAtSource(a.DDL.Statement, !a.DDL.Session.NoForeignKeyChecks)
	if err != nil {
		return err
	}
	if copied {
		err = run(byCopying)
	}
	if !copied || refusesAlgorithm(err) {
		err = a.alterKeepingRows(ctx, alteration{altered.From, translation, a.DDL.Statement, run, func() error { return runAfterRebuilds(altered.From) }})
	}
	if refusesInstantColumns(err) {
		err = runAfterRebuilds(slices.Compact(slices.SortedFunc(slices.Values(append(slices.Clip(a.DDL.Needs), altered.From)), change.Name.Compare))...)
	}
	if err == nil {
		err = a.keepKeysWhole(ctx, altered.Table, translation, a.DDL.Statement)
	}
	if err != nil {
		return err
	}
	return a.keepCascades(ctx, altered.Name)
}

// keepKeysWhole follows a statement that has given the table its definition, which may be unknown. One that has
// copied the table has left no instant columns.
func (d *definer) keepKeysWhole(ctx context.Context, table *change.Table, translation *dialect.Translation, statement []byte) error {
	if table == nil || d.copiedRows || !d.target.server.Load().CutsKeys(table) {
		return nil
	}
	if addsOrDrops, err := translation.MayRebuildInPlace(statement, table); !addsOrDrops {
		return err
	}
	d.target.log.Info("rebuilding the table, as an instant change puts the prefix in its primary key at risk", zap.Stringer("table", table.Name))
	return d.rebuild(ctx, table.Name)
}

// keepCascades has the server load a table's children anew, by renaming each there and back.
func (a *application) keepCascades(ctx context.Context, parent change.Name) error {
	if !a.target.server.Load().RenamesStopCascades() || !renamesAColumn.Match(a.DDL.Statement) {
		return nil
	}
	references, err := referencesTo(ctx, a.conn, parent)
	if err != nil {
		return err
	}
	for _, r := range references {
		if (r.onDelete == "CASCADE" || r.onDelete == "SET NULL") && slices.Contains(involved(a.SchemaChange), r.child) {
			if err := a.exec(ctx, renameStatement([]sink.Rename{{From: r.child, To: r.child}}, a.id[:8])); err != nil {
				return fmt.Errorf("reload %s, whose parent has a column renamed: %w", r.child, err)
			}
		}
	}
	return nil
}

// rebuild keeps every value that was written. A copy computes generated ones, and checks, as a writer's connection does.
// Stored ones may stem from an ALTER under another zone or sql_mode, so a table with any is rebuilt in place if that is safe.
func (d *definer) rebuild(ctx context.Context, name change.Name) error {
	if err := d.takeDefinitionsAsGiven(ctx, false); err != nil {
		return err
	}
	if err := d.setExplicitTimestampDefaults(ctx, true); err != nil {
		return err
	}
	stored, err := d.storedGenerated(ctx, name)
	if err != nil {
		return err
	}
	force := "ALTER TABLE " + sqltext.QuoteName(name) + " FORCE, ALGORITHM="
	if len(stored) > 0 && !d.target.server.Load().RebuildsLoseRows() {
		switch err := d.exec(ctx, force+byRebuilding); {
		case err == nil:
			return nil
		case !refusesAlgorithm(err):
			return fmt.Errorf("rebuild %s to alter it safely: %w", name, err)
		}
	}
	d.warnOfRecomputing(name, stored)
	if err := d.exec(ctx, force+byCopying); err != nil {
		return fmt.Errorf("copy %s to alter it safely: %w; if a CHECK or a generated column holds only under its writer's settings, "+
			"make the one NOT ENFORCED in the target, or exclude the other", name, err)
	}
	return nil
}

func (d *definer) storedGenerated(ctx context.Context, name change.Name) ([]string, error) {
	return d.column(ctx, "SELECT COLUMN_NAME FROM information_schema.COLUMNS WHERE "+
		catalogCondition("TABLE_SCHEMA", "TABLE_NAME", name)+" AND EXTRA LIKE '%STORED GENERATED%' ORDER BY ORDINAL_POSITION")
}

// warnOfRecomputing precedes a copy that the source did not make. To stop the table would not help, as no statement can
// give a generated column its value.
func (d *definer) warnOfRecomputing(name change.Name, stored []string) {
	if len(stored) > 0 {
		d.target.log.Warn("copying the table computes its stored generated columns anew, in UTC, which may change values that an ALTER "+
			"computed under another time zone or sql_mode; `tailrace verify` finds the rows that differ",
			zap.Stringer("table", name), zap.Strings("columns", stored))
	}
}
