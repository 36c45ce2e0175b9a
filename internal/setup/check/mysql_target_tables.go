package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlconn"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlddl"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlobjects"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
	"github.com/tailrace-cdc/tailrace/internal/sink"
	mysqlsink "github.com/tailrace-cdc/tailrace/internal/sink/mysql"
)

// checkExisting looks at what the target already has under the names of the changefeed's tables.
func (m *mysqlTarget) checkExisting(ctx context.Context, f *feed) {
	definitions := f.delivered()
	if len(definitions) == 0 {
		return
	}
	rows, err := m.inDatabases(ctx, "SELECT TABLE_SCHEMA db, TABLE_NAME name, TABLE_TYPE type FROM information_schema.TABLES WHERE TABLE_SCHEMA = %s", f.sinkDatabases())
	if f.failed(ctx, "list the target's tables", err) {
		return
	}
	types := map[change.Name]string{}
	for _, row := range rows {
		types[m.stored(nameIn(row))] = row["type"]
	}
	begun, err := m.checkpointed(ctx, f)
	if f.failed(ctx, "read the checkpoints", err) {
		return
	}
	m.checkTriggers(ctx, f)

	m.inTheWay = map[*change.Table]string{}
	var absent, occupied []*change.Table
	for _, t := range definitions {
		switch kind := types[m.stored(t.Name)]; {
		case kind == "":
			absent = append(absent, t)
		case kind == "VIEW":
			f.add(Problem, t.Name.String()+" is a view in the target", m.runThere(), "DROP VIEW "+sqltext.QuoteName(t.Name)+";")
		case begun[t.SourceName()] == t.Name || !m.grants.Has("SELECT", t.Name):
			// It holds the changefeed's own rows, and may lag behind the source's DDL.
		case m.checkTable(ctx, f, t):
			occupied = append(occupied, t)
		}
	}
	m.absent = slices.Clone(absent)
	m.checkOccupied(f, occupied)
	m.checkKeyPolicy(f, absent)
}

// checkpointed returns, by their names at the source, where the changefeed has written tables.
func (m *mysqlTarget) checkpointed(ctx context.Context, f *feed) (map[change.Name]change.Name, error) {
	rows, err := m.ownRecords(ctx, "SELECT schema_name db, table_name name, progress FROM tailrace.checkpoints WHERE changefeed = ? AND progress IS NOT NULL", f.Name)
	names := map[change.Name]change.Name{}
	for _, row := range rows {
		progress, _ := sink.Decode[sink.Progress]([]byte(row["progress"])) // the sink refuses what cannot be read
		names[nameIn(row)] = cmp.Or(progress.Place.Name, nameIn(row))
	}
	return names, err
}

func (m *mysqlTarget) checkTriggers(ctx context.Context, f *feed) {
	triggers, err := mysqlobjects.Triggers(ctx, m.db, f.sinkDatabases())
	f.failed(ctx, "list the target's triggers", err)
	var tables []change.Name
	var statements []string
	for _, trigger := range triggers {
		on := m.stored(change.Name{Schema: trigger.Name.Schema, Table: trigger.On})
		if slices.ContainsFunc(f.Tables, func(t *Table) bool { return m.stored(f.routes().Name(t.Name)) == on }) {
			tables, statements = append(tables, on), append(statements, "DROP TRIGGER "+sqltext.QuoteName(trigger.Name)+";")
		}
	}
	if len(tables) > 0 {
		f.add(Problem, "the target has triggers on "+list(distinct(tables))+", whose effects would come on top of the source's", m.runThere(), statements...)
	}
}

// checkTable reports whether the target's table fits the source's, and holds rows.
func (m *mysqlTarget) checkTable(ctx context.Context, f *feed, t *change.Table) (occupied bool) {
	name := sqltext.QuoteName(t.Name)
	var reason string
	existing, err := m.describe(ctx, t.Name)
	if err == nil {
		reason, err = mysqlsink.Mismatch(f.config.Sink, m.variables["version"], t, existing)
	}
	if err == nil && reason == "" {
		m.inTheWay[t] = mysqlsink.OccupyingRows(t, existing)
		err = m.db.QueryRowContext(ctx, "SELECT EXISTS (SELECT 1 FROM "+m.inTheWay[t]+")").Scan(&occupied)
	}
	switch {
	case mysqlconn.Number(err) == errLockWaitTimeout:
		f.add(Warning, t.Name.String()+" could not be checked, as a lock holds it in the target", "try again later")
	case f.failed(ctx, "look at "+t.Name.String()+" in the target", err):
	case reason != "" && t.Route.Shard != "":
		f.add(Problem, fmt.Sprintf("%s cannot take the rows of %s, as %s", t.Name, t.SourceName(), reason), "alter it in the target so that it can")
	case reason != "":
		f.add(Problem, fmt.Sprintf("%s exists in the target, but %s", t.Name, reason), "alter it to match the source's; or, if its rows may go, "+m.runThere(),
			"SET foreign_key_checks = 0; DROP TABLE "+name+";")
	}
	return occupied
}

func (m *mysqlTarget) describe(ctx context.Context, name change.Name) (*change.Table, error) {
	var shown string
	var create []byte
	if err := m.db.QueryRowContext(ctx, "SHOW CREATE TABLE "+sqltext.QuoteName(name)).Scan(&shown, &create); err != nil {
		return nil, err
	}
	existing, err := mysqlddl.ParseCreate(name, create, m.Version)
	if err == nil {
		existing.Create = create
	}
	return existing, err
}

func (m *mysqlTarget) checkOccupied(f *feed, occupied []*change.Table) {
	policy, copies := f.config.Sink.ExistingRows, f.config.Start == config.StartSnapshot
	if policy == config.ExistingRowsMerge {
		occupied = slices.DeleteFunc(occupied, func(t *change.Table) bool { return len(t.Key) > 0 })
	}
	if len(occupied) == 0 || !copies {
		return
	}
	cause := list(namesOf(occupied)) + " already " + agree(occupied, "holds", "hold") + " rows in the target"
	statements := []string{"SET foreign_key_checks = 0;"}
	for _, t := range occupied {
		if rows := m.inTheWay[t]; t.Route.Shard != "" {
			statements = append(statements, "DELETE FROM "+rows+";")
		} else {
			statements = append(statements, "TRUNCATE TABLE "+rows+";")
		}
	}
	switch policy {
	case config.ExistingRowsEmpty:
		f.add(Warning, cause+", which existing-rows: empty is going to delete", "")
	case config.ExistingRowsMerge:
		f.add(Problem, cause+", without a key to merge them by", "if they may go, "+m.runThere(), statements...)
	default:
		f.add(Problem, cause, "to keep them, set existing-rows: merge under the sink; if they may go, "+m.runThere(), statements...)
	}
}

// checkKeyPolicy finds tables that the target would refuse, or give a key of its own.
func (m *mysqlTarget) checkKeyPolicy(f *feed, absent []*change.Table) {
	absent = slices.DeleteFunc(absent, func(t *change.Table) bool {
		return slices.ContainsFunc(t.Indexes, func(index change.Index) bool { return index.Name == "PRIMARY" })
	})
	enough := []string{"SESSION_VARIABLES_ADMIN", "SYSTEM_VARIABLES_ADMIN", "SUPER"}
	if len(absent) == 0 || len(m.grants.Missing(change.Name{}, enough...)) < len(enough) {
		return
	}
	if m.on("sql_require_primary_key") || m.on("sql_generate_invisible_primary_key") {
		m.needsGrants(f.Section, Problem, "cannot create "+list(namesOf(absent))+" without a primary key, since the target requires or generates one",
			m.grants.Statement(change.Name{}, enough[0]))
	}
}
