package shape

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/base/spelling"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/shape/rowfilter"
)

// Doubts is what has happened to a table, since the sink was last given it, that the rules may not cover.
type Doubts struct {
	// New is set for a table that may have been filled from any other.
	New bool `json:"new,omitempty"`
	// Stray is set for one that came from outside the changefeed, or was made like one that has hidden columns.
	Stray bool `json:"stray,omitempty"`
	// Swapped is set for one that takes the place of a table with hidden columns, and whose own DDL was not followed.
	// Any of its columns may be a hidden one under another name, even if the definitions are equal.
	Swapped bool `json:"swapped,omitempty"`
	// Moved are the columns that a rename has taken out from under their rules.
	Moved []Move `json:"moved,omitempty"`
	// Known are the columns that it had before a time in which its DDL was not followed.
	Known []string `json:"known,omitempty"`
	// Pattern is one of a rule's that matched no table, and looks like a slip for this one.
	Pattern string `json:"pattern,omitempty"`
}

// Move is a column's rename.
type Move struct {
	From string `json:"from"`
	To   string `json:"to"`
	Role role   `json:"role,omitempty"`
}

// role is what the rules did with a column under its old name.
type role string

const (
	hiddenRole   role = "hidden"
	includedRole role = "included"
	filteredRole role = "filtered"
)

// Doubt returns why a table must wait for approval or for other rules, or nothing.
func (r *Rules) Doubt(table *change.Table, lineage *Lineage) string {
	if !r.Any() || table.Name.IsDatabase() {
		return ""
	}
	l := lineage.value()
	p := r.policyOf(table.Name, l.Forebears)
	var reasons []string
	missing := r.missing(table, l)
	for _, m := range l.Doubts.Moved {
		if reason := m.doubt(p); reason != "" && table.ColumnIndex(m.To) >= 0 {
			reasons, missing = append(reasons, reason), filtered(missing, func(column string) bool { return !same(column, m.From) })
		}
	}
	if len(missing) > 0 {
		reasons = append(reasons, fmt.Sprintf("a rule hides %s, which the table lacks, and may have under another name; "+
			"correct the rule, or approve sending the other columns as they are", quoted(missing)))
	}
	bare := filtered(columnNames(table), func(column string) bool { return !p.hides(column) && l.basesOf(column, p) == nil })
	for _, reason := range []string{
		r.doubtOrigin(table, l.Doubts, bare), doubtSwap(l.Doubts, p), r.doubtGap(l, bare), doubtLoss(table, l.Doubts, p), r.doubtPattern(l.Doubts.Pattern, bare),
	} {
		if reason != "" {
			reasons = append(reasons, reason)
		}
	}
	return strings.Join(reasons, ". Also, ")
}

func (m Move) doubt(p policy) string {
	switch {
	case m.Role == hiddenRole && !p.hides(m.To):
		return fmt.Sprintf("column `%s`, which the rules hide, is now called `%s`; rename it in the rules too, or approve sending it as it is", m.From, m.To)
	case m.Role == hiddenRole && p.hides(m.From) && !p.withholds(m.To) && (p.withholds(m.From) || !slices.Equal(p.masksOf(m.From), p.masksOf(m.To))):
		return fmt.Sprintf("column `%s` is now called `%s`, which the rules hide in another way; hide both alike, or approve sending it under that mask", m.From, m.To)
	case m.Role == includedRole && !p.withholds(m.From) && p.withholds(m.To):
		return fmt.Sprintf("column `%s`, which the rules include, is now called `%s`; rename it in the rules too, or approve withholding it", m.From, m.To)
	case m.Role == filteredRole && p.reads(m.From) && !p.reads(m.To):
		return fmt.Sprintf("column `%s`, which the row filter reads, is now called `%s`; rename it in the filter too, or approve the filter as it is", m.From, m.To)
	}
	return ""
}

func (p policy) reads(column string) bool {
	return slices.ContainsFunc(p.conditions(), func(condition string) bool {
		columns, _ := rowfilter.Columns(condition) // Compile reports the error
		return contains(columns, column)
	})
}

// missing returns the columns that rules hide by name, and that the table should have but lacks.
func (r *Rules) missing(table *change.Table, l Lineage) (columns []string) {
	for _, rule := range r.policyOf(table.Name, l.Forebears) {
		spelt := Spells(rule, withOriginals(table.Name, l.Forebears)...)
		columns = with(columns, filtered(policy{rule}.guarded(), func(column string) bool {
			return table.ColumnIndex(column) < 0 && !contains(l.Gone, column) && (spelt || contains(l.Guarded, column))
		})...)
	}
	return columns
}

// doubtOrigin takes the columns that would be delivered as they are.
func (r *Rules) doubtOrigin(table *change.Table, d Doubts, bare []string) string {
	expected := slices.ContainsFunc(r.rules, func(rule *config.Rule) bool { return hidesAny(rule) && Spells(rule, table.Name) })
	suspect := d.Stray && r.hides || d.New && (r.masks || len(r.guardedElsewhere(bare)) > 0)
	if !suspect || expected || isChangelog(table) {
		return ""
	}
	return "the table is new, and may hold values that the rules hide in another; give it a rule that hides them, or approve sending it as it is"
}

func doubtSwap(d Doubts, p policy) string {
	if !d.Swapped || !slices.ContainsFunc(p, hidesAny) {
		return ""
	}
	return "the table is, or was replaced by, a shadow whose DDL was not followed, so any column may now hold what the rules hide; " +
		"see that the rules still fit, then approve"
}

// doubtLoss does for the columns that an include list leaves out what [Rules.missing] does for those hidden by name.
func doubtLoss(table *change.Table, d Doubts, p policy) string {
	lost := filtered(d.Known, func(column string) bool {
		return table.ColumnIndex(column) < 0 && p.withholds(column) && !contains(p.guarded(), column)
	})
	if len(lost) == 0 {
		return ""
	}
	return fmt.Sprintf("the table lost %s, which the rules withhold, while its DDL was not followed, perhaps by a rename; "+
		"see that the rules still fit, then approve", quoted(lost))
}

func (r *Rules) guardedElsewhere(columns []string) []string {
	guarded := r.rules.guarded()
	return filtered(columns, func(column string) bool { return contains(guarded, column) })
}

var changelogName = regexp.MustCompile(`^_.+_ghc$`)

// isChangelog recognises the table in which gh-ost notes its progress.
func isChangelog(table *change.Table) bool {
	return changelogName.MatchString(table.Name.Table) && !slices.ContainsFunc(table.Columns, func(c change.Column) bool {
		return !contains([]string{"id", "last_update", "hint", "value"}, c.Name)
	})
}

func (r *Rules) doubtGap(l Lineage, bare []string) string {
	added := filtered(bare, func(column string) bool { return l.Doubts.Known != nil && !contains(l.Doubts.Known, column) })
	if len(l.Guarded) == 0 {
		added = r.guardedElsewhere(added)
	}
	if len(added) == 0 {
		return ""
	}
	return fmt.Sprintf("the table got %s while its DDL was not followed, perhaps by a rename of what the rules hide; "+
		"hide that too, or approve sending it as it is", quoted(added))
}

func (r *Rules) doubtPattern(pattern string, bare []string) string {
	for _, rule := range r.rules {
		meant := filtered(policy{rule}.guarded(), func(column string) bool { return contains(bare, column) })
		if len(meant) > 0 && slices.Contains(rule.Tables.Patterns(), pattern) {
			return fmt.Sprintf("the rule for %q, which matches no table, hides %s and may be meant for this one; correct it, or approve sending the table as it is",
				pattern, quoted(meant))
		}
	}
	return ""
}

// Unforeseen returns the lineage of a table that has turned up with no statement to say where from.
func (r *Rules) Unforeseen() *Lineage { return Lineage{Doubts: Doubts{New: r.hides}}.shared() }

// Untraced returns the lineage of a table that a statement which cannot be read may have made of any other.
func (r *Rules) Untraced() *Lineage { return Lineage{Doubts: Doubts{Stray: r.hides}}.shared() }

// IsNew reports whether the table has yet to be found harmless, or approved.
func (l *Lineage) IsNew() bool { return l != nil && l.Doubts.New }

// IsSwapped reports whether the table has taken another's place, and has yet to be approved.
func (l *Lineage) IsSwapped() bool { return l != nil && l.Doubts.Swapped }

// Interrupt returns the lineage of a table whose DDL may go unseen from now on. Its definition may be unknown.
func (r *Rules) Interrupt(table *change.Table, lineage *Lineage) *Lineage {
	l := lineage.value()
	if !r.hides || table == nil || table.Name.IsDatabase() || l.Doubts.Known != nil {
		return lineage
	}
	l.Doubts.Known = columnNames(table)
	return &l
}

var unfinishedShadow = regexp.MustCompile(`_(?:gho|new)$`)

// Listed takes all of a changefeed's tables, and returns the lineages of those that a rule seems to have missed by a slip,
// and of the shadows that are found already made.
func (r *Rules) Listed(names []change.Name) map[change.Name]*Lineage {
	suspects := map[change.Name]*Lineage{}
	for _, rule := range r.rules {
		for _, p := range rule.Tables.Parts() {
			if p.Excludes || p.Schema == "" || p.Table == "" || slices.Contains(names, change.Name{Schema: p.Schema, Table: p.Table}) {
				continue
			}
			for _, name := range names {
				if _, near := spelling.Nearest(p.Schema+"."+p.Table, []string{name.String()}); near && !name.IsDatabase() {
					suspects[name] = &Lineage{Doubts: Doubts{Pattern: p.Text}}
				}
			}
		}
	}
	for _, name := range names {
		if r.hides && unfinishedShadow.MatchString(name.Table) && r.HidesIn(name, nil) &&
			slices.ContainsFunc(originals(name), func(original change.Name) bool { return slices.Contains(names, original) }) {
			l := suspects[name].value()
			l.Doubts.Swapped = true
			suspects[name] = &l
		}
	}
	return suspects
}
