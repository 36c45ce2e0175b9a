package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/base/failpoint"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// stage is how far a schema change has come. The numbers are stored.
type stage int

const (
	// unbegun has no record. What precedes the next stage can be repeated.
	unbegun stage = iota
	// renaming says that the marker table was created. Once it is gone, the tables have been renamed.
	renaming
	renamed
	// replaying comes with evidence. Once the tables no longer match it, the statement has run.
	replaying
	finished
)

// application is one attempt at a schema change.
type application struct {
	*definer
	sink.SchemaChange
	checkpoints []sink.Checkpoint
	id          string
	stage       stage
	evidence    string
	// sent is set once this attempt has sent the statement itself.
	sent bool
}

// Apply must handle these cases:
//
//   - An earlier attempt stopped before, during or after any statement, and that statement may still be running.
//   - A table is dropped and another renamed to its name, so drops must not be repeated after renames.
//   - An earlier attempt carried or created a table that is now to be dropped and copied again.
//   - Tables that look alike swap names, or rows, so definitions alone do not show whether that has happened.
//   - A statement failed, and someone then altered the table to make way for it.
//   - The database is ahead of the table or behind it, as the two are ordered only at DROP DATABASE.
func (t *target) Apply(ctx context.Context, schema sink.SchemaChange, checkpoints []sink.Checkpoint) error {
	id := digest(schema.DDL.Txn.ID(), string(schema.DDL.Statement))
	intent := fmt.Sprintf(" FROM tailrace.intents WHERE %s AND ddl = '%s'", t.store.ours, id)
	sources := make([]change.Name, len(checkpoints))
	for i := range checkpoints {
		sources[i] = checkpoints[i].Name
	}
	return t.define(ctx, t.applies, involved(schema), sources, func(d *definer) error {
		a := &application{definer: d, SchemaChange: schema, checkpoints: checkpoints, id: id}
		if _, err := d.scan(ctx, "SELECT stage, evidence"+intent, &a.stage, &a.evidence); err != nil {
			return err
		}
		if err := a.inherit(ctx); err != nil {
			return err
		}
		defer t.triggers.forget(involved(schema))
		if a.stage != unbegun {
			if err := a.dropUncarried(ctx); err != nil {
				return err
			}
		}
		if err := a.run(ctx); err != nil {
			return err
		}
		if err := failpoint.Hit("mysql/after-ddl"); err != nil {
			return err
		}
		w := &writer{target: t}
		return w.commit(ctx, checkpoints, "DELETE"+intent)
	})
}

// involved returns every name that the change has to do with, in order.
func involved(schema sink.SchemaChange) []change.Name {
	names := slices.Concat(schema.Drops, schema.DDL.Needs)
	for _, shard := range schema.EmptiedShards {
		names = append(names, shard.Name)
	}
	for _, rename := range schema.Renames {
		names = append(names, rename.From, rename.To)
	}
	for _, effect := range schema.DDL.Effects {
		names = append(names, effect.Name)
		if effect.From != (change.Name{}) {
			names = append(names, effect.From)
		}
	}
	slices.SortFunc(names, change.Name.Compare)
	return slices.Compact(names)
}

func (a *application) run(ctx context.Context) error {
	for _, shard := range a.EmptiedShards {
		if err := a.emptyShard(ctx, shard); err != nil {
			return err
		}
	}
	if a.stage == unbegun {
		if err := a.clearTheWay(ctx); err != nil {
			return err
		}
	}
	if len(a.Renames) > 0 && a.stage < renamed {
		if err := a.rename(ctx); err != nil {
			return err
		}
	}
	if !a.Replay {
		return nil
	}
	switch a.DDL.Kind {
	case change.CreateDatabase, change.AlterDatabase, change.DropDatabase:
		return a.settleDatabases(ctx)
	}
	return a.replay(ctx)
}

// dropUncarried repeats the drops of the names that are to end up free, since an earlier attempt may have
// carried or created tables that this one does not.
func (a *application) dropUncarried(ctx context.Context) error {
	free := func(name change.Name) bool {
		return !slices.ContainsFunc(a.checkpoints, func(c sink.Checkpoint) bool {
			return c.Phase != sink.Absent && c.Phase != sink.Unknown && a.target.routes.Name(c.Name) == name
		})
	}
	for _, name := range a.Drops {
		if !name.IsDatabase() && free(name) {
			if err := a.dropTable(ctx, name); err != nil {
				return err
			}
		}
	}
	if a.DDL.Kind != change.CreateTable || a.Replay || a.stage < replaying {
		return nil
	}
	// Left there, the table would miss the DDL up to its copy, and then be refused as someone else's.
	for _, effect := range a.DDL.Effects {
		if !effect.Bystander && !effect.Name.IsDatabase() && free(effect.Name) {
			if err := a.makeWayForCreate(ctx, effect.Name); err != nil {
				return err
			}
		}
	}
	return nil
}

// clearTheWay drops what is to be dropped, and gives the other tables the indexes that the statement may rely on.
func (a *application) clearTheWay(ctx context.Context) error {
	for _, name := range a.Drops {
		if name.IsDatabase() {
			continue
		}
		if err := a.dropTable(ctx, name); err != nil {
			return err
		}
	}
	if !a.Replay && len(a.Renames) == 0 {
		return nil
	}
	for _, name := range involved(a.SchemaChange) {
		if err := a.buildDeferred(ctx, name); err != nil {
			return err
		}
	}
	for _, move := range a.movesOfRows() {
		if err := a.followMerged(ctx, move.From, move.To); err != nil {
			return err
		}
	}
	return nil
}

// movesOfRows returns the ways that rows may take from one name to another.
func (a *application) movesOfRows() []sink.Rename {
	moves := slices.Clone(a.Renames)
	if a.DDL.Kind != change.AlterTable {
		return moves
	}
	for _, effect := range a.DDL.Effects {
		for _, from := range append(slices.Clip(a.DDL.Needs), effect.From) {
			if from != effect.Name && effect.Exists && !effect.Bystander {
				moves = append(moves, sink.Rename{From: from, To: effect.Name})
			}
		}
	}
	return moves
}

// record stores the stage, unless another process has taken over.
func (a *application) record(ctx context.Context, next stage, evidence string) error {
	store := a.target.store
	if err := a.exec(ctx, "BEGIN"); err != nil {
		return err
	}
	if err := store.checkOwner(ctx, a.conn); err != nil {
		return err
	}
	if err := a.exec(ctx, fmt.Sprintf(`INSERT INTO tailrace.intents (changefeed, ddl, stage, evidence) VALUES (%s, '%s', %d, '%s')
		ON DUPLICATE KEY UPDATE stage = VALUES(stage), evidence = VALUES(evidence); COMMIT`, store.changefeed, a.id, next, evidence)); err != nil {
		return fmt.Errorf("record the intent: %w", err)
	}
	a.stage, a.evidence = next, evidence
	return nil
}

// renameMarker returns the table that is renamed together with a statement's, and the part of its name that is unique.
func (s *store) renameMarker(id string) (unique string, marker change.Name) {
	unique = digest(s.changefeed, id)
	return unique, change.Name{Schema: "tailrace", Table: "rename_" + unique}
}

// rename moves all tables, and a marker with them, in one atomic statement.
func (a *application) rename(ctx context.Context) error {
	unique, pending := a.target.store.renameMarker(a.id)
	done := change.Name{Schema: "tailrace", Table: pending.Table + "_done"}
	if a.stage == unbegun {
		if err := a.exec(ctx, "CREATE TABLE IF NOT EXISTS "+sqltext.QuoteName(pending)+" (id INT PRIMARY KEY) ENGINE = InnoDB"); err != nil {
			return err
		}
		if err := a.record(ctx, renaming, ""); err != nil {
			return err
		}
	}
	marker, err := a.showCreate(ctx, pending)
	if err != nil {
		return err
	}
	if marker != "" {
		destinations := make([]change.Name, len(a.Renames))
		for i, rename := range a.Renames {
			destinations[i] = rename.To
		}
		statement := renameStatement(append(slices.Clip(a.Renames), sink.Rename{From: pending, To: done}), unique[:8])
		if err := a.withDatabases(ctx, destinations, func() error { return a.exec(ctx, statement) }); err != nil {
			return err
		}
	}
	if err := a.exec(ctx, "DROP TABLE IF EXISTS "+sqltext.QuoteName(done)); err != nil {
		return err
	}
	return a.record(ctx, renamed, "")
}

// renameStatement first moves aside each table whose name another takes, as the server renames one by one.
func renameStatement(renames []sink.Rename, unique string) string {
	wanted := make(map[change.Name]bool, len(renames))
	for _, rename := range renames {
		wanted[rename.To] = true
	}
	var aside, moves []string
	for i, rename := range renames {
		from := rename.From
		if wanted[from] {
			from.Table = fmt.Sprintf("_tr%s%d", unique, i)
			aside = append(aside, sqltext.QuoteName(rename.From)+" TO "+sqltext.QuoteName(from))
		}
		moves = append(moves, sqltext.QuoteName(from)+" TO "+sqltext.QuoteName(rename.To))
	}
	return "RENAME TABLE " + strings.Join(append(aside, moves...), ", ")
}

// withDatabases runs work while the tables' databases exist, and cannot be dropped for being empty.
func (a *application) withDatabases(ctx context.Context, tables []change.Name, work func() error) error {
	if len(tables) == 0 {
		return work()
	}
	// Taking the locks in order rules out a deadlock.
	first := slices.MinFunc(tables, change.Name.Compare).Schema
	rest := slices.DeleteFunc(slices.Clone(tables), func(name change.Name) bool { return name.Schema == first })
	return a.inDatabase(ctx, first, func(db *database) error {
		if err := db.create(ctx, a.DDL.DatabaseCollation); err != nil {
			return err
		}
		return a.withDatabases(ctx, rest, work)
	})
}

// settleDatabases gives each database the statement's outcome, which can be done any number of times.
func (a *application) settleDatabases(ctx context.Context) error {
	for _, effect := range a.DDL.Effects {
		if !effect.Name.IsDatabase() {
			continue
		}
		err := a.inDatabase(ctx, effect.Name.Schema, func(db *database) error {
			switch {
			case !effect.Exists:
				return db.dropIfEmpty(ctx)
			case effect.Table == nil:
				return db.create(ctx, a.DDL.DatabaseCollation)
			}
			return db.setCollation(ctx, effect.Table.Collation)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
