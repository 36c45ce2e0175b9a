package sourcetest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

var errEnd = errors.New("the end mark was reached")

// Record is a transaction that changed a tracked table.
type Record struct {
	Txn change.Txn
	// Text has its changes, such as "update t 1,a -> 1,b", joined by "; ". Of an old image it shows only the key, if
	// there is one.
	Text    string
	After   source.Point
	Catalog map[change.Name]*change.Table // at After
}

// recorder is a handler that notes what it is given, and fails if a driver breaks the rules of [source.Handler].
type recorder struct {
	records           []Record
	driver            source.Driver
	end               source.Point
	last              source.Point
	catalog, previous map[change.Name]*change.Table
	txn               *change.Txn
	changes           []string
}

// Read returns what the log has after a point, up to its present end.
func Read(t *testing.T, driver source.Driver, from source.Point, catalog map[change.Name]*change.Table) []Record {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	if keeper, ok := driver.(source.Keeper); ok {
		must(t, keeper.Survey(ctx))
	}
	end, err := driver.End(ctx)
	must(t, err)
	r := &recorder{driver: driver, last: from, end: end, catalog: maps.Clone(catalog)}
	if err := driver.Read(ctx, from, r); !errors.Is(err, errEnd) {
		t.Fatalf("reading ended with %v, after %q", err, Texts(r.records))
	}
	return r.records
}

// Texts returns those of the records.
func Texts(records []Record) []string {
	texts := make([]string, len(records))
	for i := range records {
		texts[i] = records[i].Text
	}
	return texts
}

// Show returns an image's values, with commas between them.
func Show(image change.Image) string {
	var texts []string
	for _, value := range image.Values(nil) {
		switch {
		case value == nil:
			texts = append(texts, "NULL")
		case change.IsUnchanged(value):
			texts = append(texts, "UNCHANGED")
		case len(value) > 100:
			texts = append(texts, fmt.Sprintf("(%d bytes)", len(value)))
		default:
			texts = append(texts, string(value))
		}
	}
	return strings.Join(texts, ",")
}

func (r *recorder) Table(name change.Name) *change.Table { return r.catalog[name] }

func (r *recorder) Tables(yield func(*change.Table) bool) { maps.Values(r.catalog)(yield) }

func (r *recorder) Begin(txn *change.Txn) error {
	if r.txn != nil {
		return fmt.Errorf("%s began inside %s", txn.ID(), r.txn.ID())
	}
	own := *txn
	r.txn, r.changes, r.previous = &own, nil, r.catalog
	return nil
}

func (r *recorder) note(format string, args ...any) error {
	text := fmt.Sprintf(format, args...)
	if r.txn == nil {
		return fmt.Errorf("%s came outside a transaction", text)
	}
	r.changes = append(r.changes, text)
	return nil
}

func (r *recorder) Row(row *change.Row) error {
	table, before := row.Table, row.Before
	if table != r.catalog[table.Name] {
		return fmt.Errorf("a row of %s has another definition than the catalog", table.Name)
	}
	if len(table.Key) > 0 && before != nil {
		before = before.Project(nil, table.Key)
	}
	switch row.Op {
	case change.Insert:
		return r.note("insert %s %s", table.Name.Table, Show(row.After))
	case change.Update:
		return r.note("update %s %s -> %s", table.Name.Table, Show(before), Show(row.After))
	}
	return r.note("delete %s %s", table.Name.Table, Show(before))
}

func (r *recorder) DDL(ddl *change.DDL) error {
	next, noted := maps.Clone(r.catalog), false
	for _, effect := range ddl.Effects {
		tracked := r.catalog[effect.From] != nil || r.catalog[effect.Name] != nil
		if delete(next, effect.Name); tracked && effect.Table != nil {
			next[effect.Name] = effect.Table
		}
		if !tracked || noted || effect.Bystander && !effect.Recopy {
			continue
		}
		noted = true
		suffix := map[bool]string{true: ", copy again"}[effect.Recopy]
		if err := r.note("%s%s", ddl.Kind, suffix); err != nil {
			return err
		}
	}
	r.catalog = next
	return nil
}

func (r *recorder) Fault(names []change.Name, cause error) error {
	for _, name := range names {
		if r.catalog[name] != nil {
			return r.note("fault %s: %v", name.Table, cause)
		}
	}
	return nil
}

func (r *recorder) Abort() error {
	if r.txn != nil {
		r.txn, r.catalog = nil, r.previous
	}
	return nil
}

func (r *recorder) Commit(point source.Point, _ bool) error {
	switch {
	case !point.Contains(r.last):
		return fmt.Errorf("the point went back from %s to %s", r.last.Position(), point.Position())
	case r.txn != nil && !point.Includes(r.txn):
		return fmt.Errorf("%s lacks %s, which it follows", point.Position(), r.txn.ID())
	}
	kept, err := r.driver.Parse(point.Position()) // a point is valid only until the next
	if err != nil {
		return err
	}
	if r.txn != nil && len(r.changes) > 0 {
		if r.last.Includes(r.txn) {
			return fmt.Errorf("%s came after %s, which has it", r.txn.ID(), r.last.Position())
		}
		r.records = append(r.records, Record{*r.txn, strings.Join(r.changes, "; "), kept, r.catalog})
	}
	if r.txn, r.last = nil, kept; r.end != nil && point.Contains(r.end) {
		return errEnd
	}
	return nil
}
