package mysql

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlconn"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

// ddlLockWaitSeconds is longer than a writer's, because an ALTER TABLE that gives up at its very end has wasted all its work.
const ddlLockWaitSeconds = "30"

// ddlSettings are a definer's own, to which it returns after a replay.
const ddlSettings = "SET NAMES utf8mb4, time_zone = '+00:00', timestamp = DEFAULT, lock_wait_timeout = " + ddlLockWaitSeconds + ", sql_mode = '" +
	sqltext.LaxSQLMode + ",NO_ENGINE_SUBSTITUTION' /*M! , max_statement_time = 0 */"

// recopyRemedy gets a table past a statement that the target cannot run.
const recopyRemedy = "drop the table in the target, and copy it anew with `tailrace resync`"

// definer is a connection for DDL. It serves one call and is then closed, which releases its locks.
type definer struct {
	*conn
	target *target
	// copiedRows is set if the last statement of runDDL has copied its table.
	copiedRows bool
}

// define runs work on a connection that has the tables to itself, once no earlier DDL on them is running.
// The sources are the names of their checkpoints.
// If ctx ends, a statement under way is left to finish: its successor waits for it, and judges the outcome.
func (t *target) define(ctx context.Context, limit semaphore, names, sources []change.Name, work func(*definer) error) error {
	if err := limit.acquire(ctx); err != nil {
		return err
	}
	defer limit.release()
	c, err := t.pool.open(ctx, ddlRole)
	if err != nil {
		return err
	}
	defer t.pool.discard(c)
	d := &definer{conn: c, target: t}
	if err := d.exec(ctx, ddlSettings); err != nil {
		return err
	}
	for _, name := range slices.Compact(slices.SortedFunc(slices.Values(names), change.Name.Compare)) {
		if err := d.lockTable(ctx, name); err != nil {
			return err
		}
	}
	// From here on a successor finds this connection by its locks, and ends it or waits for it.
	if err := t.store.checkOwner(ctx, c); err != nil {
		return err
	}
	if err := t.store.checkTokens(ctx, c, t.store.tokensOf(sources)); err != nil {
		return err
	}
	return work(d)
}

func (d *definer) runDDL(ctx context.Context, statement []byte) error {
	rows, err := d.affectedByOne(ctx, string(statement))
	d.copiedRows = rows > 0
	return err
}

func (d *definer) tryLock(ctx context.Context, lock string, seconds int) (taken bool, err error) {
	_, err = d.scan(ctx, fmt.Sprintf("SELECT GET_LOCK('%s', %d) <=> 1", lock, seconds), &taken)
	return taken, err
}

func (d *definer) lockTable(ctx context.Context, name change.Name) error {
	lock := "tailrace:" + digest(d.target.pool.lockPrefix, name.Schema, name.Table)
	for seconds := 0; ; seconds = 1 {
		if taken, err := d.tryLock(ctx, lock, seconds); taken || err != nil {
			return err
		}
		// A process that has been superseded must not kill its successor.
		if err := d.target.store.checkOwner(ctx, d.conn); err != nil {
			return err
		}
		holder, err := d.holder(ctx, lock)
		if err == nil && holder != 0 && !d.target.pool.owns(holder) {
			err = d.killIfIdle(ctx, holder)
		}
		if err != nil {
			return err
		}
	}
}

// setIfDifferent spares the privilege that some variables need even to keep their value.
// A server that lacks the variable is left as it is.
func (d *definer) setIfDifferent(ctx context.Context, variable, value string) error {
	var same bool
	_, err := d.scan(ctx, "SELECT @@SESSION."+variable+" <=> "+value, &same)
	if same || mysqlconn.Number(err) == erUnknownVariable {
		return nil
	}
	if err == nil {
		err = d.exec(ctx, "SET SESSION "+variable+" = "+value)
	}
	if mysqlconn.Number(err) == erNeedsPrivilege {
		return fmt.Errorf("the statement needs %s = %s: %w; grant SESSION_VARIABLES_ADMIN, or make that the target's default", variable, value, err)
	}
	return err
}

func (d *definer) setExplicitTimestampDefaults(ctx context.Context, explicit bool) error {
	return d.setIfDifferent(ctx, "explicit_defaults_for_timestamp", strings.ToUpper(strconv.FormatBool(explicit)))
}

// takeDefinitionsAsGiven turns off what would add to a definition, or refuse one that the source accepted.
// Without the privilege for that it fails only a new table that lacks a primary key, and would silently get one.
func (d *definer) takeDefinitionsAsGiven(ctx context.Context, createsWithoutPrimaryKey bool) error {
	if d.target.server.Load().MariaDB {
		return nil
	}
	err := d.setIfDifferent(ctx, "sql_generate_invisible_primary_key", "0")
	if err != nil && (createsWithoutPrimaryKey || mysqlconn.Number(err) != erNeedsPrivilege) {
		return err
	}
	if err := d.setIfDifferent(ctx, "sql_require_primary_key", "0"); err != nil && mysqlconn.Number(err) != erNeedsPrivilege {
		return err
	}
	// Few statements need these, and those fail with the server's own explanation.
	for _, variable := range []string{"restrict_fk_on_non_standard_key", "innodb_strict_mode"} {
		if err := d.exec(ctx, "SET SESSION "+variable+" = 0"); err != nil && mysqlconn.Number(err) == 0 {
			return err
		}
	}
	return nil
}

var autoIncrementOption = regexp.MustCompile(`(?m)^(\) .*?ENGINE=\w+) AUTO_INCREMENT=(\d+)`)

// showCreate returns the table's definition less its AUTO_INCREMENT counter, or nothing if there is no table.
func (d *definer) showCreate(ctx context.Context, name change.Name) (string, error) {
	var kind, shown, create string
	found, err := d.scan(ctx, "SELECT TABLE_TYPE FROM information_schema.TABLES WHERE "+catalogCondition("TABLE_SCHEMA", "TABLE_NAME", name), &kind)
	if !found {
		return "", err
	}
	if kind == "VIEW" {
		return "", fmt.Errorf("%s is a view in the target and a table at the source; drop or rename the view", name)
	}
	_, err = d.scan(ctx, "SHOW CREATE TABLE "+sqltext.QuoteName(name), &shown, &create)
	return autoIncrementOption.ReplaceAllString(create, "$1"), err
}

func catalogCondition(schemaColumn, tableColumn string, name change.Name) string {
	return schemaColumn + " = " + textLiteral(name.Schema) + " AND " + tableColumn + " = " + textLiteral(name.Table)
}

// anyRow takes a table, and perhaps a WHERE clause.
func (d *definer) anyRow(ctx context.Context, rows string) (bool, error) {
	var one int
	return d.scan(ctx, "SELECT 1 FROM "+rows+" LIMIT 1", &one)
}

func (d *definer) refuseTriggers(ctx context.Context, name change.Name) error {
	var trigger string
	found, err := d.scan(ctx, "SELECT TRIGGER_NAME FROM information_schema.TRIGGERS WHERE "+
		catalogCondition("EVENT_OBJECT_SCHEMA", "EVENT_OBJECT_TABLE", name), &trigger)
	if found {
		return triggerError(name, trigger)
	}
	return err
}

func (d *definer) dropTable(ctx context.Context, name change.Name) error {
	if err := d.exec(ctx, "DROP TABLE IF EXISTS "+sqltext.QuoteName(name)); err != nil {
		return fmt.Errorf("drop %s: %w", name, err)
	}
	if err := d.forgetMerged(ctx, name); err != nil {
		return err
	}
	return d.forgetDeferred(ctx, name)
}

// withRemedy adds one to the errors that come from a target that is less able than the source.
func withRemedy(err error) error {
	switch mysqlconn.Number(err) {
	case erUnknownCollation:
		return fmt.Errorf("%w; under the sink's collations, map it to one that the target has", err)
	case erUnknownCharset:
		return fmt.Errorf("%w; use a target that has the source's character sets", err)
	case erNeedsPrimaryKey:
		return fmt.Errorf("%w; turn sql_require_primary_key off in the target, or grant SESSION_VARIABLES_ADMIN", err)
	case erSyntax, erUnknownDataType:
		return fmt.Errorf("%w; the target lacks a type or a feature that this takes: give it a table that holds the same values "+
			"and copy that anew with `tailrace resync`, or leave the table out", err)
	case erRowTooLarge:
		return fmt.Errorf("%w; turn innodb_strict_mode off in the target, or grant SESSION_VARIABLES_ADMIN", err)
	case erUnsafeFunction:
		return fmt.Errorf("%w; %s", err, recopyRemedy)
	case erDuplicateForeignKey, erDuplicateCheck:
		return fmt.Errorf("%w; a constraint's name must be unique in its database, so route the table to another database, "+
			"or create it there yourself", err)
	case erUnknownEngine:
		return fmt.Errorf("%w; enable that storage engine in the target", err)
	case erUnknownTimeZone:
		return fmt.Errorf("%w; load the target's time zone tables, with mysql_tzinfo_to_sql", err)
	}
	return err
}
