// Package pgpublish judges and changes what a PostgreSQL publication holds.
//
// A publication is ours if its comment names our slot. Only then is it ever changed.
package pgpublish

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/pgtypes"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgcatalog"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgconnect"
)

const (
	allActions = "publish = 'insert, update, delete, truncate'"
	// generatedSince is the version from which stored generated columns can be published.
	generatedSince = 180000
)

// Publication is one as the catalog has it. Of one that is missing it says how Create would make it.
type Publication struct {
	Name         string
	Exists, Ours bool
	// Generated is set if the log has the values of stored generated columns.
	Generated bool

	version             int
	everything, viaRoot bool
}

func mark(slot string) string { return "Maintained by Tailrace for the slot " + slot }

// Find reads a publication.
func Find(ctx context.Context, conn *pgx.Conn, name, slot string) (*Publication, error) {
	p := &Publication{Name: name}
	err := conn.QueryRow(ctx, `
		SELECT p.oid IS NOT NULL, p.oid IS NULL OR obj_description(p.oid, 'pg_publication') IS NOT DISTINCT FROM $2,
			coalesce(to_jsonb(p) ->> 'pubgencols' = 's', false), current_setting('server_version_num')::int,
			coalesce(p.pubinsert AND p.pubupdate AND p.pubdelete AND p.pubtruncate, true), coalesce(p.pubviaroot, true)
		FROM (SELECT) one LEFT JOIN pg_publication p ON p.pubname = $1::text`, name, mark(slot),
	).Scan(&p.Exists, &p.Ours, &p.Generated, &p.version, &p.everything, &p.viaRoot)
	if err != nil {
		return nil, fmt.Errorf("read the publication %s: %w", name, err)
	}
	p.Generated = p.Generated || !p.Exists && p.version >= generatedSince
	return p, nil
}

// Create makes the publication, empty, unless it exists.
func Create(ctx context.Context, conn *pgx.Conn, name, slot string) error {
	p, err := Find(ctx, conn, name, slot)
	if err != nil || p.Exists {
		return err
	}
	options := allActions + ", publish_via_partition_root = true"
	if p.Generated {
		options += ", publish_generated_columns = stored"
	}
	// Without arguments, both statements are one transaction.
	_, err = conn.Exec(ctx, fmt.Sprintf("CREATE PUBLICATION %s WITH (%s); COMMENT ON PUBLICATION %[1]s IS '%[3]s'", pgcatalog.Quote(name), options, mark(slot)))
	if pgconnect.Code(err) == pgconnect.NoPrivilege {
		err = fmt.Errorf("%w; run GRANT CREATE ON DATABASE %s TO %s, or have the publication made for Tailrace",
			err, pgcatalog.Quote(conn.Config().Database), pgcatalog.Quote(conn.Config().User))
	}
	if err != nil {
		return fmt.Errorf("create the publication %s: %w", name, err)
	}
	return nil
}

// Add publishes a table, unless it has a refusal. The statement's lock keeps the replica identity as it is found.
func (p *Publication) Add(ctx context.Context, conn *pgx.Conn, name change.Name, oid uint32) error {
	return pgx.BeginFunc(ctx, conn, func(pgx.Tx) error {
		if _, err := conn.Exec(ctx, p.alter("ADD TABLE ONLY "+pgcatalog.QuoteName(name))); err != nil {
			return err
		}
		standing, err := p.Inspect(ctx, conn, oid)
		if err == nil && standing.Membership == 0 {
			err = errors.New("the table was renamed meanwhile")
		}
		if err != nil {
			return err
		}
		return standing.Refusal()
	})
}

// Adjust unmarks the generated columns whose values the log has, so that the table's definition gets them.
func (p *Publication) Adjust(relation *pgtypes.Relation) {
	for i := range relation.Attributes {
		attribute := &relation.Attributes[i]
		attribute.Generated = attribute.Generated && (attribute.Virtual || !p.Generated)
	}
}

// Remove takes a table out.
func (p *Publication) Remove(ctx context.Context, conn *pgx.Conn, name change.Name) error {
	_, err := conn.Exec(ctx, p.alter("DROP TABLE ONLY "+pgcatalog.QuoteName(name)))
	return err
}

// Refresh follows the end of the transactions that wrote to a table while it was added. Before the releases of
// May 2025, one of those could make a reader of the log take the table for unpublished until the publication changed.
func (p *Publication) Refresh(ctx context.Context, conn *pgx.Conn) error {
	mendedIn := map[int]int{15: 13, 16: 9, 17: 5}
	if !p.Ours || p.version%10000 >= mendedIn[p.version/10000] {
		return nil
	}
	_, err := conn.Exec(ctx, p.alter("SET ("+allActions+")"))
	return err
}

// Drop removes the publication.
func (p *Publication) Drop(ctx context.Context, conn *pgx.Conn) error {
	if _, err := conn.Exec(ctx, "DROP PUBLICATION IF EXISTS "+pgcatalog.Quote(p.Name)); err != nil {
		return fmt.Errorf("drop the publication %s: %w", p.Name, err)
	}
	return nil
}

func (p *Publication) alter(action string) string {
	return "ALTER PUBLICATION " + pgcatalog.Quote(p.Name) + " " + action
}
