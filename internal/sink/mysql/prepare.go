package mysql

import (
	"cmp"
	"context"
	"fmt"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlconn"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
	"github.com/tailrace-cdc/tailrace/internal/pgtypes"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// uncreatable is a [sink.ErrUncreatable] in the words of its cause.
type uncreatable struct{ error }

func (e uncreatable) Unwrap() []error { return []error{e.error, sink.ErrUncreatable} }

func (t *target) Prepare(ctx context.Context, table *change.Table, purpose sink.Purpose) error {
	if err := cmp.Or(refuseBorrowedRows(table), pgtypes.RefuseForMySQL(table)); err != nil {
		return uncreatable{err}
	}
	name := table.Name
	return t.define(ctx, t.prepares, []change.Name{name}, []change.Name{table.SourceName()}, func(d *definer) error {
		if name.IsDatabase() {
			return d.inDatabase(ctx, name.Schema, func(db *database) error { return db.setCollation(ctx, table.Collation) })
		}
		if isShard(table) {
			return d.prepareShard(ctx, table, purpose)
		}
		existing, err := d.showCreate(ctx, name)
		if err != nil {
			return err
		}
		if existing == "" {
			return d.createTable(ctx, table, purpose)
		}
		if err := d.refuseTriggers(ctx, name); err != nil {
			return err
		}
		if err := d.warnOfMissingIndexes(ctx, table, existing); err != nil {
			return err
		}
		if purpose == sink.RepeatedCopy {
			return d.emptyForRepeatedCopy(ctx, name)
		}
		if err := d.reshape(ctx, table); err != nil {
			return err
		}
		if err := d.refuseMismatch(ctx, table); err != nil {
			return err
		}
		if purpose == sink.OverwritingCopy {
			if table.Route.KeepsRows {
				return d.refuseToDoubleKept(ctx, table)
			}
			return d.refuseToLoseMerged(ctx, name)
		}
		return d.settleExistingRows(ctx, table, purpose)
	})
}

func (d *definer) emptyForRepeatedCopy(ctx context.Context, name change.Name) error {
	if err := d.refuseToLoseMerged(ctx, name); err != nil {
		return err
	}
	return d.empty(ctx, name)
}

func (d *definer) refuseToLoseMerged(ctx context.Context, name change.Name) error {
	if policy := d.target.existingRows; policy != config.ExistingRowsEmpty {
		return d.refuseToEmptyMerged(ctx, name, policy == config.ExistingRowsMerge)
	}
	return nil
}

// refuseToDoubleKept fails for a keyless table that keeps its rows, as a copy could only add to those.
func (d *definer) refuseToDoubleKept(ctx context.Context, table *change.Table) error {
	if !table.Route.KeepsRows || len(table.Key) > 0 {
		return nil
	}
	occupied, err := d.anyRow(ctx, ownRows(table))
	if occupied {
		return fmt.Errorf("%s keeps rows that the source has lost, and has no key to tell them from those of a new copy; "+
			"save its rows elsewhere, and delete them in the target", table.Name)
	}
	return err
}

func (d *definer) settleExistingRows(ctx context.Context, table *change.Table, purpose sink.Purpose) error {
	occupied, err := d.anyRow(ctx, ownRows(table))
	switch {
	case err != nil:
		return err
	case !occupied:
		return d.forgetMerged(ctx, table.Name)
	case purpose == sink.NoCopy && d.target.existingRows != config.ExistingRowsMerge:
		return nil
	case d.target.existingRows == config.ExistingRowsEmpty:
		return d.empty(ctx, table.Name)
	case d.target.existingRows != config.ExistingRowsMerge:
		return fmt.Errorf("%s already holds rows in the target; empty it, or set the sink's existing-rows to merge or empty", table.Name)
	case len(table.Key) == 0 && purpose != sink.NoCopy:
		return fmt.Errorf("%s already holds rows in the target, and has no key to merge them by; empty it, or set the sink's existing-rows to empty", table.Name)
	}
	return d.noteMerged(ctx, table.Name)
}

// empty cascades nowhere, as foreign_key_checks is off.
func (d *definer) empty(ctx context.Context, name change.Name) error {
	if err := d.exec(ctx, "TRUNCATE TABLE "+sqltext.QuoteName(name)); err != nil {
		return fmt.Errorf("empty %s: %w", name, err)
	}
	return d.forgetMerged(ctx, name)
}

func (d *definer) createTable(ctx context.Context, table *change.Table, purpose sink.Purpose) error {
	if len(table.Create) == 0 {
		return fmt.Errorf("%s is missing from the target; create it there as it is at the source", table.Name)
	}
	table, err := d.target.withTranslatedCreate(table)
	if err != nil {
		return uncreatable{err}
	}
	if err := d.takeDefinitionsAsGiven(ctx, !hasPrimaryKey(table)); err != nil {
		return err
	}
	if err := d.setExplicitTimestampDefaults(ctx, true); err != nil {
		return err
	}
	if err := d.forgetMerged(ctx, table.Name); err != nil {
		return err
	}
	statement, deferred := string(table.Create), []deferredIndex(nil)
	if purpose == sink.FirstCopy || purpose == sink.RepeatedCopy {
		statement, deferred = deferIndexes(table)
	}
	err = d.create(ctx, table, statement, deferred)
	if number := mysqlconn.Number(err); number == erParentLacksIndex || number == erParentLacksUniqueKey {
		// A foreign key, to or from this table, refers to an index that was left out.
		if err := d.buildParentsIndexes(ctx, table); err != nil {
			return err
		}
		err = d.create(ctx, table, string(table.Create), nil)
	}
	if err != nil {
		failure := fmt.Errorf("create %s: %w", table.Name, withRemedy(err))
		if mysqlconn.Number(err) != 0 && !d.target.Passing(err) {
			return uncreatable{failure}
		}
		return failure
	}
	// A server may change a type or a collation that it lacks without failing.
	return d.refuseMismatch(ctx, table)
}

func (d *definer) create(ctx context.Context, table *change.Table, statement string, deferred []deferredIndex) error {
	if err := d.recordDeferred(ctx, table.Name, deferred); err != nil {
		return err
	}
	var failure error
	err := d.inDatabase(ctx, table.Name.Schema, func(db *database) error {
		if err := db.create(ctx, table.DatabaseCollation); err != nil {
			return err
		}
		if err := d.exec(ctx, "USE "+sqltext.Quote(db.name)); err != nil {
			return err
		}
		// This failure is kept apart so that the lock is released, for the caller may go on.
		failure = d.execOne(ctx, statement)
		return nil
	})
	if err != nil {
		return err
	}
	return failure
}

func (d *definer) buildParentsIndexes(ctx context.Context, table *change.Table) error {
	for _, key := range table.ForeignKeys {
		if key.Parent == table.Name {
			continue
		}
		if err := d.lockTable(ctx, key.Parent); err != nil {
			return err
		}
		if err := d.buildDeferred(ctx, key.Parent); err != nil {
			return err
		}
	}
	return nil
}
