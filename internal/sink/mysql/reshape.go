package mysql

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlconn"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlddl"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

// misfits are the errors of an ALTER TABLE that the table's rows do not allow: duplicates, NULLs, failed checks and
// values that cannot be converted.
var misfits = []uint16{1062, 1138, 1264, 1265, 1292, 1366, 1406, 1416, 1526, 3140, 3819, 4025}

// reshape alters a table that is about to be overwritten to the definition that other rules, or DDL that they held
// back, have given it. It goes by what the table has, so it can be repeated. A merged table is others' too.
func (d *definer) reshape(ctx context.Context, table *change.Table) error {
	if table.Outdated == nil || table.Create == nil || table.Route.Shard != "" {
		return nil
	}
	if err := d.buildDeferred(ctx, table.Name); err != nil {
		return err
	}
	statements, err := d.reshaping(ctx, table)
	if err != nil || len(statements) == 0 {
		return err
	}
	if err := d.refuseToLoseMerged(ctx, table.Name); err != nil {
		return err
	}
	if err := d.takeDefinitionsAsGiven(ctx, false); err != nil {
		return err
	}
	if err := d.setExplicitTimestampDefaults(ctx, true); err != nil {
		return err
	}
	if err := d.exec(ctx, "USE "+sqltext.Quote(table.Name.Schema)); err != nil {
		return err
	}
	for _, statement := range statements {
		err := d.alter(ctx, table, statement)
		if slices.Contains(misfits, mysqlconn.Number(err)) && !table.Route.KeepsRows {
			if err = d.empty(ctx, table.Name); err == nil {
				err = d.alter(ctx, table, statement)
			}
		}
		// The server's message may quote a value that the rules now hide.
		if number := mysqlconn.Number(err); slices.Contains(misfits, number) {
			err = fmt.Errorf("the rows that it keeps do not fit (error %d)", number)
		}
		if err != nil {
			return fmt.Errorf("give %s its new shape: %w; alter it yourself, or drop it", table.Name, err)
		}
	}
	return nil
}

func (d *definer) reshaping(ctx context.Context, table *change.Table) ([]string, error) {
	translated, err := d.target.withTranslatedCreate(table)
	if err != nil {
		return nil, err
	}
	existing, err := d.showCreate(ctx, table.Name)
	if err != nil {
		return nil, err
	}
	return alterations(table.Name, []byte(existing), translated.Create, table.Outdated)
}

// spelling is what equal clauses may differ in.
var spelling = regexp.MustCompile(` CHARACTER SET \w+| AUTO_INCREMENT=\d+`)

func alike(a, b string) bool {
	return spelling.ReplaceAllString(a, "") == spelling.ReplaceAllString(b, "")
}

// alterations returns the statements that turn one CREATE TABLE into another, but for the columns and indexes that
// never came from the source. Constraints go first, as one statement cannot drop and add the same name.
func alterations(name change.Name, existing, wanted []byte, ours *change.Outdated) (statements []string, err error) {
	have, err := mysqlddl.SplitCreate(existing)
	if err != nil {
		return nil, fmt.Errorf("read the definition of %s in the target: %w", name, err)
	}
	want, err := mysqlddl.SplitCreate(wanted)
	if err != nil {
		return nil, fmt.Errorf("read the definition of %s: %w", name, err)
	}
	var constraints, actions []string
	for _, c := range have.Clauses {
		next, stays := counterpart(want, c)
		same := stays && alike(c.Text(), next.Text())
		switch {
		case c.Kind == mysqlddl.ColumnClause && !stays && hasName(ours.Columns, c.Name):
			actions = append(actions, "DROP COLUMN "+sqltext.Quote(c.Name))
		case c.Kind == mysqlddl.IndexClause && !same && (stays || hasName(ours.Indexes, c.Name)):
			actions = append(actions, "DROP INDEX "+sqltext.Quote(c.Name))
		case c.Kind == mysqlddl.ForeignKeyClause && !same && (stays || hasName(ours.Columns, c.Columns[0])):
			constraints = append(constraints, "DROP FOREIGN KEY "+sqltext.Quote(c.Name))
		case c.Kind == mysqlddl.CheckClause && !same:
			constraints = append(constraints, "DROP CONSTRAINT "+sqltext.Quote(c.Name))
		}
	}
	actions = append(actions, additions(have, want)...)
	if !alike(have.Options(), want.Options()) {
		actions = append(actions, spelling.ReplaceAllString(want.Options(), ""))
	}
	partitions := mysqlddl.Clause{Kind: mysqlddl.PartitionClause}
	had, wasPartitioned := counterpart(have, partitions)
	var repartition []string
	if next, is := counterpart(want, partitions); is && !alike(had.Text(), next.Text()) {
		repartition = []string{next.Text()}
	} else if wasPartitioned && !is {
		statements = []string{"ALTER TABLE " + sqltext.QuoteName(name) + " REMOVE PARTITIONING"}
	}
	for _, some := range [][]string{constraints, actions, repartition} {
		if len(some) > 0 {
			statements = append(statements, "ALTER TABLE "+sqltext.QuoteName(name)+" "+strings.Join(some, ", "))
		}
	}
	return statements, nil
}

// additions returns the actions that add, change and move what the table is to have.
func additions(have, want *mysqlddl.Split) (actions []string) {
	shared := func(own, other *mysqlddl.Split) (names []string) {
		for _, c := range own.Clauses {
			if _, found := counterpart(other, c); found && c.Kind == mysqlddl.ColumnClause {
				names = append(names, strings.ToLower(c.Name))
			}
		}
		return names
	}
	// Columns that name no character set have their table's.
	redeclare := !slices.Equal(shared(have, want), shared(want, have)) || !alike(have.Options(), want.Options())
	previous := ""
	for _, c := range want.Clauses {
		old, exists := counterpart(have, c)
		switch same := exists && alike(old.Text(), c.Text()); {
		case c.Kind == mysqlddl.ColumnClause && !exists:
			actions = append(actions, "ADD COLUMN "+c.Placed(previous).Text())
		case c.Kind == mysqlddl.ColumnClause && (redeclare || !same):
			actions = append(actions, "MODIFY COLUMN "+c.Placed(previous).Text())
		case c.Kind != mysqlddl.PartitionClause && !same:
			actions = append(actions, "ADD "+c.Text())
		}
		if c.Kind == mysqlddl.ColumnClause {
			previous = c.Name
		}
	}
	return actions
}

func counterpart(in *mysqlddl.Split, c mysqlddl.Clause) (mysqlddl.Clause, bool) {
	if at := slices.IndexFunc(in.Clauses, func(own mysqlddl.Clause) bool { return own.Kind == c.Kind && strings.EqualFold(own.Name, c.Name) }); at >= 0 {
		return in.Clauses[at], true
	}
	return mysqlddl.Clause{}, false
}

func hasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(own string) bool { return strings.EqualFold(own, name) })
}
