package check

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlconn"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlwire"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

func (m *mysqlSource) checkFeed(ctx context.Context, f *feed) {
	m.checkReadGrants(f)
	m.checkLockGrants(f)
	m.checkLogFilters(f)
	m.checkRefused(f)
	m.checkKeys(f)
	m.checkKeyPrefixes(f)
	m.checkStart(ctx, f)
}

// checkReadGrants goes by the patterns too, since a table without any grant is not even listed.
func (m *mysqlSource) checkReadGrants(f *feed) {
	var wanted, partly []change.Name
	for _, p := range f.config.Tables.Parts() {
		name := change.Name{Schema: p.Schema, Table: p.Table}
		switch {
		case p.Excludes || p.Schema == "" || m.grants.Has("SELECT", name):
		case name.IsDatabase() && slices.ContainsFunc(f.Tables, func(t *Table) bool { return t.Name.Schema == p.Schema && m.grants.Has("SELECT", t.Name) }):
			partly = append(partly, name)
		default:
			wanted = append(wanted, name)
		}
	}
	for _, t := range f.Tables {
		if !m.grants.Has("SELECT", t.Name) && !slices.Contains(wanted, t.Name) && !slices.Contains(wanted, t.Name.Database()) {
			wanted = append(wanted, t.Name.Database())
		}
	}
	for _, database := range f.databases {
		if name := (change.Name{Schema: database}); !m.grants.Has("SELECT", name) &&
			slices.ContainsFunc(f.config.Tables.Parts(), func(p config.Pattern) bool { return !p.Excludes && p.Schema == "" && p.Table == "" }) {
			partly = append(partly, name)
		}
	}
	if wanted = distinct(wanted); len(wanted) > 0 {
		m.needsGrants(f.Section, Problem, "lacks SELECT on "+list(wanted), m.readStatements(wanted)...)
	}
	if partly = slices.DeleteFunc(distinct(partly), func(n change.Name) bool { return slices.Contains(wanted, n) }); len(partly) > 0 {
		m.needsGrants(f.Section, Warning, "may read only single tables of "+list(partly)+", so any others, and new ones, are left out without a word", m.readStatements(partly)...)
	}
}

// readStatements include LOCK TABLES, since whether that is needed cannot be seen before SELECT is granted.
func (m *mysqlSource) readStatements(names []change.Name) (statements []string) {
	for _, name := range names {
		if name.IsDatabase() {
			statements = append(statements, m.grants.Statement(name, "SELECT", "LOCK TABLES"))
		} else {
			statements = append(statements, m.grants.Statement(name, "SELECT"))
		}
	}
	return statements
}

func distinct(names []change.Name) []change.Name {
	return slices.Compact(slices.SortedFunc(slices.Values(names), change.Name.Compare))
}

func (m *mysqlSource) checkLockGrants(f *feed) {
	if f.config.Start != config.StartSnapshot {
		return
	}
	severity, need := Warning, "may need"
	var tables, databases []change.Name
	for _, t := range f.definitions() {
		certain := !m.driver.Chunkable(t)
		if !certain && !cascades(t) || m.grants.Has("LOCK TABLES", t.Name.Database()) {
			continue
		}
		if certain {
			severity, need = Problem, "needs"
		}
		tables, databases = append(tables, t.Name), append(databases, t.Name.Database())
	}
	var statements []string
	for _, database := range distinct(databases) {
		statements = append(statements, m.grants.Statement(database, "LOCK TABLES"))
	}
	if len(tables) > 0 {
		m.needsGrants(f.Section, severity, fmt.Sprintf("%s LOCK TABLES, to copy %s from one snapshot", need, list(tables)), statements...)
	}
}

func (m *mysqlSource) checkRefused(f *feed) {
	var busy, hidden []change.Name
	for _, t := range f.Tables {
		switch err := m.refused[t.Name]; {
		case err == nil, !mysqlconn.Logs(m.logStatus["Binlog_Do_DB"], m.logStatus["Binlog_Ignore_DB"], t.Name.Schema):
		case errors.Is(err, source.ErrBusy):
			busy = append(busy, t.Name)
		case mysqlwire.Number(err) == errDatabaseDenied:
			hidden = append(hidden, t.Name.Database())
		default:
			f.refuse(t.Name, err)
		}
	}
	if len(hidden) > 0 {
		// MySQL 8.0 overlooks a role's wildcards in SHOW CREATE DATABASE. Any privilege on the server helps, and this one reveals no row.
		m.needsGrants(f.Section, Problem, "needs LOCK TABLES on the server, which otherwise hides the definition of "+list(distinct(hidden)),
			m.grants.Statement(change.Name{}, "LOCK TABLES"))
	}
	if len(busy) > 0 {
		f.add(Warning, fmt.Sprintf("%s could not be checked: %v", list(busy), m.refused[busy[0]]), "try again later")
	}
}

func (m *mysqlSource) checkKeys(f *feed) {
	keyless := slices.DeleteFunc(f.definitions(), func(t *change.Table) bool { return len(t.Key) > 0 })
	costs := f.keylessCosts(keyless, "a copy takes a brief lock")
	if len(keyless) == 0 || costs == "" {
		return
	}
	var statements []string
	for _, t := range keyless {
		statements = append(statements, addKeyStatement(t))
	}
	f.add(Warning, fmt.Sprintf("%s %s no key, so %s", list(namesOf(keyless)), agree(keyless, "has", "have"), costs),
		m.runThere()+", at a time when it may rebuild "+agree(keyless, "the table", "the tables"), statements...)
}

// checkKeyPrefixes cannot see whether a table was altered instantly, which takes the PROCESS privilege.
func (m *mysqlSource) checkKeyPrefixes(f *feed) {
	prefixed := slices.DeleteFunc(f.definitions(), func(t *change.Table) bool { return !m.CutsKeys(t) })
	if len(prefixed) > 0 {
		f.add(Warning, fmt.Sprintf("%s %s a prefix of a text in the primary key; after an instant ADD or DROP COLUMN, MySQL gives a copy "+
			"only that prefix of a key whose case changes meanwhile", list(namesOf(prefixed)), agree(prefixed, "has", "have")),
			"if keys are respelt so, rebuild with ALTER TABLE … FORCE before the copy, and add or drop columns with ALGORITHM=COPY")
	}
}

// addKeyStatement adds a column that SELECT * and INSERT without a column list do not notice.
func addKeyStatement(t *change.Table) string {
	alter := "ALTER TABLE " + sqltext.QuoteName(t.Name)
	if at := slices.IndexFunc(t.Columns, func(c change.Column) bool { return c.AutoIncrement }); at >= 0 {
		return alter + " ADD PRIMARY KEY (" + sqltext.Quote(t.Columns[at].Name) + ");" // a table can have only one such column
	}
	column := "row_id"
	for t.ColumnIndex(column) >= 0 {
		column += "_"
	}
	return alter + " ADD " + column + " BIGINT UNSIGNED NOT NULL AUTO_INCREMENT INVISIBLE PRIMARY KEY;"
}
