package mysql

import (
	"cmp"
	"context"
	"regexp"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlddl"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// These are bits of sql_mode.
const (
	refusesZeroDates   = 1<<23 | 1<<24 // NO_ZERO_IN_DATE and NO_ZERO_DATE
	allowsInvalidDates = 1 << 25
)

// alterShard follows a statement on a shard. It adds the columns that no other shard has added, and runs nothing
// else: whoever approved the statement has seen to the merged table. It can be repeated, so it records no intent.
func (a *application) alterShard(ctx context.Context, effect change.Effect) error {
	shard, additions := effect.Table, mysqlddl.Additions(a.DDL)
	var found []mysqlddl.Addition // already there
	err := a.inMergedTable(ctx, shard.Name, func() error {
		existing, err := a.describe(ctx, shard.Name)
		if err != nil {
			return err
		}
		var missing []mysqlddl.Addition
		for _, addition := range additions {
			at := shard.ColumnIndex(addition.Name)
			switch {
			case at < 0:
			case existing.ColumnIndex(addition.Name) >= 0:
				found = append(found, addition)
			default:
				addition.Declaration += defaultClause(&shard.Columns[at], addition.Computed || shard.Columns[at].Default != nil)
				missing = append(missing, addition)
			}
		}
		if len(missing) > 0 {
			if err := a.addColumns(ctx, effect, missing); err != nil {
				return err
			}
		}
		return a.refuseMismatch(ctx, shard)
	})
	if err != nil || a.startsOver(shard) {
		return err
	}
	right := a.keepsValues(effect)
	if additions != nil {
		right, err = a.haveDefaults(ctx, shard, found)
	}
	if err == nil && !right {
		return sink.ErrCopyAgain
	}
	return err
}

func (a *application) addColumns(ctx context.Context, effect change.Effect, additions []mysqlddl.Addition) (err error) {
	adding := *a
	if adding.DDL, err = mysqlddl.Adding(a.DDL, effect.Name, additions); err != nil {
		return err
	}
	// The other shards' rows get the column too, and may be copied for it.
	adding.DDL.Session.SQLMode = adding.DDL.Session.SQLMode&^refusesZeroDates | allowsInvalidDates
	translation, err := adding.translation(ctx)
	if err != nil {
		return err
	}
	run := func(algorithm string) error {
		err := adding.runAsLogged(ctx, []change.Effect{effect}, algorithm)
		return cmp.Or(withRemedy(err), a.exec(ctx, ddlSettings))
	}
	if err := a.alterKeepingRows(ctx, alteration{table: effect.Name, translation: translation, statement: adding.DDL.Statement, run: run}); err != nil {
		return err
	}
	return a.keepKeysWhole(ctx, effect.Table, translation, adding.DDL.Statement)
}

func (a *application) startsOver(shard *change.Table) bool {
	return slices.ContainsFunc(a.checkpoints, func(c sink.Checkpoint) bool {
		return c.Name == shard.SourceName() && c.Phase == sink.Copying && !c.Copy.Begun
	})
}

// keepsValues reports whether the statement has surely left the shard's rows as they were, but for dropped columns.
func (a *application) keepsValues(effect change.Effect) bool {
	before := a.Before[effect.Name]
	if before == nil || effect.MovesRows || !mysqlddl.KeepsColumns(a.DDL) {
		return false
	}
	return !slices.ContainsFunc(effect.Table.Columns, func(column change.Column) bool {
		at := before.ColumnIndex(column.Name)
		return at < 0 || !mysqlddl.Holds(&column, &before.Columns[at])
	})
}

// haveDefaults reports whether, in columns that were there before the shard added them, its rows surely hold what the
// source's got. Another shard may have given them another default, or the same at another time.
func (a *application) haveDefaults(ctx context.Context, shard *change.Table, additions []mysqlddl.Addition) (bool, error) {
	if len(additions) == 0 {
		return true, nil
	}
	right := "TRUE"
	for _, addition := range additions {
		if addition.Computed {
			right = "FALSE"
			break
		}
		right += " AND " + hasDefault(&shard.Columns[shard.ColumnIndex(addition.Name)])
	}
	wrong, err := a.anyRow(ctx, ownRows(shard)+" AND NOT ("+right+")")
	return !wrong, err
}

var plainNumber = regexp.MustCompile(`^-?\d+(\.\d+)?$`)

// hasDefault returns a condition that holds only where a column has its default. It may fail for an odd spelling of that.
func hasDefault(column *change.Column) string {
	name := sqltext.Quote(column.Name)
	text, known := zeroValue(column)
	switch d := column.Default; {
	case column.Generated:
		return "TRUE"
	case d == nil && column.Nullable:
		return name + " IS NULL"
	case d != nil: // an instant's text depends on the writer's time zone
		text, known = d.Text, !d.Now && !d.Hex && column.Type != change.Instant
	}
	zero, _ := zeroValue(column)
	switch numeric := zero == "0" && column.Type != change.Enum; {
	case !known, numeric && !plainNumber.MatchString(text):
		return "FALSE"
	case numeric:
		return name + " + 0 <=> " + text
	case column.Charset != "":
		name = "CONVERT(" + name + " USING utf8mb4)"
	}
	return "CAST(" + name + " AS BINARY) <=> " + bytesLiteral(text)
}
