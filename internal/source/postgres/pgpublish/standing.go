package pgpublish

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgcatalog"
)

// These are parts of queries in which c is a row of pg_class, and p one of pg_publication.
const (
	// Membership is the number of the catalog row through which p holds c, or 0. It is another each time
	// that the table is added.
	Membership = `coalesce(
		(SELECT oid FROM pg_publication_rel WHERE prpubid = p.oid AND prrelid = c.oid),
		(SELECT oid FROM pg_publication_namespace WHERE pnpubid = p.oid AND pnnspid = c.relnamespace),
		CASE WHEN p.puballtables THEN p.oid END, 0::oid)`
	// Tree selects c and all its partitions. Unlike pg_partition_tree, it takes no lock.
	Tree = `(WITH RECURSIVE tree (oid) AS (
			SELECT c.oid UNION ALL SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = tree.oid WHERE c.relkind = 'p')
		SELECT oid FROM tree)`
)

// identityOf gives the names of the columns that identify l's rows in the log: '*' for all, NULL for none.
const identityOf = `CASE WHEN l.relreplident = 'f' THEN '*' ELSE (
	SELECT string_agg(quote_ident(a.attname), ',' ORDER BY a.attname)
	FROM pg_index i JOIN pg_attribute a ON a.attrelid = l.oid AND a.attnum = ANY ((i.indkey::int2[])[0:i.indnkeyatts - 1])
	WHERE i.indrelid = l.oid AND i.indisvalid AND i.indimmediate
		AND CASE l.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident ELSE false END) END`

const standingQuery = `
SELECT n.nspname::text, c.relname::text, ` + Membership + `, c.relkind = 'p', c.relispartition,
	pg_has_role(c.relowner, 'USAGE'), has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE'),
	row_security_active(c.oid), current_user::text, c.relowner::regrole::text,
	EXISTS (SELECT FROM pg_publication_rel WHERE prpubid = p.oid AND prrelid = c.oid AND (prqual IS NOT NULL OR prattrs IS NOT NULL)),
	unlisted, concat_ws(',', CASE WHEN NOT $3 THEN p.xmin END, (SELECT xmin FROM pg_depend
		WHERE unlisted AND NOT p.puballtables AND classid = 'pg_class'::regclass AND objid = c.oid AND refclassid = 'pg_namespace'::regclass)),
	(SELECT json_agg(json_build_object(
		'Name', l.oid::regclass::text, 'Identity', ` + identityOf + `,
		'Logged', l.relpersistence = 'p' AND l.relkind <> 'f',
		'Generated', (SELECT string_agg(DISTINCT attgenerated::text, '') FROM pg_attribute
			WHERE attrelid = l.oid AND NOT attisdropped AND attgenerated <> '')) ORDER BY l.oid <> c.oid, l.oid)
	FROM pg_class l WHERE l.oid IN ` + Tree + ` AND (l.oid = c.oid OR l.relkind <> 'p'))
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace LEFT JOIN pg_publication p ON p.pubname = $1::text,
	LATERAL (SELECT NOT $3 AND NOT EXISTS (SELECT FROM pg_publication_rel WHERE prpubid = p.oid AND prrelid = c.oid)) listing (unlisted)
WHERE c.oid = $2::oid`

// Standing is how a table stands with a publication.
type Standing struct {
	Membership uint32 // see [Membership]
	// Unlisted is set if another's publication does not name the table itself, which can then be made unlogged.
	Unlisted bool
	// Terms changes when another's publication is altered, or the table leaves the schema by which that holds it.
	Terms string

	publication                                *Publication
	name                                       change.Name
	user, owner                                string
	partitioned, isPartition                   bool
	owned, readable, hidesRows, partlyFiltered bool
	parts                                      []part // the table, then the partitions that hold its rows
}

type part struct {
	Name, Identity, Generated string
	Logged                    bool
}

// Inspect returns a table's standing, or source.ErrNoTable.
func (p *Publication) Inspect(ctx context.Context, conn *pgx.Conn, oid uint32) (*Standing, error) {
	s := &Standing{publication: p}
	err := conn.QueryRow(ctx, standingQuery, p.Name, oid, p.Ours).Scan(&s.name.Schema, &s.name.Table, &s.Membership, &s.partitioned, &s.isPartition,
		&s.owned, &s.readable, &s.hidesRows, &s.user, &s.owner, &s.partlyFiltered, &s.Unlisted, &s.Terms, &s.parts)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, source.ErrNoTable
	}
	return s, err
}

// Refusal is a fault that a statement mends.
type Refusal struct {
	Cause, Statement string
	Otherwise        string // is empty, or names another way and ends with "or "
}

func (r *Refusal) Error() string { return r.Cause + "; " + r.Otherwise + "run " + r.Statement }

func refuse(otherwise, statement, cause string, args ...any) error {
	return &Refusal{fmt.Sprintf(cause, args...), statement, otherwise}
}

// Refusal returns why the table cannot be published and copied, with the remedy, or nil.
func (s *Standing) Refusal() error {
	p, table, user := s.publication, pgcatalog.QuoteName(s.name), pgcatalog.Quote(s.user)
	switch err := s.Unfit(); {
	case err != nil:
		return err
	case !s.readable:
		return refuse("", fmt.Sprintf("GRANT USAGE ON SCHEMA %s TO %s; GRANT SELECT ON %s TO %[2]s", pgcatalog.Quote(s.name.Schema), user, table),
			"%s may not read %s", s.user, s.name)
	case s.hidesRows:
		return refuse("", "ALTER ROLE "+user+" BYPASSRLS", "row-level security would hide rows of %s from a copy", s.name)
	case s.Membership != 0:
		return nil
	case !p.Ours:
		return refuse("", p.alter("ADD TABLE "+table), "the publication %s lacks %s, and Tailrace changes only one that it made", p.Name, s.name)
	case !s.owned:
		return refuse("have the owner make a publication, and name that in the source's key publication, or, giving the user all the owner's rights, even a superuser's, ", "GRANT "+s.owner+" TO "+user,
			"only its owner can publish %s", s.name)
	}
	return nil
}

// Unfit returns why the log could not carry the table's changes, with the remedy, or nil.
func (s *Standing) Unfit() error {
	p := s.publication
	switch err := s.Harm(); {
	case err != nil:
		return err
	case s.isPartition:
		return fmt.Errorf("%s is a partition, and is carried only as part of its root; name that in tables", s.name)
	case !p.everything:
		return refuse("", p.alter("SET ("+allActions+")"), "the publication %s leaves out some kinds of change", p.Name)
	case s.partitioned && !p.viaRoot:
		return refuse("", p.alter("SET (publish_via_partition_root = true)"), "%s is partitioned, and the publication %s names its partitions instead", s.name, p.Name)
	case s.partlyFiltered:
		return fmt.Errorf("the publication %s has only some rows or columns of %s; publish the whole table, and filter it with the changefeed's rules", p.Name, s.name)
	}
	for _, part := range s.parts {
		if !part.Logged {
			return refuse("leave "+s.name.String()+" out, or ", "ALTER TABLE "+part.Name+" SET LOGGED", "%s is unlogged or foreign, so the WAL lacks its changes", part.Name)
		}
		if root := s.parts[0]; part.Identity != root.Identity && part.Identity != "*" {
			return refuse("", "ALTER TABLE "+part.Name+" REPLICA IDENTITY FULL", "the partition %s has another replica identity than %s", part.Name, s.name)
		}
	}
	return nil
}

// Harm returns why the application's UPDATE and DELETE fail while the table is published, with the remedy, or nil.
func (s *Standing) Harm() error {
	p := s.publication
	for _, part := range s.parts {
		if part.Identity == "" {
			return refuse("give it a primary key that is not deferrable and REPLICA IDENTITY DEFAULT, or ", "ALTER TABLE "+part.Name+" REPLICA IDENTITY FULL",
				"%s has no replica identity, so publishing it would make UPDATE and DELETE on it fail", part.Name)
		}
		if p.version >= generatedSince && part.Identity == "*" && part.Generated != "" && (part.Generated != "s" || !p.Generated) {
			return fmt.Errorf("%s has REPLICA IDENTITY FULL and a generated column that is not published, so publishing it would make UPDATE and DELETE "+
				"on it fail; give it a primary key and REPLICA IDENTITY DEFAULT", part.Name)
		}
	}
	return nil
}
