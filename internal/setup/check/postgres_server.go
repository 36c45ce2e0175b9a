package check

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgcatalog"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgconnect"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgpublish"
)

const (
	oldestPostgres = 150000
	// spareSlots are wanted beside the source's own, for a snapshot and for a table that catches up.
	spareSlots = 2
)

// postgresFacts are a server's settings, and what its user may do.
type postgresFacts struct {
	version, freeSlots, maxSlots, freeSenders, maxSenders int
	walLevel, encoding, walLimit                          string
	standby, onRDS, mayCreate                             bool
}

// checkServer reports false if the tables cannot be judged.
func (p *postgresSource) checkServer(ctx context.Context, s *Section) bool {
	var f postgresFacts
	err := p.conn.QueryRow(ctx, `SELECT current_setting('server_version_num')::int, current_setting('wal_level'), current_setting('server_encoding'),
		coalesce(current_setting('max_slot_wal_keep_size', true), '-1'), pg_is_in_recovery(),
		EXISTS (SELECT FROM pg_roles WHERE rolname = 'rds_replication'), has_database_privilege(current_database(), 'CREATE'),
		slots, slots - (SELECT count(*) FROM pg_replication_slots), senders, senders - (SELECT count(*) FROM pg_stat_replication)
		FROM (SELECT current_setting('max_replication_slots')::int, current_setting('max_wal_senders')::int) limits (slots, senders)`,
	).Scan(&f.version, &f.walLevel, &f.encoding, &f.walLimit, &f.standby, &f.onRDS, &f.mayCreate, &f.maxSlots, &f.freeSlots, &f.maxSenders, &f.freeSenders)
	if s.failed(ctx, "read the source's settings", err) {
		return false
	}
	if f.version < oldestPostgres {
		s.add(Problem, fmt.Sprintf("the server is PostgreSQL %d", f.version/10000), fmt.Sprintf("use %d or later", oldestPostgres/10000))
		return false
	}
	if f.standby {
		s.add(Problem, "the server is a standby, on which Tailrace can neither publish tables nor mark the log", "give the source the uri of the primary")
	}
	switch {
	case f.walLevel == "logical":
	case f.onRDS:
		f.needsRestart(s, Problem, "wal_level is "+f.walLevel+", so the WAL cannot be decoded", "rds.logical_replication", "1")
	default:
		f.needsRestart(s, Problem, "wal_level is "+f.walLevel+", so the WAL cannot be decoded", "wal_level", "logical")
	}
	if f.encoding == "SQL_ASCII" {
		s.add(Warning, "the database's encoding is SQL_ASCII, so it may hold text that is not UTF-8, which the server refuses to send; that would stop the whole source",
			"make sure that the application writes only UTF-8")
	}
	if counts, err := pgconnect.CountsAsStandby(ctx, p.conn); !s.failed(ctx, "read the source's settings", err) && counts {
		s.add(Problem, pgconnect.StandbyCause, pgconnect.StandbyRemedy)
	}
	exists, active := p.checkSlot(ctx, s)
	f.checkRoom(s, exists, active)
	if f.freeSenders > 0 {
		p.checkReplicationLogin(ctx, s, f.onRDS)
	}
	if f.walLimit == "-1" && !p.config.Replication.Temporary {
		s.add(Note, "max_slot_wal_keep_size is unlimited, so the source keeps its WAL for as long as Tailrace is stopped, until its disk is full",
			"to have tables copied anew instead, choose a limit that the disk can spare, and "+runOnSource,
			"ALTER SYSTEM SET max_slot_wal_keep_size = '50GB';", "SELECT pg_reload_conf();")
	}
	return p.checkPublication(ctx, s, f.mayCreate)
}

func (f *postgresFacts) needsRestart(s *Section, severity Severity, cause, setting, value string) {
	if f.onRDS {
		s.add(severity, cause, "set in the source's RDS parameter group, and reboot it", setting+" = "+value)
	} else {
		s.add(severity, cause, runOnSource+", and restart it", fmt.Sprintf("ALTER SYSTEM SET %s = %s;", setting, value))
	}
}

func (f *postgresFacts) checkRoom(s *Section, slotExists, slotActive bool) {
	for _, limit := range []struct {
		setting   string
		max, free int
		hasOwn    bool
	}{{"max_replication_slots", f.maxSlots, f.freeSlots, slotExists}, {"max_wal_senders", f.maxSenders, f.freeSenders, slotActive}} {
		spare := limit.free
		if !limit.hasOwn {
			spare--
		}
		raised := strconv.Itoa(limit.max + 10)
		if spare < 0 {
			f.needsRestart(s, Problem, fmt.Sprintf("%s is %d, and none is free", limit.setting, limit.max), limit.setting, raised)
		} else if spare < spareSlots {
			f.needsRestart(s, Warning, fmt.Sprintf("%s is %d, which leaves %d to spare; a keyless table's copy and a table that catches up each need one for a while",
				limit.setting, limit.max, spare), limit.setting, raised)
		}
	}
}

// checkReplicationLogin tries it, since hosted servers have their own roles for that.
func (p *postgresSource) checkReplicationLogin(ctx context.Context, s *Section, onRDS bool) {
	conn, err := pgconnect.ConnectForReplication(ctx, p.config.URI, p.options.loginPatience())
	const cause = "the source's user may not read the WAL"
	switch user := pgcatalog.Quote(p.config.URI.User); {
	case err == nil:
		_ = conn.Close(ctx) // it did nothing
	case pgconnect.Code(err) != pgconnect.NoPrivilege:
		s.failed(ctx, "log in for replication", err)
	case onRDS:
		s.add(Problem, cause, runOnSource, "GRANT rds_replication TO "+user+";")
	default:
		s.add(Problem, cause, runOnSource, "ALTER ROLE "+user+" REPLICATION;")
	}
}

func (p *postgresSource) checkSlot(ctx context.Context, s *Section) (exists, active bool) {
	if p.config.Replication.Temporary {
		return false, false
	}
	slot := p.config.Replication.Slot
	var fits, lost bool
	var kept string
	err := p.conn.QueryRow(ctx, `SELECT coalesce(plugin = 'pgoutput' AND database = current_database() AND NOT temporary, false), active,
		wal_status IS NOT DISTINCT FROM 'lost' OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL,
		coalesce(pg_size_pretty(CASE WHEN NOT pg_is_in_recovery() THEN pg_current_wal_lsn() - restart_lsn END), 'no')
		FROM pg_replication_slots s WHERE slot_name = $1::text`, slot).Scan(&fits, &active, &lost, &kept)
	switch {
	case errors.Is(err, pgx.ErrNoRows), s.failed(ctx, "look at the slot "+slot, err):
		return false, false
	case !fits:
		s.add(Problem, "the slot "+slot+" exists, but does not decode this database with pgoutput", "give the source another name in its key slot")
	case lost:
		s.add(Problem, "the server has given up the slot "+slot+", so changes are missing from the log", "start Tailrace, and copy the tables anew with `tailrace resync`")
	case active:
		s.add(Note, fmt.Sprintf("the slot %s is being read, and keeps %s of WAL; only one process can read it at a time", slot, kept), "")
	default:
		s.add(Note, fmt.Sprintf("the slot %s is not being read, and keeps %s of WAL", slot, kept), "")
	}
	return true, active
}

func (p *postgresSource) checkPublication(ctx context.Context, s *Section, mayCreate bool) bool {
	var err error
	p.publication, err = pgpublish.Find(ctx, p.conn, p.config.Replication.Publication, p.config.Replication.Slot)
	if s.failed(ctx, "look at the publication", err) {
		return false
	}
	if !p.publication.Exists && !mayCreate {
		s.add(Problem, "the source's user may not create the publication "+p.publication.Name, "have it made for Tailrace, or "+runOnSource,
			fmt.Sprintf("GRANT CREATE ON DATABASE %s TO %s;", pgcatalog.Quote(p.config.URI.Database), pgcatalog.Quote(p.config.URI.User)))
	}
	return true
}
