package postgres

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgpublish"
)

const (
	tendInterval = time.Second
	// tendRest is how many times as long as its search took the surveyor rests, which spares a large catalog.
	tendRest     = 10
	maxTendPause = 30 * time.Second
	// pruneRounds keeps a process whose changefeeds are just ending from taking their tables out.
	pruneRounds = 3
	// doubtfulVersion is that of no definition.
	doubtfulVersion = "?"
)

// surveyor remembers what the bulletins have said.
type surveyor struct {
	// turn is held from reading the catalog until the bulletin is written, so that none is older than the one before.
	turn    turns
	tables  map[uint32]*surveyed // nil before the first bulletin
	amnesia atomic.Bool          // the next must be complete
	effort  atomic.Int64         // how long the last search for changes took

	// suspects has the OIDs of the tables to announce although they look the same: a partition that has come and gone
	// leaves no trace in the catalog.
	suspects sync.Map
	// moved has those that a reader has met under another name, which they may have had only between two censuses.
	moved     sync.Map
	surprises atomic.Uint64
}

func (s *surveyor) surprise(tables *sync.Map, oid uint32) {
	tables.Store(oid, true)
	s.surprises.Add(1)
}

func (d *driver) Surprises() uint64 { return d.surveyor.surprises.Load() }

type surveyed struct {
	name       change.Name
	membership uint32
	version    string // of the definition that was last announced
	stuck      bool   // it has been reported that it cannot be taken out
	unwanted   int    // for how many rounds no changefeed has had it
}

const censusQuery = `
SELECT c.oid, n.nspname::text, c.relname::text, ` + pgpublish.Membership + `
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace LEFT JOIN pg_publication p ON p.pubname = $1::text
WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition AND c.relpersistence <> 't' AND n.nspname NOT IN ('pg_catalog', 'information_schema')
ORDER BY c.oid`

// typesVersion sums up the transactions that last wrote any enum's labels, or the attributes of any composite in use.
const typesVersion = `(SELECT sum(version::text::int8) FROM (
	SELECT xmin FROM pg_enum UNION ALL SELECT xmin FROM pg_attribute WHERE attrelid IN (
		SELECT t.typrelid FROM pg_depend d JOIN pg_type used ON used.oid = d.refobjid JOIN pg_type t ON t.oid = CASE used.typelem WHEN 0 THEN used.oid ELSE used.typelem END
		WHERE d.refclassid = 'pg_type'::regclass AND d.deptype = 'n')) written (version))`

// versionQuery sums up the transactions that last wrote the catalog's rows about each table. It locks none of them.
const versionQuery = `
SELECT c.oid, md5(concat_ws(';', c.relnamespace, (SELECT xmin FROM pg_publication WHERE pubname = $2::text AND $3),
	(SELECT string_agg(concat_ws(',', l.oid, l.xmin, l.relfilenode), ' ' ORDER BY l.oid) FROM pg_class l WHERE l.oid = ANY (tree.oids)),
	(SELECT concat_ws(',', count(*), sum(xmin::text::int8)) FROM pg_index WHERE indrelid = ANY (tree.oids)),
	(SELECT concat_ws(',', count(*), sum(xmin::text::int8)) FROM pg_attrdef WHERE adrelid = c.oid),
	(SELECT concat_ws(',', string_agg(xmin::text, ' ' ORDER BY attnum),
			CASE WHEN max(atttypid) >= 16384 THEN ` + typesVersion + ` END)
		FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0)))
FROM pg_class c, LATERAL (SELECT ARRAY` + pgpublish.Tree + ` oids OFFSET 0) tree
WHERE c.oid = ANY ($1::oid[])`

// surveying runs work with the surveyor's turn.
func (d *driver) surveying(ctx context.Context, work func(*pgx.Conn, *pgpublish.Publication) error) error {
	if err := d.surveyor.turn.take(ctx); err != nil {
		return err
	}
	defer d.surveyor.turn.leave()
	return d.withPublication(ctx, work)
}

func (d *driver) withPublication(ctx context.Context, work func(*pgx.Conn, *pgpublish.Publication) error) error {
	return d.with(ctx, d.catalog, func(conn *pgx.Conn) error {
		publication, err := pgpublish.Find(ctx, conn, d.replication.Publication, d.replication.Slot)
		if err != nil {
			return err
		}
		return work(conn, publication)
	})
}

// List leaves out the schemas, which a sink creates with their tables.
func (d *driver) List(ctx context.Context, match func(change.Name) bool) (names []change.Name, err error) {
	err = d.surveying(ctx, func(conn *pgx.Conn, _ *pgpublish.Publication) error {
		if err := d.takeCensus(ctx, conn); err != nil {
			return err
		}
		for _, table := range d.surveyor.tables {
			if match(table.name) {
				names = append(names, table.name)
			}
		}
		return nil
	})
	slices.SortFunc(names, change.Name.Compare)
	return names, err
}

// takeCensus announces which tables have come, gone, been renamed or left the publication.
func (d *driver) takeCensus(ctx context.Context, conn *pgx.Conn) error {
	s := &d.surveyor
	// With a slot that is as new as this process, no changefeed has missed a table, and listing them costs less.
	unheardOf := s.tables != nil || !d.slot.created.Load()
	if s.amnesia.Swap(false) {
		s.tables, unheardOf = nil, true
		d.slot.created.Store(false)
	}
	b, next := &bulletin{Complete: s.tables == nil}, map[uint32]*surveyed{}
	var n notice
	var movers []uint32
	rows, _ := conn.Query(ctx, censusQuery, d.replication.Publication) // the rows have the error
	_, err := pgx.ForEachRow(rows, []any{&n.OID, &n.Name.Schema, &n.Name.Table, &n.Membership}, func() error {
		now, old := &surveyed{name: n.Name, membership: n.Membership}, s.tables[n.OID]
		next[n.OID], n.Was = now, change.Name{}
		_, moved := s.moved.LoadAndDelete(n.OID)
		if old != nil && old.name != n.Name {
			n.Was = old.name
		} else if old != nil && old.membership == n.Membership && !moved {
			*now = *old
			return nil
		}
		wanted := d.wanted(n.Name)
		if moved {
			movers = append(movers, n.OID)
		}
		if n.New = wanted && (moved || unheardOf && (old == nil || old.name != n.Name)); b.Complete || wanted || moved || old != nil && d.wanted(old.name) {
			b.Tables = append(b.Tables, n)
		}
		return nil
	})
	for oid, old := range s.tables {
		if next[oid] == nil && d.wanted(old.name) {
			b.Gone = append(b.Gone, oid)
		}
	}
	if err == nil && (len(b.Tables)+len(b.Gone) > 0 || b.Complete) {
		err = d.writeBulletin(ctx, conn, b)
	}
	if err != nil {
		for _, oid := range movers {
			s.moved.Store(oid, true)
		}
		return fmt.Errorf("list the tables: %w", err)
	}
	s.tables = next
	return nil
}

// Survey fails with source.ErrBusy if a table that has changed is still locked.
func (d *driver) Survey(ctx context.Context) error {
	return d.surveying(ctx, func(conn *pgx.Conn, publication *pgpublish.Publication) error {
		began := time.Now()
		if err := d.takeCensus(ctx, conn); err != nil {
			return err
		}
		var oids []uint32
		for oid, table := range d.surveyor.tables {
			if table.membership != 0 && d.wanted(table.name) {
				oids = append(oids, oid)
			}
		}
		versions, err := readVersions(ctx, conn, publication, oids)
		if err != nil {
			return err
		}
		d.surveyor.effort.Store(int64(time.Since(began)))
		var failure error
		for _, oid := range slices.Sorted(maps.Keys(versions)) {
			table := d.surveyor.tables[oid]
			if _, suspect := d.surveyor.suspects.LoadAndDelete(oid); suspect {
				table.version = doubtfulVersion
			}
			if table.version != versions[oid] {
				switch _, err := d.announce(ctx, conn, publication, table.name, false); {
				case errors.Is(err, source.ErrNoTable): // the next census says what became of it
					failure = fmt.Errorf("%w: %s is being dropped or renamed", source.ErrBusy, table.name)
				case err != nil && conn.IsClosed():
					return err
				case err != nil:
					failure = err
				}
			}
		}
		return failure
	})
}

func readVersions(ctx context.Context, conn *pgx.Conn, publication *pgpublish.Publication, oids []uint32) (map[uint32]string, error) {
	versions := make(map[uint32]string, len(oids))
	var oid uint32
	var version string
	rows, _ := conn.Query(ctx, versionQuery, oids, publication.Name, !publication.Ours) // the rows have the error
	_, err := pgx.ForEachRow(rows, []any{&oid, &version}, func() error {
		versions[oid] = version
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("look for DDL: %w", err)
	}
	return versions, nil
}

// Tend changes the publication only while this process holds the slot, as another's changefeeds may need more.
func (d *driver) Tend(ctx context.Context) {
	for reported, pause := "", time.Duration(0); backoff.Sleep(ctx, pause) == nil; {
		// The reader reports it if the server cannot be reached.
		if d.measureSlot(ctx) {
			err := errors.Join(d.dropVisibleCommits(ctx), d.advanceTemporary(ctx), d.Survey(ctx), d.prune(ctx))
			if err == nil || errors.Is(err, source.ErrBusy) || ctx.Err() != nil {
				reported = ""
			} else if err.Error() != reported {
				reported = err.Error()
				d.log.Warn("cannot look after the publication; trying again", zap.Error(err))
			}
		}
		pause = min(max(tendInterval, tendRest*time.Duration(d.surveyor.effort.Load())), maxTendPause)
	}
}

// prune takes the tables that no changefeed wants out of our publication.
func (d *driver) prune(ctx context.Context) error {
	return d.surveying(ctx, func(conn *pgx.Conn, publication *pgpublish.Publication) (err error) {
		for oid, table := range d.surveyor.tables {
			if table.membership == 0 || !publication.Ours || d.wanted(table.name) {
				table.unwanted = 0
			} else if table.unwanted++; table.unwanted >= pruneRounds {
				err = errors.Join(err, d.withdraw(ctx, conn, publication, oid, table, "no changefeed has it"))
			}
		}
		return err
	})
}

func (d *driver) withdraw(ctx context.Context, conn *pgx.Conn, publication *pgpublish.Publication, oid uint32, table *surveyed, why string) error {
	if err := publication.Remove(ctx, conn, table.name); err != nil {
		return fmt.Errorf("take %s out of the publication %s: %w", table.name, publication.Name, err)
	}
	d.log.Info("took the table out of the publication", zap.Stringer("table", table.name), zap.String("cause", why))
	d.writers.forget(publishedTable{oid, table.membership})
	table.membership = 0
	return nil
}
