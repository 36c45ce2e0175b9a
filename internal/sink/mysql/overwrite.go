package mysql

import (
	"context"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/keyorder"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
	"github.com/tailrace-cdc/tailrace/internal/pgtypes"
)

// SortsAlike is false where the target has another collation or type for the key, or PostgreSQL another order.
func (t *target) SortsAlike(table *change.Table) bool {
	expected := t.expected(table)
	return !slices.ContainsFunc(table.Key, func(i int) bool {
		return expected.Columns[i].Type != table.Columns[i].Type || expected.Columns[i].Collation != table.Columns[i].Collation ||
			!pgtypes.SortsAlike(&table.Columns[i])
	})
}

// overwrite removes a range's rows and writes copied ones in the writer's own transaction, so that readers see
// either the old rows or the new. Foreign keys are not checked, so nothing cascades.
func (w *writer) overwrite(ctx context.Context, batch *change.Batch) error {
	if err := w.connect(ctx); err != nil {
		return err
	}
	w.overwriting = true
	defer w.encoder.releaseRows()
	if batch.Replaces != nil {
		if err := w.replaceRange(ctx, *batch.Replaces); err != nil {
			return err
		}
	}
	for rows := batch.Rows; len(rows) > 0; {
		count := 1
		for count < len(rows) && rows[count].Table == rows[0].Table {
			count++
		}
		if err := w.overwriteRows(ctx, rows[:count], int(batch.Size)/len(batch.Rows)); err != nil {
			return err
		}
		rows = rows[count:]
	}
	return nil
}

// overwriteRows takes rows of one table.
func (w *writer) overwriteRows(ctx context.Context, rows []change.Row, averageSize int) error {
	p, _ := w.target.planFor(rows[0].Table)
	w.touch(p.source)
	inPlace, err := w.target.writesInPlace(ctx, p)
	if err != nil {
		return err
	}
	swept := w.sweep != nil && w.sweep.plan.source == p.source
	// A stray row elsewhere in the table may hold a unique value.
	s := shape{plan: p, verb: replaceRows}
	switch {
	case inPlace || swept:
		s.verb = guardedRows
		if err := w.evictRivals(ctx, p, rows); err != nil {
			return err
		}
		for i := range rows {
			if err := w.encoder.displaceRespelt(ctx, p, p.respelt(nil, rows[i].After), rows[i].After); err != nil {
				return err
			}
		}
	case p.sharesTable():
		s.verb = insertRows
	}
	size := w.encoder.boundRows(p, averageSize)
	for i := range rows {
		if err := w.encoder.bulkRow(ctx, s, size, rows[i].After); err != nil {
			return err
		}
	}
	if !swept {
		return nil
	}
	err = w.encoder.endBulk(ctx)
	for i := 0; i < len(rows) && err == nil; i++ {
		err = w.encoder.row(ctx, shape{plan: p, verb: noteRows}, rows[i].After)
	}
	return err
}

func (w *writer) evictRivals(ctx context.Context, p *plan, rows []change.Row) error {
	if !p.evicts() {
		return nil
	}
	for some := range slices.Chunk(rows, keysPerDisjunction) {
		rivals := make([]rival, len(some))
		for i := range some {
			rivals[i] = rival{some[i].After, some[i].After}
		}
		if err := w.encoder.evict(ctx, p, rivals, false, true); err != nil {
			return err
		}
	}
	return nil
}

// sweep is a range whose rows must stay in place, as they have values of the target's own. The keys that are
// written are noted in the target, so that any number takes no memory, and the range's other rows are deleted at the end.
type sweep struct {
	plan   *plan
	delete []byte // the range
}

const notedKeys = " FROM tailrace.written_keys WHERE writer = CONNECTION_ID()"

func (w *writer) replaceRange(ctx context.Context, keys change.KeyRange) error {
	p, _ := w.target.planFor(keys.Table)
	w.touch(p.source)
	if err := w.endSweep(ctx); err != nil || keys.Table.Route.KeepsRows {
		return err
	}
	text := []byte("DELETE FROM " + ownRows(keys.Table))
	if keys.After != nil || keys.Through != nil {
		order, err := keyorder.Of(keys.Table)
		if err != nil {
			return err
		}
		if text, err = order.AppendWhere([]byte("DELETE FROM "+sqltext.QuoteName(keys.Table.Name)), keys.After, keys.Through); err != nil {
			return err
		}
	}
	if p.keyed() {
		if own, err := w.target.hasOwnColumns(ctx, p); err != nil {
			return err
		} else if own {
			w.sweep = &sweep{p, text}
			return nil
		}
	}
	return w.encoder.statement(ctx, text, expectation{plan: p})
}

// endSweep also adds the rows that are held back.
func (w *writer) endSweep(ctx context.Context) error {
	ended := w.sweep
	w.sweep = nil
	if err := w.encoder.endBulk(ctx); err != nil || ended == nil {
		return err
	}
	text := append(ended.delete, " AND "+ended.plan.keyDigest()+" NOT IN (SELECT digest"+notedKeys+")"...)
	if err := w.encoder.statement(ctx, text, expectation{plan: ended.plan}); err != nil {
		return err
	}
	return w.encoder.statement(ctx, []byte("DELETE"+notedKeys), expectation{})
}

func (p *plan) noteHead() string {
	return "INSERT IGNORE INTO tailrace.written_keys SELECT CONNECTION_ID()," + p.keyDigest() + " FROM " + sqltext.QuoteName(p.table.Name) + " WHERE "
}

func (p *plan) keyDigest() string {
	parts := make([]string, len(p.table.Key))
	for n, i := range p.table.Key {
		value := p.names[i]
		if p.columns[i].Type == change.Float {
			value += "*1e0" // or it is cut to six digits
		}
		parts[n] = "HEX(CAST(" + value + " AS BINARY))"
	}
	return "UNHEX(SHA2(CONCAT_WS(','," + strings.Join(parts, ",") + "),256))"
}
