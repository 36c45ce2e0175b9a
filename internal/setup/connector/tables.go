package connector

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/setup/draft"
)

// nameList is an include or exclude list. It is empty if it is not set.
type nameList struct {
	key         string
	expressions []expression
}

func (l nameList) matches(name string) bool {
	return slices.ContainsFunc(l.expressions, func(e expression) bool { return e.matcher.MatchString(name) })
}

func (l nameList) admits(name string) bool { return len(l.expressions) == 0 || l.matches(name) }

// exactGlobs returns those that match no more than the list does, and whether they are all.
func (l nameList) exactGlobs(unset string) (globs []string, all bool) {
	if len(l.expressions) == 0 {
		return []string{unset}, true
	}
	all = true
	for _, e := range l.expressions {
		if all = all && e.exact; e.exact {
			globs = append(globs, e.globs...)
		}
	}
	return globs, all
}

// selection is the connector's four lists. A table must pass them all.
type selection struct{ databases, tables, notDatabases, notTables nameList }

func (s *selection) takes(name change.Name) bool {
	return s.databases.admits(name.Schema) && s.tables.admits(name.String()) &&
		!s.notDatabases.matches(name.Schema) && !s.notTables.matches(name.String())
}

// keysOf names the lists that are set.
func keysOf(lists ...nameList) string {
	var keys []string
	for _, l := range lists {
		if len(l.expressions) > 0 {
			keys = append(keys, l.key)
		}
	}
	return strings.Join(keys, ", ")
}

// inclusions never match more than the include lists do. They are exact if they match no less, but for case.
func (s *selection) inclusions() (globs []tableGlob, exact bool) {
	databases, allDatabases := s.databases.exactGlobs(anyText)
	tables, allTables := s.tables.exactGlobs(anyText + "." + anyText)
	exact = allTables
	for _, table := range tables {
		for _, split := range splitGlob(table) {
			if isLiteral(split.schema) {
				if s.databases.admits(split.schema) {
					globs = append(globs, split)
				}
				continue
			}
			exact = exact && allDatabases
			for _, database := range databases {
				switch database = tidy(database); {
				case database == anyText:
					globs = append(globs, split)
				case split.schema == anyText || split.schema == database || isLiteral(database) && globMatches(split.schema, database):
					globs = append(globs, tableGlob{database, split.table})
				case !isLiteral(database):
					exact = false
				}
			}
		}
	}
	return slices.DeleteFunc(globs, func(g tableGlob) bool { return g.schema == "" }), exact
}

// exclusions never match less than the exclude lists do, but for case.
func (s *selection) exclusions() (globs []tableGlob, exact bool) {
	exact = true
	for _, e := range s.notDatabases.expressions {
		exact = exact && e.exact
		for _, glob := range e.globs {
			globs = append(globs, splitGlob(glob+"."+anyText)...)
		}
	}
	for _, e := range s.notTables.expressions {
		exact = exact && e.exact
		for _, glob := range e.globs {
			globs = append(globs, splitGlob(glob)...)
		}
	}
	return globs, exact
}

func (t *translator) readList(keys ...string) (list nameList, ok bool) {
	for _, key := range keys { // the later are older names
		if text, set := t.take(key); set && len(list.expressions) == 0 {
			expressions, err := parseExpressions(text, strings.HasPrefix(key, "table."))
			if err != nil {
				t.blocks(key, err.Error()+"; write `tables` yourself")
				return list, false
			}
			list = nameList{key, expressions}
		}
	}
	return list, true
}

// translateTables turns regular expressions into patterns, and proves them against the source's tables if those are known.
func (t *translator) translateTables() {
	var s selection
	var read [4]bool
	s.databases, read[0] = t.readList("database.include.list", "database.whitelist")
	s.tables, read[1] = t.readList("table.include.list", "table.whitelist")
	s.notDatabases, read[2] = t.readList("database.exclude.list", "database.blacklist")
	s.notTables, read[3] = t.readList("table.exclude.list", "table.blacklist")
	included, includesExactly := s.inclusions()
	excluded, excludesExactly := s.exclusions()
	for _, glob := range included {
		t.addPattern(glob.String())
	}
	for _, glob := range excluded {
		t.addPattern("!" + glob.String())
	}
	includeKeys, excludeKeys := keysOf(s.databases, s.tables), keysOf(s.notDatabases, s.notTables)
	const unseen = "and the source's tables could not be listed; run init again when they can, or "
	switch {
	case slices.Contains(read[:], false):
	case t.tables != nil:
		t.compareTables(&s, includesExactly, excludesExactly)
	case !includesExactly:
		t.blocks(includeKeys, "patterns cannot say the same, "+unseen+"complete `tables` yourself")
	case !excludesExactly:
		t.blocks(excludeKeys, "the patterns exclude more, "+unseen+"narrow them yourself")
	case excludeKeys != "":
		t.blocks(excludeKeys, "Debezium ignores case and patterns do not, "+unseen+"make sure that the exclusions are spelt as the tables are")
	case includeKeys != "":
		t.differs(includeKeys, "Debezium ignores case and patterns do not; `tailrace check` lists what they match")
	}
	if _, err := config.NewTableFilter(t.file.Tables); err != nil && !t.file.Withheld {
		t.blocks(includeKeys, "no table can pass; write `tables` yourself")
	}
	t.sampleTables(&s, included)
}

func (t *translator) addPattern(pattern string) {
	if !slices.Contains(t.file.Tables, pattern) {
		t.file.Tables = append(t.file.Tables, pattern)
	}
}

func (t *translator) compareTables(s *selection, includesExactly, excludesExactly bool) {
	disagreeing := func(wanted bool) (names []change.Name) {
		filter, _ := config.NewTableFilter(t.file.Tables) // without an inclusion it matches none
		return slices.DeleteFunc(slices.Clone(t.tables), func(n change.Name) bool {
			return s.takes(n) != wanted || filter.Match(n.Schema, n.Table) == wanted
		})
	}
	const byName = "so the tables that exist are named one by one, and new ones must be added to `tables`"
	missed := disagreeing(true)
	for _, name := range missed {
		t.file.Tables = append(t.file.Tables, draft.Pattern(name))
	}
	if len(disagreeing(true)) > 0 { // a loose exclusion hits them
		t.file.Tables = nil
		for _, name := range disagreeing(true) {
			t.file.Tables = append(t.file.Tables, draft.Pattern(name))
		}
		t.differs(keysOf(s.notDatabases, s.notTables), "patterns cannot say the same, "+byName)
		return
	}
	if !includesExactly || len(missed) > 0 {
		t.differs(keysOf(s.databases, s.tables), "patterns cannot say the same, or the case differs, "+byName)
	}
	if !excludesExactly {
		t.differs(keysOf(s.notDatabases, s.notTables), "the patterns exclude the same tables now, but may exclude more of those to come")
	}
	if surplus := disagreeing(false); len(surplus) > 0 {
		for _, name := range surplus {
			t.file.Tables = append(t.file.Tables, "!"+draft.Pattern(name))
		}
		t.blocks(keysOf(s.notDatabases, s.notTables), fmt.Sprintf("Debezium ignores case, so it also left out %s; that is excluded by name, "+
			"but correct the patterns' case, or new tables like it are sent", surplus[0]))
	}
}

// sampleTables notes the tables that are taken, and some that could be, for trying routes on.
func (t *translator) sampleTables(s *selection, included []tableGlob) {
	for _, filler := range []*strings.Replacer{
		strings.NewReplacer(anyCharacter, "q", anyText, "qzq"), strings.NewReplacer(anyCharacter, "7", anyText, "x_7"),
	} {
		for _, glob := range included {
			t.samples = append(t.samples, change.Name{Schema: filler.Replace(glob.schema), Table: filler.Replace(glob.table)})
		}
	}
	t.samples = slices.DeleteFunc(append(t.samples, t.tables...), func(n change.Name) bool { return !s.takes(n) })
}
