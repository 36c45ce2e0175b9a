package shape

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/shape/rowfilter"
)

// Shape is the rules of one table, compiled for one definition. Nil is the shape of a table that they leave alone.
type Shape struct {
	source   *change.Table
	table    *change.Table // as the sink is to have it
	redacted *change.Table

	treatments []treatment // by the source's columns
	masks      []maskFunc  // likewise
	conditions []string
	filters    []*rowfilter.Filter
	hashesKey  bool
	// guarded is set if columns are hidden, were, or may come to be. DDL then always passes through the rules.
	guarded bool
	digest  string
}

// treatment is what happens to a column. Its zero value is nothing.
type treatment struct {
	withheld bool
	mask     config.Mask // without its Column
}

func (t treatment) hidden() bool { return t != treatment{} }

func (t treatment) hashed() bool { return t.mask.Kind == config.MaskHash }

// Compile returns a table's shape, or why its rules cannot work.
func (r *Rules) Compile(table *change.Table, lineage *Lineage) (*Shape, error) {
	l := lineage.value()
	p := r.policyOf(table.Name, l.Forebears)
	if len(p) == 0 && (len(r.rules) == 0 || len(table.ForeignKeys) == 0) {
		return nil, nil
	}
	s := &Shape{source: table, conditions: p.conditions()}
	s.guarded = slices.ContainsFunc(p.guarded(), func(column string) bool { return contains(l.Guarded, column) }) ||
		slices.ContainsFunc(p, func(rule *config.Rule) bool { return rule.Include != nil })
	for i := range table.Columns {
		if err := s.addColumn(r, i, p, l); err != nil {
			return nil, err
		}
	}
	for _, condition := range s.conditions {
		filter, err := rowfilter.Compile(condition, table)
		if err != nil {
			return nil, fmt.Errorf("the row filter cannot work: %w", err)
		}
		s.filters = append(s.filters, filter)
	}
	keys, err := s.deliveredForeignKeys(r, l)
	if err != nil || !s.hides() && len(s.filters) == 0 {
		return nil, err
	}
	if err := s.define(keys, r.keepsTables); err != nil {
		return nil, err
	}
	s.redact()
	s.digest = s.digestWith(r.keys)
	return s, nil
}

func (s *Shape) addColumn(r *Rules, i int, p policy, l Lineage) error {
	column := &s.source.Columns[i]
	t, masks, bases := treatment{withheld: p.withholds(column.Name)}, p.masksOf(column.Name), l.basesOf(column.Name, p)
	isKey := slices.Contains(s.source.Key, i)
	var mask maskFunc
	switch {
	case t.withheld:
	case len(masks) > 1:
		return fmt.Errorf("two rules give column `%s` different masks; keep one", column.Name)
	case len(masks) == 1 && column.Generated:
		return fmt.Errorf("column `%s` is generated, so it cannot be masked; exclude it, or mask the columns that it is computed from, which withholds it", column.Name)
	case len(masks) == 1 && (len(bases) == 0 || masks[0].Kind != config.MaskKeepLast): // which would show a part of the bases
		var err error
		t.mask = masks[0]
		if mask, err = r.compileMask(t.mask, s.source, column); err != nil {
			return fmt.Errorf("column `%s` cannot have the mask %s: %w", column.Name, t.mask.Kind, err)
		}
	case len(bases) > 0 && (isKey || slices.ContainsFunc(p, func(rule *config.Rule) bool { return contains(rule.Include, column.Name) })):
		return fmt.Errorf("column `%s` is computed from `%s`, which the rules hide, so it cannot be delivered; leave it out, or the table if it is a key", column.Name, bases[0])
	case len(bases) > 0:
		t.withheld = true
	}
	if t.withheld && isKey {
		return fmt.Errorf("column `%s` identifies the rows, so it cannot be withheld; include it, with the mask hash if need be", column.Name)
	}
	s.treatments, s.masks = append(s.treatments, t), append(s.masks, mask)
	s.guarded, s.hashesKey = s.guarded || t.hidden(), s.hashesKey || isKey && t.hashed()
	return nil
}

func (s *Shape) hides() bool { return s != nil && s.guarded }

// treatmentOf returns the zero treatment for a name that is no column's.
func (s *Shape) treatmentOf(column string) treatment {
	if s != nil {
		if at := s.source.ColumnIndex(column); at >= 0 {
			return s.treatments[at]
		}
	}
	return treatment{}
}

func (s *Shape) isWithheld(column string) bool { return s.treatmentOf(column).withheld }

func (s *Shape) isHidden(column string) bool { return s.treatmentOf(column).hidden() }

func (s *Shape) isFiltered(column string) bool {
	return s != nil && slices.ContainsFunc(s.filters, func(f *rowfilter.Filter) bool { return slices.Contains(f.Reads(), s.source.ColumnIndex(column)) })
}

// keepsIndex is false for an index on an expression too, since a definition does not say what that reads.
func (s *Shape) keepsIndex(columns []string) bool {
	return !s.hides() || !slices.ContainsFunc(columns, func(column string) bool { return column == "" || s.isWithheld(column) })
}

func columnsOf(index change.Index) (columns []string) {
	for _, part := range index.Parts {
		columns = append(columns, part.Column)
	}
	return columns
}

// define works out the definition for the sink.
func (s *Shape) define(keys []change.ForeignKey, keepsTables bool) (err error) {
	table := *s.source
	table.Columns, table.Key, table.ForeignKeys, table.Redacted = nil, nil, keys, false
	places := make([]int, len(s.source.Columns))
	for i, column := range s.source.Columns {
		if places[i] = len(table.Columns); s.treatments[i].hidden() {
			column = asMasked(column.WithoutDefault(), s.treatments[i].mask)
		}
		if !s.treatments[i].withheld {
			table.Columns = append(table.Columns, column)
		}
	}
	if len(table.Columns) == 0 {
		return errors.New("the rules withhold every column; include one, or leave the table out")
	}
	for _, i := range s.source.Key {
		table.Key = append(table.Key, places[i])
	}
	table.Indexes = filtered(table.Indexes, func(index change.Index) bool { return s.keepsIndex(columnsOf(index)) })
	if s.table = &table; s.hides() && table.Create != nil {
		table.Create, err = s.shapeCreate(keepsTables)
	}
	return err
}

func (s *Shape) digestWith(keys *keys) string {
	var text strings.Builder
	for i, t := range s.treatments {
		if t.hidden() {
			fmt.Fprintf(&text, "%q %t %q %q %d\n", strings.ToLower(s.source.Columns[i].Name), t.withheld, t.mask.Kind, t.mask.Constant, t.mask.Keep)
		}
		if t.hashed() {
			text.Write(keys.fingerprint)
		}
	}
	fmt.Fprintf(&text, "%q %d", s.conditions, len(s.source.ForeignKeys)-len(s.table.ForeignKeys))
	return fmt.Sprintf("%.12x", sha256.Sum256([]byte(text.String())))
}

func (s *Shape) sum() string {
	if s == nil {
		return ""
	}
	return s.digest
}

// Table returns a definition as the sink is to have it, given the one that the shape was compiled from.
func (s *Shape) Table(source *change.Table) *change.Table {
	if s == nil {
		return source
	}
	return s.table
}

// Source returns the definition that the shape was compiled from.
func (s *Shape) Source() *change.Table { return s.source }

// HashesKey reports whether the sink knows the rows by other keys than the source does.
func (s *Shape) HashesKey() bool { return s != nil && s.hashesKey }

// Conditions returns those that a row must meet.
func (s *Shape) Conditions() []string {
	if s == nil {
		return nil
	}
	return s.conditions
}

// needsOldValues reports whether the row filter reads more of a changed row than its key.
func (s *Shape) needsOldValues() bool {
	return s != nil && slices.ContainsFunc(s.filters, func(f *rowfilter.Filter) bool {
		return slices.ContainsFunc(f.Reads(), func(i int) bool { return !slices.Contains(s.source.Key, i) })
	})
}

// Hidden returns the names of the columns that are withheld, and of those that are masked.
func (s *Shape) Hidden() (withheld, masked []string) {
	if s == nil {
		return nil, nil
	}
	for i, t := range s.treatments {
		if name := s.source.Columns[i].Name; t.withheld {
			withheld = append(withheld, name)
		} else if t.hidden() {
			masked = append(masked, name)
		}
	}
	return withheld, masked
}
