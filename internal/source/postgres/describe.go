package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/pgtypes"
	"github.com/tailrace-cdc/tailrace/internal/source"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgcatalog"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgconnect"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgpublish"
)

// Describe publishes the table, unless that would harm the application. All that is committed to it after the call
// is then in the log.
func (d *driver) Describe(ctx context.Context, name change.Name) (table *change.Table, err error) {
	if name.IsDatabase() {
		return d.describeSchema(ctx, name.Schema)
	}
	var published publishedTable
	err = d.withPublication(ctx, func(conn *pgx.Conn, publication *pgpublish.Publication) error {
		published, err = d.publish(ctx, conn, publication, name)
		return err
	})
	if err != nil {
		return nil, err
	}
	err = d.surveying(ctx, func(conn *pgx.Conn, publication *pgpublish.Publication) error {
		n, err := d.announce(ctx, conn, publication, name, true)
		if err != nil {
			return err
		}
		if (publishedTable{n.OID, n.Membership}) != published || n.Unfit != "" {
			return source.ErrChanged
		}
		if table, err = pgtypes.Define(n.Relation); err == nil {
			table = n.Facts.storage(n.Membership).attachTo(table)
		}
		return err
	})
	return table, err
}

func (d *driver) describeSchema(ctx context.Context, schema string) (*change.Table, error) {
	var exists bool
	err := d.with(ctx, d.control, func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1::text)", schema).Scan(&exists)
	})
	if err == nil && !exists {
		err = source.ErrNoTable
	}
	if err != nil {
		return nil, err
	}
	return pgtypes.Database(schema), nil
}

func (d *driver) publish(ctx context.Context, conn *pgx.Conn, publication *pgpublish.Publication, name change.Name) (published publishedTable, err error) {
	err = conn.QueryRow(ctx, `SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE n.nspname = $1::text AND c.relname = $2::text AND c.relkind IN ('r', 'p') AND NOT c.relispartition`, name.Schema, name.Table).Scan(&published.oid)
	if errors.Is(err, pgx.ErrNoRows) {
		return published, source.ErrNoTable
	}
	if err != nil {
		return published, err
	}
	standing, err := publication.Inspect(ctx, conn, published.oid)
	if err == nil {
		err = standing.Refusal()
	}
	if err == nil && standing.Membership == 0 {
		if err = publication.Add(ctx, conn, name, published.oid); err == nil || pgconnect.Code(err) == pgconnect.DuplicateObject {
			standing, err = publication.Inspect(ctx, conn, published.oid)
		} else {
			err = fmt.Errorf("add it to the publication %s: %w", publication.Name, orNoTable(err))
		}
	}
	if err != nil {
		return published, err
	}
	if published.membership = standing.Membership; d.writers.ended(published) {
		return published, nil
	}
	if err := d.awaitWriters(ctx, conn, name, published); err != nil {
		return published, err
	}
	if err := publication.Refresh(ctx, conn); err != nil {
		d.writers.forget(published)
		return published, err
	}
	return published, nil
}

// orNoTable adds source.ErrNoTable to the server's word for a missing table.
func orNoTable(err error) error {
	if code := pgconnect.Code(err); code == pgconnect.UnknownTable || code == pgconnect.UnknownSchema {
		return fmt.Errorf("%w: %w", source.ErrNoTable, err)
	}
	return err
}

// lockTable keeps DDL away until the transaction ends. Like any read, it holds up no change of rows.
func lockTable(ctx context.Context, conn *pgx.Conn, name change.Name, wait bool) error {
	statement := "LOCK TABLE " + pgcatalog.QuoteName(name) + " IN ACCESS SHARE MODE"
	if !wait {
		statement += " NOWAIT"
	}
	switch _, err := conn.Exec(ctx, statement); pgconnect.Code(err) {
	case pgconnect.LockNotAvailable:
		return fmt.Errorf("%w: DDL holds or awaits a lock on %s", source.ErrBusy, name)
	case pgconnect.NoPrivilege:
		return fmt.Errorf("%w; run GRANT SELECT ON %s TO %s", err, pgcatalog.QuoteName(name), pgcatalog.Quote(conn.Config().User))
	default:
		return orNoTable(err)
	}
}

// announce writes a table's definition into the WAL. The caller has the surveyor's turn.
func (d *driver) announce(ctx context.Context, conn *pgx.Conn, publication *pgpublish.Publication, name change.Name, asked bool) (*notice, error) {
	n := &notice{Name: name}
	var versions map[uint32]string
	var standing *pgpublish.Standing
	err := pgx.BeginFunc(ctx, conn, func(pgx.Tx) (err error) {
		if err := lockTable(ctx, conn, name, false); err != nil {
			return err
		}
		if err := conn.QueryRow(ctx, "SELECT $1::text::regclass::oid", pgcatalog.QuoteName(name)).Scan(&n.OID); err != nil {
			return err
		}
		// The version comes first: some DDL passes the lock, and is then announced by the next survey.
		if versions, err = readVersions(ctx, conn, publication, []uint32{n.OID}); err != nil {
			return err
		}
		if last := d.surveyor.tables[n.OID]; asked {
			n.Repeated = last == nil || last.version == "" || last.version == versions[n.OID]
		}
		if standing, err = publication.Inspect(ctx, conn, n.OID); err != nil {
			return err
		}
		if err := n.read(ctx, conn, publication, standing); err != nil {
			return err
		}
		return d.writeBulletin(ctx, conn, &bulletin{Tables: []notice{*n}})
	})
	if err != nil {
		return nil, err
	}
	table := d.surveyor.tables[n.OID]
	if table == nil || table.name != name { // the census has yet to say so
		return n, nil
	}
	table.membership = n.Membership
	if harm := standing.Harm(); harm != nil && publication.Ours && n.Membership != 0 {
		if err := d.withdraw(ctx, conn, publication, n.OID, table, harm.Error()); err != nil {
			if !table.stuck && ctx.Err() == nil {
				d.log.Error("UPDATE and DELETE on the table fail, and it cannot be taken out of the publication yet; "+
					"end what holds its lock, such as an index build or VACUUM", zap.Stringer("table", name), zap.NamedError("cause", harm), zap.Error(err))
			}
			table.stuck = true
			return nil, err
		}
	}
	table.version, table.stuck = versions[n.OID], false
	return n, nil
}

func (n *notice) read(ctx context.Context, conn *pgx.Conn, publication *pgpublish.Publication, standing *pgpublish.Standing) (err error) {
	n.Membership = standing.Membership
	if unfit := standing.Unfit(); unfit != nil {
		n.Unfit = unfit.Error()
		return nil
	}
	if n.Relation, err = pgcatalog.ReadOID(ctx, conn, n.OID); err != nil {
		return err
	}
	if n.Facts, err = readFacts(ctx, conn, n.OID, true); err != nil {
		return err
	}
	n.Facts.Terms, n.Facts.Unlisted = standing.Terms, standing.Unlisted
	publication.Adjust(n.Relation)
	for i := range n.Relation.Attributes {
		attribute := &n.Relation.Attributes[i]
		if column := n.Facts.column(attribute.Origin.Number); column != nil {
			attribute.Missing, column.Missing, column.Default = column.Missing, nil, ""
		}
	}
	return nil
}
