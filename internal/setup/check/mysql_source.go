package check

import (
	"context"
	"errors"
	"slices"
	"strings"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/memquota"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlconn"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlobjects"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlwire"
	"github.com/tailrace-cdc/tailrace/internal/source"
	mysqlsource "github.com/tailrace-cdc/tailrace/internal/source/mysql"
	"github.com/tailrace-cdc/tailrace/internal/verify"
)

const (
	driverQuota   = 16 << 20
	describeLanes = 4
)

// mysqlSource reads definitions through the pipeline's own driver, so it sees and refuses what that does.
// MariaDB's information_schema would hide keys from a user who may only read.
type mysqlSource struct {
	*mysqlServer
	uri     config.URI
	options Options
	driver  source.Driver

	// survey sets these.
	readable  bool // the binlog can be asked for
	logStatus mysqlconn.Record
	refused   map[change.Name]error // why a table has no definition
}

func (m *mysqlSource) connect(ctx context.Context, s *Section) bool {
	if m.mysqlServer = openMySQL(ctx, s, "source", m.uri, m.options); m.mysqlServer == nil {
		return false
	}
	var err error
	m.driver, err = mysqlsource.New(m.uri, memquota.New(driverQuota), zap.NewNop())
	return !s.failed(ctx, "open the source", err)
}

func (m *mysqlSource) close() {
	if m.driver != nil {
		_ = m.driver.Close() // nothing was written
	}
	m.mysqlServer.close()
}

func (m *mysqlSource) survey(ctx context.Context, s *Section, feeds []*config.Changefeed) *inventory {
	m.checkBinlog(ctx, s)
	held, err := m.list(ctx)
	if s.failed(ctx, "list the tables", err) {
		return nil
	}
	databases := slices.DeleteFunc(slices.Clone(held.databases), func(name string) bool {
		return !slices.ContainsFunc(feeds, func(c *config.Changefeed) bool { return c.Tables.MayMatchSchema(name) })
	})
	tables := held.takenBy(feeds)
	if !m.options.Brief {
		s.failed(ctx, "read the tables' sizes", m.readSizes(ctx, databases, tables))
		held.objects = m.listObjects(ctx, s, databases)
	}
	// The driver's own refusals, such as of a version, would otherwise be told for every table.
	if _, err = m.driver.Describe(ctx, change.Name{Schema: "information_schema"}); mysqlwire.Number(err) == errDatabaseDenied || errors.Is(err, source.ErrBusy) {
		err = nil
	}
	switch {
	case s.failed(ctx, "use the server as a source", err):
	case m.options.skipsDefinitions(s, tables):
	default:
		m.describeAll(ctx, tables)
		s.failed(ctx, "read the definitions", ctx.Err())
	}
	return held
}

func (m *mysqlSource) list(ctx context.Context) (*inventory, error) {
	rows, err := mysqlconn.Records(ctx, m.db, `SELECT SCHEMA_NAME db, '' name, '' type FROM information_schema.SCHEMATA UNION ALL
		SELECT TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE FROM information_schema.TABLES
		WHERE TABLE_SCHEMA NOT IN ('information_schema', 'performance_schema', 'mysql', 'sys')`)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(rows, func(a, b mysqlconn.Record) int { return nameIn(a).Compare(nameIn(b)) })
	held := &inventory{logsCascades: !m.MariaDB && m.Version >= 90600 && !m.on("innodb_native_foreign_keys")}
	for _, row := range rows {
		switch name := nameIn(row); {
		case name.IsDatabase():
			held.databases = append(held.databases, name.Schema)
		case row["type"] == "VIEW":
			held.objects = append(held.objects, Object{Kind: kindView, Name: name})
		default:
			held.tables = append(held.tables, &Table{Name: name})
		}
	}
	return held, nil
}

func (m *mysqlSource) readSizes(ctx context.Context, databases []string, tables []*Table) error {
	rows, err := m.inDatabases(ctx, `SELECT TABLE_SCHEMA db, TABLE_NAME name, TABLE_ROWS count, DATA_LENGTH + INDEX_LENGTH bytes
		FROM information_schema.TABLES WHERE TABLE_SCHEMA = %s AND TABLE_TYPE <> 'VIEW'`, databases)
	for _, row := range rows {
		if t := find(tables, nameIn(row)); t != nil {
			t.Rows, t.Bytes = number(row["count"]), number(row["bytes"])
		}
	}
	return err
}

func (m *mysqlSource) listObjects(ctx context.Context, s *Section, databases []string) (objects []Object) {
	found, err := mysqlobjects.List(ctx, m.db, databases)
	s.failed(ctx, "list the views, triggers, routines and events", err)
	for _, o := range found {
		objects = append(objects, Object{Kind: strings.ToLower(o.Kind), Name: o.Name, On: o.On})
	}
	if kinds, statements := mysqlobjects.Hidden(m.grants, m.MariaDB, databases); len(kinds) > 0 {
		s.add(Note, list(kinds)+" are never carried, and the server hides them from this user", "to have them listed, "+m.runThere(), statements...)
	}
	return objects
}

func (m *mysqlSource) describeAll(ctx context.Context, tables []*Table) {
	refusals := make([]error, len(tables))
	var lanes errgroup.Group
	lanes.SetLimit(describeLanes)
	for i, t := range tables {
		if ctx.Err() == nil && m.grants.Has("SELECT", t.Name) {
			lanes.Go(func() error {
				t.Definition, refusals[i] = m.driver.Describe(ctx, t.Name)
				return nil
			})
		}
	}
	_ = lanes.Wait() // they return nil
	m.refused = map[change.Name]error{}
	for i, err := range refusals {
		if err != nil && !errors.Is(err, source.ErrNoTable) && ctx.Err() == nil {
			m.refused[tables[i].Name] = err
		}
	}
}

func (m *mysqlSource) describe(ctx context.Context, name change.Name) *change.Table {
	table, _ := m.driver.Describe(ctx, name) // reported once the table is in the changefeed
	return table
}

func (m *mysqlSource) sample(ctx context.Context, table *change.Table, emit func(change.Image) bool) error {
	reader, able := m.driver.(verify.Reader)
	if !able {
		return errors.ErrUnsupported
	}
	return firstRows(ctx, reader, m.driver.Chunkable(table), table, emit)
}
