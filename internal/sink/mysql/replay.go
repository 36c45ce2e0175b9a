package mysql

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlconn"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

// These may match inside a comment or a string, which costs time and changes no outcome.
var (
	usesDatabaseDefault = regexp.MustCompile(`(?i)(character\s+set|charset|collate)[\s=]+default`)
	renamesAColumn      = regexp.MustCompile(`(?i)\b(change|rename\s+column)\b`)
	renamesColumns      = regexp.MustCompile(`(?is)\b(change|rename\s+column)\b.*\b(change|rename\s+column)\b`)
	namesUTF8MB4        = regexp.MustCompile(`(?i)utf8mb4`)
)

// replay runs the statement itself, unless an earlier attempt did.
func (a *application) replay(ctx context.Context) error {
	var subjects []change.Effect
	for _, effect := range a.DDL.Effects {
		if !effect.Bystander && !effect.Name.IsDatabase() {
			subjects = append(subjects, effect)
		}
	}
	if len(subjects) == 1 && isShard(subjects[0].Table) {
		return a.alterShard(ctx, subjects[0])
	}
	if a.DDL.Kind == change.CreateTable && len(subjects) == 1 && slices.Contains(a.Kept, subjects[0].Name) {
		if kept, err := a.showCreate(ctx, subjects[0].Name); err != nil {
			return err
		} else if kept != "" {
			return a.refuseMismatch(ctx, subjects[0].Table)
		}
	}
	var err error
	if at := slices.IndexFunc(subjects, func(e change.Effect) bool { return e.From != (change.Name{}) }); at >= 0 && a.DDL.Kind == change.AlterTable {
		err = a.replayAlter(ctx, subjects, subjects[at])
	} else {
		err = a.replayOnce(ctx, subjects, asWritten)
	}
	if err != nil {
		return err
	}
	return a.confirm(ctx, subjects)
}

func (a *application) replayOnce(ctx context.Context, subjects []change.Effect, algorithm string) error {
	// Taking the database's lock gives back a collation that the earlier attempt may have borrowed.
	tidyUp := func() error { return a.inHomeDatabase(ctx, subjects, func() error { return nil }) }
	if a.stage == finished {
		return tidyUp()
	}
	if a.DDL.Kind == change.CreateTable && a.stage != replaying {
		for _, subject := range subjects {
			if a.DDL.Conditional && subject.From != (change.Name{}) {
				return nil
			}
			if err := a.makeWayForCreate(ctx, subject.Name); err != nil {
				return err
			}
		}
	}
	evidence, err := a.gatherEvidence(ctx, subjects)
	if err != nil {
		return err
	}
	if a.stage == replaying && evidence != a.evidence {
		return tidyUp()
	}
	// A statement that leaves no trace in the evidence, such as TRUNCATE, does no harm when it runs again.
	return a.inHomeDatabase(ctx, subjects, func() error {
		if err := a.record(ctx, replaying, evidence); err != nil {
			return err
		}
		err := a.runAsLogged(ctx, subjects, algorithm)
		if restored := a.exec(ctx, ddlSettings); restored != nil {
			return cmp.Or(err, restored)
		}
		switch {
		case err == nil:
			return a.record(ctx, finished, "")
		case !a.sent || tookNoEffect(err):
			// Whoever now alters the table to make way for the statement must not be taken for it.
			return cmp.Or(withRemedy(err), a.record(ctx, renamed, ""))
		}
		return err
	})
}

// tookNoEffect reports whether the server refused the statement, as opposed to being stopped in it.
func tookNoEffect(err error) bool {
	return !slices.Contains([]uint16{0, erServerShutdown, erInterrupted, erConnectionKilled, erSessionKilled}, mysqlconn.Number(err))
}

func (a *application) makeWayForCreate(ctx context.Context, name change.Name) error {
	existing, err := a.showCreate(ctx, name)
	if existing == "" {
		return err
	}
	if err := a.refuseTriggers(ctx, name); err != nil {
		return err
	}
	if occupied, err := a.anyRow(ctx, sqltext.QuoteName(name)); err != nil {
		return err
	} else if occupied {
		return fmt.Errorf("the source created %s, which the target already has, with rows; drop or rename it there", name)
	}
	return a.dropTable(ctx, name)
}

// inHomeDatabase runs work once the database exists that the statement's table ends up in, and has the logged
// default if the statement takes it. Other statements may run for hours, and so do not keep the database's lock.
func (a *application) inHomeDatabase(ctx context.Context, subjects []change.Effect, work func() error) error {
	at := slices.IndexFunc(subjects, func(effect change.Effect) bool { return effect.Exists })
	if at < 0 {
		return work()
	}
	home := subjects[at]
	if a.DDL.Kind == change.CreateTable || usesDatabaseDefault.Match(a.DDL.Statement) {
		return a.inDatabase(ctx, home.Name.Schema, func(db *database) error { return db.withCollation(ctx, a.DDL.DatabaseCollation, work) })
	}
	if home.From.Schema != home.Name.Schema {
		if err := a.inDatabase(ctx, home.Name.Schema, func(db *database) error { return db.create(ctx, a.DDL.DatabaseCollation) }); err != nil {
			return err
		}
	}
	return work()
}

// gatherEvidence returns a digest that the statement changes, if running it twice would do harm.
func (a *application) gatherEvidence(ctx context.Context, subjects []change.Effect) (string, error) {
	var parts []string
	for _, subject := range subjects {
		create, err := a.showCreate(ctx, subject.Name)
		if err != nil {
			return "", err
		}
		parts = append(parts, create)
		if create == "" || a.DDL.Kind != change.AlterTable {
			continue
		}
		// EXCHANGE PARTITION moves rows and nothing else. Its plain table is the smaller witness.
		exchanged := slices.Contains(a.DDL.Needs, subject.Name) && !partitioned.MatchString(create)
		if !exchanged && (subject.Table == nil || !renamesColumns.Match(a.DDL.Statement)) {
			continue
		}
		columns, err := a.column(ctx, "SELECT COLUMN_NAME FROM information_schema.COLUMNS WHERE "+
			catalogCondition("TABLE_SCHEMA", "TABLE_NAME", subject.Name)+" ORDER BY ORDINAL_POSITION")
		if err != nil {
			return "", err
		}
		// Columns that swap both names and places leave the definition as it was, too.
		if exchanged || slices.EqualFunc(columns, subject.Table.Columns, func(name string, c change.Column) bool { return name == c.Name }) {
			rows, err := a.digestRows(ctx, subject.Name, columns)
			if err != nil {
				return "", err
			}
			parts = append(parts, rows)
		}
	}
	return digest(parts...), nil
}

var partitioned = regexp.MustCompile(`(?m)^(/\*!\d+)? PARTITION BY `)

func (a *application) digestRows(ctx context.Context, name change.Name, columns []string) (sum string, err error) {
	values := make([]string, len(columns))
	for i, column := range columns {
		values[i] = "IFNULL(SHA2(CAST(" + sqltext.Quote(column) + " AS BINARY), 256), '-')"
	}
	_, err = a.scan(ctx, "SELECT CONCAT_WS(' ', COUNT(*), SUM(CAST(CONV(LEFT(SHA2(CONCAT("+strings.Join(values, ",")+
		"), 256), 15), 16, 10) AS UNSIGNED))) FROM "+sqltext.QuoteName(name), &sum)
	return sum, err
}

// confirm fails unless the statement has left each table with the source's definition. Only another kind of
// server, a mapping, or a database whose default cannot be borrowed, can make the same statement give another.
func (a *application) confirm(ctx context.Context, subjects []change.Effect) error {
	source := sourceOf(a.DDL.Session)
	if (source.Version == 0 || source.SameSeries(a.target.server.Load().Server)) && len(a.target.collations) == 0 && !a.target.ReachesSource() {
		return nil
	}
	for _, subject := range subjects {
		if subject.Exists && subject.Table != nil && a.DDL.Kind != change.TruncateTable {
			if err := a.refuseMismatch(ctx, subject.Table); err != nil {
				return err
			}
		}
	}
	return nil
}
