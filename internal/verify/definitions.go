package verify

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/dialect"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

// pairing says how a source's definitions turn into its target's.
type pairing struct {
	source, target dialect.Server
	collations     dialect.Collations
}

// expected returns a column as the target is to have it.
func (p pairing) expected(column change.Column) change.Column {
	return p.target.Adapt(column, p.collations)
}

// differences lists how the target's definition departs from the source's. The names of indexes and constraints
// do not count, since servers make some up.
func (p pairing) differences(source, target *change.Table) (found []string) {
	differ := func(what, want, got string) {
		if want != got {
			found = append(found, fmt.Sprintf("%s is %s in the source, but %s in the target", what, want, got))
		}
	}
	// The two kinds of server spell defaults and expressions differently.
	var wantText, gotText shown
	if source.Origin != nil {
		source, target = withoutSecondaryIndexes(source), withoutSecondaryIndexes(target)
	} else if p.source.MariaDB == p.target.MariaDB {
		wantText, gotText = readShown(source), readShown(target)
	}
	var order []int
	for _, column := range source.Columns {
		what, at := "column "+sqltext.Quote(column.Name), target.ColumnIndex(column.Name)
		if at < 0 {
			found = append(found, what+" is missing from the target")
			continue
		}
		order = append(order, at)
		want, got := describeColumn(p.expected(column)), describeColumn(target.Columns[at])
		if want == got {
			want, got = wantText.columns[column.Name], gotText.columns[target.Columns[at].Name]
		}
		differ(what, want, got)
	}
	if !slices.IsSorted(order) {
		found = append(found, "the columns are in another order in the target")
	}
	differ("the engine", source.Engine, target.Engine)
	differ("the default collation", p.collations.Map(source.Collation), target.Collation)
	return append(found, unmatched(append(describeKeys(source), wantText.others...), append(describeKeys(target), gotText.others...))...)
}

func unmatched(source, target []string) (found []string) {
	surplus := map[string]int{}
	for _, part := range source {
		surplus[part]++
	}
	for _, part := range target {
		surplus[part]--
	}
	for _, part := range slices.Sorted(maps.Keys(surplus)) {
		if surplus[part] > 0 {
			found = append(found, part+" is missing from the target")
		} else if surplus[part] < 0 {
			found = append(found, part+" is only in the target")
		}
	}
	return found
}

func describeColumn(c change.Column) string {
	text := string(c.Type)
	switch {
	case len(c.Members) > 0:
		text += fmt.Sprintf("%q", c.Members)
	case c.Shape != "":
		text = c.Shape
	case c.Scale > 0 && c.Length > 0:
		text += fmt.Sprintf("(%d,%d)", c.Length, c.Scale)
	case c.Scale > 0 || c.Length > 0:
		text += fmt.Sprintf("(%d)", max(c.Length, int64(c.Scale)))
	}
	for _, trait := range []struct {
		holds bool
		word  string
	}{
		{c.Unsigned, "unsigned"}, {c.Zerofill, "zerofill"}, {c.Collation != "", "COLLATE " + c.Collation}, {c.Generated, "GENERATED"},
		{c.Virtual, "VIRTUAL"}, {!c.Nullable, "NOT NULL"}, {c.AutoIncrement, "AUTO_INCREMENT"}, {c.Invisible, "INVISIBLE"},
	} {
		if trait.holds {
			text += " " + trait.word
		}
	}
	return text
}

func describeKeys(table *change.Table) (keys []string) {
	for _, index := range table.Indexes {
		keys = append(keys, describeIndex(index))
	}
	for _, key := range table.ForeignKeys {
		text := strings.ToLower(fmt.Sprintf("the foreign key (%s) to %s (%s)", strings.Join(key.Columns, ", "), key.Parent, strings.Join(key.ParentColumns, ", ")))
		if key.CascadesDelete {
			text += " with an action on delete"
		}
		if key.NullsOnUpdate {
			text += " that sets NULL on update"
		} else if key.CascadesUpdate {
			text += " that cascades on update"
		}
		keys = append(keys, text)
	}
	return keys
}

func describeIndex(index change.Index) string {
	parts := make([]string, len(index.Parts))
	for i, part := range index.Parts {
		if parts[i] = strings.ToLower(part.Column); part.Column == "" {
			parts[i] = "an expression"
		}
		if part.Prefix > 0 {
			parts[i] += fmt.Sprintf("(%d)", part.Prefix)
		}
		if part.Descending {
			parts[i] += " DESC"
		}
	}
	kind := "the index"
	if index.Name == "PRIMARY" {
		kind = "the primary key"
	} else if index.Unique {
		kind = "the unique index"
	}
	return kind + " (" + strings.Join(parts, ", ") + ")"
}

// shown is what only the text of SHOW CREATE TABLE says.
type shown struct {
	columns map[string]string // by name
	others  []string          // checks, actions of foreign keys, and partitioning
}

var (
	// incidental varies between equal tables with the way that they came to be, or is compared elsewhere.
	incidental    = regexp.MustCompile(` (?:CHARACTER SET|COLLATE) \w+| DEFAULT NULL\b|\b_(?:utf8|utf8mb3|utf8mb4|latin1|ascii)\b|,$`)
	checkClause   = regexp.MustCompile("^  CONSTRAINT `(?:[^`]|``)*` (CHECK .*)")
	nullingClause = regexp.MustCompile("^  CONSTRAINT `(?:[^`]|``)*` (FOREIGN KEY .*) REFERENCES .*( ON DELETE SET NULL)")
	partitioning  = regexp.MustCompile(`(?s)\n(?:/\*!\d+)? ?(PARTITION BY .*?)(?: \*/)?$`)
)

func readShown(table *change.Table) shown {
	s := shown{columns: map[string]string{}}
	create := string(table.Create)
	for _, column := range table.Columns {
		_, rest, _ := strings.Cut(create, "\n  "+sqltext.Quote(column.Name)+" ")
		line, _, _ := strings.Cut(rest, "\n")
		s.columns[column.Name] = incidental.ReplaceAllString(line, "")
	}
	for line := range strings.SplitSeq(create, "\n") {
		if match := checkClause.FindStringSubmatch(line); match != nil {
			s.others = append(s.others, incidental.ReplaceAllString(match[1], ""))
		} else if match := nullingClause.FindStringSubmatch(line); match != nil {
			s.others = append(s.others, match[1]+match[2])
		}
	}
	if match := partitioning.FindStringSubmatch(create); match != nil {
		s.others = append(s.others, strings.Join(strings.Fields(match[1]), " "))
	}
	return s
}

// layout is a table as each side is read: the source's columns, in the source's order.
type layout struct {
	source, target *change.Table
	// sortedAlike says that a range of keys means the same on both sides.
	sortedAlike bool
}

// layOut reports false if the target's rows cannot be read as the source's.
func (p pairing) layOut(source, target *change.Table) (layout, bool) {
	l := layout{source: source, sortedAlike: true}
	for i, column := range source.Columns {
		at := target.ColumnIndex(column.Name)
		if at < 0 {
			return l, false
		}
		want, got := p.expected(column), target.Columns[at]
		if want.Type != got.Type || want.Charset != got.Charset || want.Scale != got.Scale || !slices.Equal(want.Members, got.Members) {
			return l, false
		}
		if slices.Contains(source.Key, i) && (column.Collation != got.Collation || !rangesCarryOver(&column)) {
			l.sortedAlike = false
		}
	}
	indexes, theirs := describeKeys(source), describeKeys(target)
	for i, index := range source.Indexes {
		if index.Unique && !slices.Contains(theirs, indexes[i]) {
			return l, false
		}
	}
	read := *source
	read.Indexes, read.Engine = target.Indexes, target.Engine
	l.target = &read
	return l, true
}

var autoIncrementOption = regexp.MustCompile(`(\n\) ENGINE=\w+) AUTO_INCREMENT=\d+`)

// sameDefinition compares two readings of one side's table. Nil is none.
func sameDefinition(a, b *change.Table) bool {
	if a == nil || b == nil {
		return a == b
	}
	return slices.Equal(autoIncrementOption.ReplaceAll(a.Create, []byte("$1")), autoIncrementOption.ReplaceAll(b.Create, []byte("$1")))
}
