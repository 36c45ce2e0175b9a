package check

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/base/spelling"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/shape"
	"github.com/tailrace-cdc/tailrace/internal/shape/rowfilter"
)

const (
	previewedTables = 20
	previewedRows   = 3
	// SampledRows is how many of a table's first rows are searched for some that pass its filter.
	SampledRows = 1000
)

// Preview is a table as its rules shape it.
type Preview struct {
	Table            *change.Table
	Withheld, Masked []string
	Conditions       []string
	Rows             []change.Image
}

// shaped returns the definitions that were read, as the rules leave them. It leaves out the tables that they refuse.
func (f *feed) shaped() (definitions []*change.Table) {
	for _, t := range f.definitions() {
		if s, ruled := f.shapes[t.Name]; !ruled || s != nil {
			definitions = append(definitions, s.Table(t))
		}
	}
	return definitions
}

// checkRules compiles each table's column lists, row filters and masks.
func (f *feed) checkRules(ctx context.Context, held *inventory) {
	rules := shape.New(f.config)
	if !rules.Any() {
		return
	}
	// With a misspelt name, a preview would show the very values that were to be hidden.
	doubtful, previews := map[change.Name]bool{}, !f.brief
	for i := range f.config.Rules {
		lacking, astray := f.checkNames(&f.config.Rules[i], held)
		for _, name := range lacking {
			doubtful[name] = true
		}
		previews = previews && !astray
	}
	f.shapes = map[change.Name]*shape.Shape{}
	described := map[change.Name]shape.Past{}
	for _, t := range f.definitions() {
		described[t.Name] = shape.Past{Exists: true, Table: t, Lineage: rules.Described(t, nil, shape.NoPast)}
	}
	for _, t := range f.definitions() {
		lineage := described[t.Name].Lineage
		s, err := rules.Compile(t, lineage)
		if err == nil {
			err = rules.RefuseChild(t, s, func(name change.Name) shape.Past { return described[name] })
		}
		switch {
		case err != nil:
			if f.shapes[t.Name] = nil; !doubtful[t.Name] {
				f.add(Problem, fmt.Sprintf("the rules of %s: %v", t.Name, err), "")
			}
		case s != nil:
			if f.shapes[t.Name] = s; previews && !doubtful[t.Name] && rules.Doubt(t, lineage) == "" && len(f.Previews) < previewedTables {
				f.preview(ctx, s)
			}
		}
	}
}

// checkNames reports the columns that a rule names and its tables lack, and returns those tables. The rule is astray
// if it names columns under a pattern that matches nothing, and so may be meant for any table.
func (f *feed) checkNames(rule *config.Rule, held *inventory) (lacking []change.Name, astray bool) {
	read, err := rowfilter.Columns(rule.Where)
	matched := slices.DeleteFunc(slices.Clone(f.Tables), func(t *Table) bool { return !rule.Tables.Match(t.Name.Schema, t.Name.Table) })
	title := fmt.Sprintf("the rule for %s", list(rule.Tables.Patterns()))
	if rule.Where != "" && err != nil {
		f.add(Problem, fmt.Sprintf("the row filter of %s cannot work: %v", title, err), "")
		return namesIn(matched), false
	}
	columns := slices.Concat(rule.Include, rule.Exclude, read)
	for _, m := range rule.Masks {
		columns = append(columns, m.Column)
	}
	if len(columns) == 0 {
		return nil, false
	}
	for _, p := range rule.Tables.Parts() {
		if p.Excludes || slices.ContainsFunc(f.Tables, func(t *Table) bool { return p.Match(t.Name.Schema, t.Name.Table) }) {
			continue
		}
		remedy := "correct it; a table that was renamed keeps its rules, which should take its new name"
		if meant := nearest(p, held); meant != "" && meant != p.Text {
			remedy = fmt.Sprintf("did you mean %q? Case matters", meant)
		}
		f.add(Problem, fmt.Sprintf("a rule names columns of %q, which matches none of the changefeed's tables", p.Text), remedy)
		astray = true
	}
	if slices.ContainsFunc(matched, func(t *Table) bool { return t.Definition == nil }) {
		return nil, astray
	}
	for _, column := range slices.Compact(slices.Sorted(slices.Values(columns))) {
		without := slices.DeleteFunc(slices.Clone(matched), func(t *Table) bool { return t.Definition.ColumnIndex(column) >= 0 })
		// Under a wildcard, a list or mask may be meant for just some of the tables.
		if len(without) < len(matched) && !slices.Contains(read, column) {
			without = slices.DeleteFunc(without, func(t *Table) bool { return !shape.Spells(rule, t.Name) })
		}
		if len(without) > 0 {
			f.add(Problem, fmt.Sprintf("%s names the column `%s`, which %s %s", title, column, list(namesIn(without)), agree(without, "lacks", "lack")),
				columnRemedy(column, without))
			lacking = append(lacking, namesIn(without)...)
		}
	}
	return lacking, astray
}

func columnRemedy(column string, tables []*Table) string {
	var choices []string
	for _, t := range tables {
		for i := range t.Definition.Columns {
			choices = append(choices, t.Definition.Columns[i].Name)
		}
	}
	if meant, ok := spelling.Nearest(column, choices); ok {
		return fmt.Sprintf("did you mean `%s`? Correct the rule", meant)
	}
	return "correct the rule"
}

func namesIn(tables []*Table) (names []change.Name) {
	for _, t := range tables {
		names = append(names, t.Name)
	}
	return names
}

func (f *feed) preview(ctx context.Context, s *shape.Shape) {
	source := s.Source()
	p := Preview{Table: s.Table(source), Conditions: s.Conditions()}
	p.Withheld, p.Masked = s.Hidden()
	var failure error
	read := 0
	err := f.source.sample(ctx, source, func(row change.Image) bool {
		var shaped change.Image
		if shaped, failure = s.Image(nil, row); shaped != nil {
			p.Rows = append(p.Rows, bytes.Clone(shaped))
		}
		read++
		return failure == nil && len(p.Rows) < previewedRows && read < SampledRows
	})
	switch {
	case failure != nil:
		f.add(Problem, failure.Error(), "")
	case ctx.Err() != nil:
		f.Unfinished = true
	case err != nil:
		f.add(Warning, fmt.Sprintf("the rows of %s cannot be previewed: %v", source.Name, err), "")
	default:
		f.Previews = append(f.Previews, p)
	}
}
