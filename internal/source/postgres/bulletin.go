package postgres

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/pgtypes"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgconnect"
)

const bulletinVersion = 1

// bulletin is news of the catalog. It is written into the WAL as JSON, in a transaction of its own.
type bulletin struct {
	Version int `json:"version"`
	// Complete is set if Tables has all that exist.
	Complete bool     `json:"complete,omitempty"`
	Gone     []uint32 `json:"gone,omitempty"`
	Tables   []notice `json:"tables,omitempty"`
}

// notice is what a bulletin says of one table.
type notice struct {
	OID        uint32      `json:"oid"`
	Name       change.Name `json:"name"`
	Membership uint32      `json:"membership,omitempty"`
	// New is set if no changefeed may know yet that a table has this name.
	New bool `json:"new,omitempty"`
	// Was is its last name, if that was another.
	Was change.Name `json:"was,omitzero"`
	// Repeated is set if Describe wrote it, and no earlier notice of this process says otherwise.
	Repeated bool `json:"repeated,omitempty"`
	// These were read under a lock that was held until the commit, and so hold exactly at the bulletin's place.
	Relation *pgtypes.Relation `json:"relation,omitempty"`
	Facts    *facts            `json:"facts,omitempty"`
	Unfit    string            `json:"unfit,omitempty"`
}

// The parts of a bulletin's transaction begin at these Sequences.
const (
	dropParts   = iota + 1 // plus the table's OID
	renamePart             // one for all
	alterParts             // two for each notice
	createParts            // one for each notice
)

func bulletinPart(kind uint64, index int) uint64 { return kind<<32 | uint64(index) }

func (d *driver) messagePrefix() string { return "tailrace:" + d.replication.Slot }

func (d *driver) writeBulletin(ctx context.Context, conn *pgx.Conn, b *bulletin) error {
	b.Version = bulletinVersion
	content, _ := json.Marshal(b) // no field can fail
	_, err := conn.Exec(ctx, "SELECT pg_logical_emit_message(true, $1::text, $2::bytea)", d.messagePrefix(), content)
	return explainMessage(err)
}

func explainMessage(err error) error {
	if pgconnect.Code(err) == pgconnect.NoPrivilege {
		return fmt.Errorf("%w; grant the source's user EXECUTE on it", err)
	}
	return err
}

// decodeBulletin returns nil for a message that only has our prefix.
func (d *driver) decodeBulletin(content []byte, at lsn) (*bulletin, error) {
	b := new(bulletin)
	err := json.Unmarshal(content, b)
	if b.Version > bulletinVersion {
		return nil, fmt.Errorf("the WAL has a message of format %d at %s, and this Tailrace reads format %d; run the release that wrote it, or a later one",
			b.Version, at, bulletinVersion)
	}
	if err != nil || b.Version < 1 || slices.ContainsFunc(b.Tables, func(n notice) bool { return n.OID == 0 || (n.Relation == nil) != (n.Facts == nil) }) {
		d.log.Warn("passing over a message in the WAL that Tailrace has not written", zap.Stringer("at", at))
		return nil, nil
	}
	return b, nil
}

func (r *reader) applyBulletin(b *bulletin) error {
	if err := r.applyDrops(b); err != nil {
		return err
	}
	if err := r.part(bulletinPart(renamePart, 0), func() (bool, error) { return r.applyRenames(b) }); err != nil {
		return err
	}
	for i, n := range b.Tables {
		err := r.alter(bulletinPart(alterParts, 2*i), n.Name, n.OID, func(before *change.Table) (*change.DDL, error) { return r.follow(before, &n) })
		if err != nil {
			return err
		}
		if n.Facts != nil {
			r.forgetTraces(&n)
		}
	}
	for i, n := range b.Tables {
		err := r.part(bulletinPart(createParts, i), func() (bool, error) {
			switch {
			case oidOf(r.handler.Table(n.Name)) == n.OID:
			case n.New:
				return r.emit(createTable(n.Name))
			case n.Was != change.Name{}:
				r.doubt(n.Was)
			case n.Relation != nil && !n.Repeated:
				r.doubt(n.Name)
			}
			return false, nil
		})
		if err != nil {
			return err
		}
	}
	for _, oid := range b.Gone {
		delete(r.relations, oid)
	}
	return nil
}

// forgetTraces drops those that a notice has accounted for.
func (r *reader) forgetTraces(n *notice) {
	delete(r.attached, n.OID)
	rel := r.relations[n.OID]
	if rel == nil {
		return
	}
	if rel.newLabels = nil; rel.table != nil {
		rel.labels = labelsOf(rel.table)
	}
	files := n.Facts.filesByOID()
	for oid := range rel.partitions {
		if _, kept := files[oid]; !kept {
			delete(rel.partitions, oid)
		}
	}
}

func (r *reader) applyDrops(b *bulletin) error {
	if !b.Complete && len(b.Gone) == 0 {
		return nil
	}
	listed := map[uint32]bool{}
	for _, n := range b.Tables {
		listed[n.OID] = true
	}
	// The catalog can be read only in a transaction.
	first := r.partOf(bulletinPart(dropParts, 0))
	if err := r.handler.Begin(&first); err != nil {
		return err
	}
	var dropped []*change.Table
	for table := range r.handler.Tables {
		if oid := oidOf(table); oid != 0 && (b.Complete && !listed[oid] || slices.Contains(b.Gone, oid)) {
			dropped = append(dropped, table)
		}
	}
	if err := r.handler.Abort(); err != nil {
		return err
	}
	slices.SortFunc(dropped, func(a, b *change.Table) int { return cmp.Compare(oidOf(a), oidOf(b)) })
	for _, table := range dropped {
		if err := r.part(dropParts<<32|uint64(oidOf(table)), func() (bool, error) { return r.emit(dropTable(table.Name)) }); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) applyRenames(b *bulletin) (bool, error) {
	names := map[uint32]change.Name{}
	for _, n := range b.Tables {
		if oidOf(r.handler.Table(n.Name)) != n.OID {
			names[n.OID] = n.Name
		}
	}
	if len(names) == 0 {
		return false, nil
	}
	var renames []rename
	for table := range r.handler.Tables {
		if name, moved := names[oidOf(table)]; moved {
			renames = append(renames, rename{table, name})
		}
	}
	if len(renames) == 0 {
		return false, nil
	}
	slices.SortFunc(renames, func(a, b rename) int { return a.to.Compare(b.to) })
	return r.emit(renameTables(renames))
}

// follow returns the DDL that a notice means for a tracked table, or nil.
func (r *reader) follow(before *change.Table, n *notice) (*change.DDL, error) {
	old, err := storageOf(before)
	switch {
	case err != nil:
		return nil, err
	case n.Unfit != "":
		return nil, untold{errors.New(n.Unfit + "; then run `tailrace resync`")}
	case n.Membership != old.Membership:
		return nil, untold{fmt.Errorf("it was taken out of the publication %s, so the log may lack some of its changes; run `tailrace resync`",
			r.driver.replication.Publication)}
	case n.Relation == nil:
		return nil, nil
	}
	var seen traces
	if rel := r.relations[n.OID]; rel != nil {
		seen = rel.traces
	}
	a := &alteration{
		relation: n.Relation, storage: n.Facts.storage(n.Membership), rewritten: n.Facts.rewrittenSince(old),
		hadBriefColumn: n.Facts.hadBriefColumnSince(old), newLabels: seen.newLabels, doubt: n.Facts.doubtSince(old, seen),
	}
	if r.attached[n.OID] {
		a.doubt = "it was written while it was another table's partition"
	}
	return r.plan(before, a)
}
