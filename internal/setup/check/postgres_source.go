package check

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/pgtypes"
	"github.com/tailrace-cdc/tailrace/internal/source"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgcatalog"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgconnect"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgpublish"
	"github.com/tailrace-cdc/tailrace/internal/verify/pgread"
)

const runOnSource = "run on the source"

// postgresSource asks all its questions in survey, on one connection. It does without the pipeline's driver, which
// publishes what it describes.
type postgresSource struct {
	config  *config.Source
	options Options
	conn    *pgx.Conn

	// survey sets these.
	publication *pgpublish.Publication
	roots       map[change.Name]change.Name // of each partition
	tables      map[change.Name]*postgresTable
}

// postgresTable is what was found out about a table beyond its definition.
type postgresTable struct {
	relation *pgtypes.Relation // nil if it could not be read
	refusal  error
}

func (p *postgresSource) connect(ctx context.Context, s *Section) bool {
	login, cancel := context.WithTimeout(ctx, p.options.loginPatience())
	defer cancel()
	uri := p.config.URI
	var err error
	p.conn, err = pgconnect.Connect(login, uri)
	dial, _ := errors.AsType[*net.OpError](err)
	switch {
	case err == nil:
		version, _, _ := strings.Cut(p.conn.PgConn().ParameterStatus("server_version"), " ")
		s.Detail = fmt.Sprintf("PostgreSQL %s at %s, database %s, as %s", version, uri.Hosts[0], uri.Database, uri.User)
		return true
	case ctx.Err() != nil:
		s.Unfinished = true
	case login.Err() != nil:
		s.add(Problem, fmt.Sprintf("the source at %s did not answer within %s", uri.Hosts[0], p.options.loginPatience()), reachRemedy)
	case dial != nil && dial.Op == "dial":
		s.add(Problem, fmt.Sprintf("cannot reach the source: %v", dial), reachRemedy)
	default:
		s.add(Problem, fmt.Sprintf("cannot log in to the source: %v", err), "")
	}
	return false
}

func (p *postgresSource) close() { pgread.Disconnect(p.conn) }

// describe is asked only for the parents of cascades, and PostgreSQL logs what those change.
func (p *postgresSource) describe(context.Context, change.Name) *change.Table { return nil }

// sample has a connection of its own, since changefeeds are checked side by side.
func (p *postgresSource) sample(ctx context.Context, table *change.Table, emit func(change.Image) bool) error {
	reader := pgread.New(p.config)
	defer reader.Close()
	return firstRows(ctx, reader, reader.Chunkable(table), table, emit)
}

func (p *postgresSource) survey(ctx context.Context, s *Section, feeds []*config.Changefeed) *inventory {
	if !p.checkServer(ctx, s) {
		return nil
	}
	held, err := p.list(ctx)
	if s.failed(ctx, "list the tables", err) {
		return nil
	}
	tables := held.takenBy(feeds)
	if !p.options.Brief {
		s.failed(ctx, "read the tables' sizes", p.readSizes(ctx, tables))
		s.failed(ctx, "look at the publication's other tables", p.checkOtherPublished(ctx, s, tables))
		held.objects, err = p.listObjects(ctx)
		s.failed(ctx, "list the views, triggers and routines", err)
	}
	if p.options.skipsDefinitions(s, tables) {
		return held
	}
	p.tables = map[change.Name]*postgresTable{}
	for _, t := range tables {
		found := new(postgresTable)
		found.refusal = p.inspect(ctx, t, found)
		if p.conn.IsClosed() && s.failed(ctx, "read the definitions", found.refusal) || s.failed(ctx, "read the definitions", ctx.Err()) {
			break
		}
		if !errors.Is(found.refusal, source.ErrNoTable) {
			p.tables[t.Name] = found
		}
	}
	return held
}

func (p *postgresSource) inspect(ctx context.Context, t *Table, found *postgresTable) (err error) {
	if found.relation, err = pgcatalog.Read(ctx, p.conn, t.Name); err != nil {
		return err
	}
	if t.Definition, err = pgread.Define(found.relation, p.publication); err != nil {
		return err
	}
	standing, err := p.publication.Inspect(ctx, p.conn, found.relation.OID)
	if err != nil {
		return err
	}
	return standing.Refusal()
}

// checkOtherPublished finds the tables that no changefeed has, and that another's publication harms.
func (p *postgresSource) checkOtherPublished(ctx context.Context, s *Section, carried []*Table) error {
	if p.publication.Ours {
		return nil
	}
	var others []uint32
	var oid uint32
	var name change.Name
	err := p.each(ctx, `SELECT c.oid, schemaname::text, tablename::text FROM pg_publication_tables
		JOIN pg_namespace n ON n.nspname = schemaname JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = tablename WHERE pubname = $1::text`,
		[]any{p.publication.Name}, []any{&oid, &name.Schema, &name.Table}, func() {
			if find(carried, name) == nil {
				others = append(others, oid)
			}
		})
	if err != nil {
		return err
	}
	for _, oid := range others {
		standing, err := p.publication.Inspect(ctx, p.conn, oid)
		if errors.Is(err, source.ErrNoTable) {
			continue
		}
		if err != nil {
			return err
		}
		if harm := standing.Harm(); harm != nil {
			s.add(Warning, "the publication "+p.publication.Name+" has a table that no changefeed needs, and harms it", harm.Error())
		}
	}
	return nil
}

// each calls visit for every row of a query, which it has scanned into the given values.
func (p *postgresSource) each(ctx context.Context, query string, args, into []any, visit func()) error {
	rows, _ := p.conn.Query(ctx, query, args...) // rows has the error too
	_, err := pgx.ForEachRow(rows, into, func() error { visit(); return nil })
	return err
}

func (p *postgresSource) list(ctx context.Context) (*inventory, error) {
	held := &inventory{logsCascades: true}
	p.roots = map[change.Name]change.Name{}
	var name, root change.Name
	err := p.each(ctx, `SELECT n.nspname::text, '', '', '' FROM pg_namespace n WHERE `+pgread.OwnSchema+`
		UNION ALL SELECT n.nspname::text, c.relname::text, coalesce(rn.nspname::text, ''), coalesce(r.relname::text, '') FROM `+pgread.Classes+`
		LEFT JOIN pg_class r ON c.relispartition AND r.oid = pg_partition_root(c.oid) LEFT JOIN pg_namespace rn ON rn.oid = r.relnamespace
		WHERE c.relkind IN ('r', 'p') AND `+pgread.OwnSchema, nil, []any{&name.Schema, &name.Table, &root.Schema, &root.Table}, func() {
		switch {
		case name.IsDatabase():
			held.databases = append(held.databases, name.Schema)
		case root.Table != "":
			p.roots[name] = root
		default:
			held.tables = append(held.tables, &Table{Name: name})
		}
	})
	slices.Sort(held.databases)
	slices.SortFunc(held.tables, func(a, b *Table) int { return a.Name.Compare(b.Name) })
	return held, err
}

// readSizes goes by the statistics, since a file's true size needs a lock on its table.
func (p *postgresSource) readSizes(ctx context.Context, tables []*Table) error {
	var name change.Name
	var rows, bytes int64
	return p.each(ctx, `SELECT n.nspname::text, c.relname::text, `+pgread.Rows+`, current_setting('block_size')::int8 * (
			SELECT coalesce(sum(f.relpages), 0)::int8 FROM pg_class l JOIN pg_class f ON f.relkind <> 'p' AND f.oid = ANY (
				ARRAY[l.oid, l.reltoastrelid] || ARRAY(SELECT indexrelid FROM pg_index WHERE indrelid = l.oid))
			WHERE l.oid IN `+pgpublish.Tree+`)
		FROM `+pgread.Classes+` WHERE `+pgread.BaseTable, nil, []any{&name.Schema, &name.Table, &rows, &bytes}, func() {
		if t := find(tables, name); t != nil {
			t.Rows, t.Bytes = rows, bytes
		}
	})
}

func (p *postgresSource) listObjects(ctx context.Context) (objects []Object, err error) {
	found, err := pgcatalog.ListObjects(ctx, p.conn)
	for _, o := range found {
		objects = append(objects, Object{Kind: o.Kind, Name: o.Name, On: o.On})
	}
	return objects, err
}
