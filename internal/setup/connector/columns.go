package connector

import (
	"crypto/rand"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/setup/draft"
)

var (
	starsKey = regexp.MustCompile(`^column\.mask\.with\.(\d{1,4})\.chars$`)
	hashKey  = regexp.MustCompile(`^column\.mask\.hash\.(v2\.)?[^.]+\.with\.salt\..+$`)
)

// columnRule is what the connector's settings do to one table.
type columnRule struct {
	table            *change.Table
	include, exclude []string
	masks            map[string]string // in YAML, by column
}

// columnRules are those of all the tables that are taken, in order.
type columnRules []*columnRule

// translateColumns writes a rule for each table that column.* settings concern. Those match names by expressions, which
// only the source's definitions can resolve. Without them the settings are left to reportRest, which blocks.
func (t *translator) translateColumns(definitions map[change.Name]*change.Table) {
	filter, _ := config.NewTableFilter(t.file.Tables) // without an inclusion it matches none
	var rules columnRules
	for _, name := range t.tables {
		if !filter.Match(name.Schema, name.Table) {
			continue
		}
		if definitions[name] == nil {
			return
		}
		rules = append(rules, &columnRule{table: definitions[name], masks: map[string]string{}})
	}
	if len(rules) == 0 {
		return
	}
	t.translateIncluded(rules)
	for _, key := range []string{"column.exclude.list", "column.blacklist"} {
		t.hideColumns(key, rules, func(r *columnRule, column *change.Column) { r.exclude = append(r.exclude, column.Name) })
	}
	// Of two masks on a column, Debezium applies the asterisks.
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(t.properties))) {
		if stars := starsKey.FindStringSubmatch(key); stars != nil {
			count, _ := strconv.Atoi(stars[1])
			t.maskColumns(key, rules, fmt.Sprintf("{constant: %q}", strings.Repeat("*", count)))
		} else if hashKey.MatchString(key) && t.maskColumns(key, rules, config.MaskHash) {
			t.differs(withoutSalt(key), "the hashes differ from Debezium's, so they do not join with those already sent; choose HASH_KEY once, and keep it")
			t.file.Feed.Set("hash-key", draft.Template("${HASH_KEY}"), "such as the output of `openssl rand -hex 32`")
			t.file.Secret("HASH_KEY", rand.Text()) // only to check the file with
		}
	}
	t.writeRules(rules)
}

func (t *translator) readColumnList(key string) (list nameList, set bool) {
	text, set := t.take(key)
	expressions, err := parseExpressions(text, false)
	if err != nil {
		t.blocks(withoutSalt(key), err.Error()+"; write `rules` yourself")
	}
	return nameList{key, expressions}, set && err == nil
}

func qualified(table *change.Table, column *change.Column) string {
	return table.Name.String() + "." + column.Name
}

func (t *translator) translateIncluded(rules columnRules) {
	for _, key := range []string{"column.include.list", "column.whitelist"} {
		list, set := t.readColumnList(key)
		if !set {
			continue
		}
		for _, r := range rules {
			r.include = []string{}
			for i := range r.table.Columns {
				if column := &r.table.Columns[i]; list.matches(qualified(r.table, column)) {
					r.include = append(r.include, column.Name)
				}
			}
			if len(r.include) == 0 {
				t.blocks(key, fmt.Sprintf("it includes no column of %s, and a rule must; give it one, or leave the table out", r.table.Name))
			}
		}
		if slices.ContainsFunc(t.file.Tables, func(pattern string) bool { return pattern[0] != '!' && strings.ContainsAny(pattern, "*?") }) {
			t.blocks(key, "the tables that exist have rules, but a new one would be sent with all its columns; name the tables one by one, or add a rule for those to come")
		} else {
			t.differs(key, "the columns that match now are included by name, so a new one is withheld until you add it")
		}
		return
	}
}

// hideColumns passes the columns that a setting matches to hide, and reports whether there were any.
func (t *translator) hideColumns(key string, rules columnRules, hide func(*columnRule, *change.Column)) (found bool) {
	list, set := t.readColumnList(key)
	if !set {
		return false
	}
	for _, e := range list.expressions {
		var matched []string
		for _, r := range rules {
			for i := range r.table.Columns {
				if column := &r.table.Columns[i]; e.matcher.MatchString(qualified(r.table, column)) {
					hide(r, column)
					matched, found = append(matched, qualified(r.table, column)), true
				}
			}
		}
		// A dot that is not escaped is hardly meant as a wildcard.
		if len(matched) == 0 || !e.exact || slices.ContainsFunc(e.globs, func(glob string) bool {
			return !slices.ContainsFunc(matched, func(name string) bool { return strings.EqualFold(name, strings.ReplaceAll(glob, anyCharacter, ".")) })
		}) {
			t.blocks(withoutSalt(key)+" = "+e.text, "the rules hide the columns that match now, but one that is added later would be sent; add rules for those to come, if any")
		}
	}
	return found
}

// maskColumns passes over all but text, as Debezium does.
func (t *translator) maskColumns(key string, rules columnRules, mask string) (masked bool) {
	t.hideColumns(key, rules, func(r *columnRule, column *change.Column) {
		switch {
		case column.Type != change.Char && column.Type != change.VarChar && column.Type != change.Text:
			t.blocks(withoutSalt(key), fmt.Sprintf("%s is not text, and has no rule; mask or exclude it yourself, if need be", qualified(r.table, column)))
		case r.masks[column.Name] == "":
			r.masks[column.Name], masked = mask, true
		}
	})
	return masked
}

func (r *columnRule) withholds(column string) bool {
	return slices.Contains(r.exclude, column) || r.include != nil && !slices.Contains(r.include, column)
}

func (t *translator) writeRules(rules columnRules) {
	var text strings.Builder
	for _, r := range rules {
		var lines, kept, withheld, masks []string
		for i, column := range r.table.Columns {
			if !r.withholds(column.Name) {
				if kept = append(kept, column.Name); r.masks[column.Name] != "" {
					masks = append(masks, "  "+draft.Text(column.Name)+": "+r.masks[column.Name])
				}
			} else if withheld = append(withheld, column.Name); slices.Contains(r.table.Key, i) {
				t.blocks(qualified(r.table, &column), "Debezium kept it in the messages' key alone, which no rule can; include it, with the mask hash if need be")
			}
		}
		if r.include != nil {
			lines = append(lines, "include: "+draft.List(kept))
		} else if withheld != nil {
			lines = append(lines, "exclude: "+draft.List(withheld))
		}
		if masks != nil {
			lines = append(append(lines, "mask:"), masks...)
		}
		if lines != nil {
			text.WriteString("\n      - tables: " + draft.List([]string{draft.Pattern(r.table.Name)}) + "\n        " + strings.Join(lines, "\n        "))
		}
	}
	if text.Len() > 0 {
		t.file.Feed.Set("rules", text.String(), "")
	}
}
