// Package shape applies a changefeed's column lists, row filters and masks to definitions, statements and rows.
// It keeps the source's names, and does no I/O.
//
// A column is hidden if it is withheld or masked. Invariants:
//  1. A [Shape] is a function of the rules, a definition and the table's [Lineage], which its checkpoint keeps.
//     So the stream, a copy and a comparison agree.
//  2. What the rules cannot be shown to cover is not delivered: the table is refused, or waits for approval.
//  3. A statement is passed on only if its shaped text gives the shaped definition. Else the table starts over.
//  4. No error holds a value of a row.
package shape

import (
	"regexp"
	"slices"
	"sync"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
)

// Rules are one changefeed's. They are safe for concurrent use.
type Rules struct {
	rules policy // those that shape
	keys  *keys  // nil without a hash key
	// masks and hides say whether any rule masks, and whether any masks or withholds.
	masks, hides bool
	// keepsTables is set for a sink that holds tables, and so runs cascades and has partitions.
	keepsTables bool

	mu   sync.Mutex
	last map[change.Name]compiled
}

// New returns a changefeed's rules. It may have none, which is how a table's last rule is seen to be gone.
func New(feed *config.Changefeed) *Rules {
	r := &Rules{keys: newKeys(feed.HashKey.Reveal()), keepsTables: feed.Sink.URI.Scheme == config.SchemeMySQL, last: map[change.Name]compiled{}}
	for i := range feed.Rules {
		rule := &feed.Rules[i]
		if hidesAny(rule) || rule.Where != "" {
			r.rules = append(r.rules, rule)
		}
		r.masks, r.hides = r.masks || len(rule.Masks) > 0, r.hides || hidesAny(rule)
	}
	return r
}

func hidesAny(rule *config.Rule) bool {
	return len(rule.Masks) > 0 || rule.Include != nil || rule.Exclude != nil
}

// Any reports whether some rule shapes tables.
func (r *Rules) Any() bool { return r != nil && len(r.rules) > 0 }

// Hides reports whether some rule withholds or masks columns.
func (r *Rules) Hides() bool { return r != nil && r.hides }

// HidesIn reports whether such a rule matches a table.
func (r *Rules) HidesIn(name change.Name, l *Lineage) bool {
	return slices.ContainsFunc(r.policyOf(name, l.value().Forebears), hidesAny)
}

// shadowName matches the tables that gh-ost and pt-online-schema-change make of another.
var shadowName = regexp.MustCompile(`^(_+.+?)_(?:gho|ghk|new|old|(?:\d{14}_)?del)$`)

// originals returns the tables of which this one may be a shadow. pt-online-schema-change adds underscores
// until a name is free.
func originals(name change.Name) (names []change.Name) {
	match := shadowName.FindStringSubmatch(name.Table)
	if match == nil {
		return nil
	}
	for table := match[1]; len(table) > 1 && table[0] == '_'; {
		table = table[1:]
		names = append(names, change.Name{Schema: name.Schema, Table: table})
	}
	return names
}

// withOriginals returns all the names whose rules a table obeys.
func withOriginals(name change.Name, forebears []change.Name) (names []change.Name) {
	for _, own := range append([]change.Name{name}, forebears...) {
		names = append(append(names, own), originals(own)...)
	}
	return names
}

// policy is the rules that one table obeys.
type policy []*config.Rule

func (r *Rules) policyOf(name change.Name, forebears []change.Name) (p policy) {
	if len(r.rules) == 0 || name.IsDatabase() {
		return nil
	}
	names := withOriginals(name, forebears)
	for _, rule := range r.rules {
		if slices.ContainsFunc(names, func(n change.Name) bool { return rule.Tables.Match(n.Schema, n.Table) }) {
			p = append(p, rule)
		}
	}
	return p
}

func (p policy) withholds(column string) bool {
	return slices.ContainsFunc(p, func(rule *config.Rule) bool {
		return contains(rule.Exclude, column) || rule.Include != nil && !contains(rule.Include, column)
	})
}

// masksOf returns the column's distinct masks, of which there should be one at most.
func (p policy) masksOf(column string) (masks []config.Mask) {
	for _, rule := range p {
		for _, m := range rule.Masks {
			if same(m.Column, column) {
				if m.Column = ""; !slices.Contains(masks, m) {
					masks = append(masks, m)
				}
			}
		}
	}
	return masks
}

func (p policy) hides(column string) bool { return p.withholds(column) || len(p.masksOf(column)) > 0 }

func (p policy) conditions() (conditions []string) {
	for _, rule := range p {
		if rule.Where != "" {
			conditions = append(conditions, rule.Where)
		}
	}
	slices.Sort(conditions)
	return slices.Compact(conditions)
}

// guarded returns the columns that the rules hide by name.
func (p policy) guarded() (names []string) {
	for _, rule := range p {
		names = with(names, rule.Exclude...)
		for _, m := range rule.Masks {
			names = with(names, m.Column)
		}
	}
	return names
}

// Spells reports whether the rule has one of the tables' names without a wildcard, in whichever database.
func Spells(rule *config.Rule, names ...change.Name) bool {
	return slices.ContainsFunc(rule.Tables.Parts(), func(p config.Pattern) bool {
		return !p.Excludes && p.Table != "" && slices.ContainsFunc(names, func(n change.Name) bool {
			return p.Match(n.Schema, n.Table) && rule.Tables.Match(n.Schema, n.Table)
		})
	})
}
