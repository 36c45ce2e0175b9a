package pgpublish

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/pgcatalog"
	"github.com/tailrace-cdc/tailrace/source"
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
	row_security_active(c.oid), current_user::text,
	EXISTS (SELECT FROM pg_publication_rel WHERE prpubid = p.oid AND prrelid = c.oid AND (prqual IS NOT NULL OR prattrs IS NOT NULL)),
	(SELECT json_agg(json_build_object(
		'Name', l.oid::regclass::text, 'Identity', ` + identityOf + `,
		'Logged', l.relpersistence = 'p' AND l.relkind <> 'f',
		'Generated', (SELECT string_agg(DISTINCT attgenerated::text, '') FROM pg_attribute
			WHERE attrelid = l.oid AND NOT attisdropped AND attgenerated <> '')) ORDER BY l.oid <> c.oid, l.oid)
	FROM pg_class l WHERE l.oid IN ` + Tree + ` AND (l.oid = c.oid OR l.relkind <> 'p'))
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace LEFT JOIN pg_publication p ON p.pubname = $1::text
WHERE c.oid = $2::oid`

// Standing is how a table stands with a publication.
type Standing struct {
	Membership uint32 // see [Membership]

	publication                                *Publication
	name                                       change.Name
	user                                       string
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
	err := conn.QueryRow(ctx, standingQuery, p.Name, oid).Scan(&s.name.Schema, &s.name.Table, &s.Membership, &s.partitioned, &s.isPartition,
		&s.owned, &s.readable, &s.hidesRows, &s.user, &s.partlyFiltered, &s.parts)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, source.ErrNoTable
	}
	return s, err
}

// Refusal returns why the table cannot be published and copied, with the remedy, or nil.
func (s *Standing) Refusal() error {
	p, table, user := s.publication, pgcatalog.QuoteName(s.name), pgcatalog.Quote(s.user)
	switch err := s.Unfit(); {
	case err != nil:
		return err
	case !s.readable:
		return fmt.Errorf("%s may not read %s; run GRANT USAGE ON SCHEMA %s TO %s; GRANT SELECT ON %s TO %[4]s",
			s.user, s.name, pgcatalog.Quote(s.name.Schema), user, table)
	case s.hidesRows:
		return fmt.Errorf("row-level security would hide rows of %s from a copy; run ALTER ROLE %s BYPASSRLS", s.name, user)
	case s.Membership != 0:
		return nil
	case !p.Ours:
		return fmt.Errorf("the publication %s lacks %s, and Tailrace changes only one that it made; run %s", p.Name, s.name, p.alter("ADD TABLE "+table))
	case !s.owned:
		return fmt.Errorf("only its owner can publish %s; grant the owner's role to %s, or have the owner make a publication, "+
			"and name that in the source's key publication", s.name, s.user)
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
		return fmt.Errorf("the publication %s leaves out some kinds of change; run %s", p.Name, p.alter("SET ("+allActions+")"))
	case s.partitioned && !p.viaRoot:
		return fmt.Errorf("%s is partitioned, and the publication %s names its partitions instead; run %s",
			s.name, p.Name, p.alter("SET (publish_via_partition_root = true)"))
	case s.partlyFiltered:
		return fmt.Errorf("the publication %s has only some rows or columns of %s; publish the whole table, and filter it with the changefeed's rules", p.Name, s.name)
	}
	for _, part := range s.parts {
		if !part.Logged {
			return fmt.Errorf("%s is unlogged or foreign, so the WAL lacks its changes; run ALTER TABLE %[1]s SET LOGGED, or leave %s out", part.Name, s.name)
		}
		if root := s.parts[0]; part.Identity != root.Identity && part.Identity != "*" {
			return fmt.Errorf("the partition %s has another replica identity than %s; run ALTER TABLE %[1]s REPLICA IDENTITY FULL", part.Name, s.name)
		}
	}
	return nil
}

// Harm returns why the application's UPDATE and DELETE fail while the table is published, with the remedy, or nil.
func (s *Standing) Harm() error {
	p := s.publication
	for _, part := range s.parts {
		if part.Identity == "" {
			return fmt.Errorf("%s has no replica identity, so publishing it would make UPDATE and DELETE on it fail; give it a primary key "+
				"that is not deferrable and REPLICA IDENTITY DEFAULT, or run ALTER TABLE %[1]s REPLICA IDENTITY FULL", part.Name)
		}
		if p.version >= generatedSince && part.Identity == "*" && part.Generated != "" && (part.Generated != "s" || !p.Generated) {
			return fmt.Errorf("%s has REPLICA IDENTITY FULL and a generated column that is not published, so publishing it would make UPDATE and DELETE "+
				"on it fail; give it a primary key and REPLICA IDENTITY DEFAULT", part.Name)
		}
	}
	return nil
}
