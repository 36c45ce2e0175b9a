package connector

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"

	"github.com/tailrace-cdc/tailrace/internal/setup/draft"
)

// A glob is a name's characters, with these for wildcards. No name holds them.
const (
	anyCharacter = "\x00"
	anyText      = "\U0010FFFF"

	maxGlobs = 128 // for one expression
)

// expression is one entry of an include or exclude list.
type expression struct {
	text    string
	matcher *regexp.Regexp // as in Debezium: of the whole name, in any case
	globs   []string
	exact   bool // but for case, the globs match no more than the expression; they never match less
	// sparesDots is set if a wildcard stands for what cannot be a dot.
	sparesDots bool
}

var (
	// As in Debezium, a comma separates unless it is escaped.
	listEntry  = regexp.MustCompile(`(?s)(?:\\.|[^,])+`)
	caseSwitch = strings.NewReplacer("(?i)", "", `\,`, ",")
)

// parseExpressions reads a list of databases, or, if qualified, of tables with their databases.
func parseExpressions(list string, qualified bool) (expressions []expression, err error) {
	for _, text := range listEntry.FindAllString(list, -1) {
		if text = caseSwitch.Replace(strings.TrimSpace(text)); text == "" {
			continue
		}
		e := expression{text: text, exact: true}
		tree, err := syntax.Parse(text, syntax.Perl)
		if err == nil {
			e.matcher, err = regexp.Compile("(?is)^(?:" + text + ")$")
		}
		if err != nil || strings.Contains(text, "&&") || reference.MatchString(text) {
			return nil, fmt.Errorf("the expression %s uses syntax that only Java has, a placeholder, or is not valid", text)
		}
		e.globs = e.expand(tree.Simplify())
		if qualified && e.sparesDots && slices.ContainsFunc(e.globs, func(glob string) bool { return !strings.Contains(glob, ".") }) {
			e.exact = false // any wildcard may be taken for the dot after the database
		}
		expressions = append(expressions, e)
	}
	return expressions, nil
}

func (e *expression) loosely(glob string) []string {
	e.exact = false
	return []string{glob}
}

func (e *expression) expand(r *syntax.Regexp) (globs []string) {
	switch r.Op {
	case syntax.OpEmptyMatch, syntax.OpBeginText, syntax.OpEndText, syntax.OpBeginLine, syntax.OpEndLine:
		return []string{""}
	case syntax.OpLiteral:
		if r.Flags&syntax.FoldCase != 0 { // the parser's form of [Aa]
			return e.loosely(strings.Repeat(anyCharacter, len(r.Rune)))
		}
		return []string{string(r.Rune)}
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL, syntax.OpCharClass:
		return e.expandCharacter(r)
	case syntax.OpCapture:
		return e.expand(r.Sub[0])
	case syntax.OpQuest:
		return append([]string{""}, e.expand(r.Sub[0])...)
	case syntax.OpStar, syntax.OpPlus:
		if !slices.Equal(e.expand(r.Sub[0]), []string{anyCharacter}) {
			return e.loosely(anyText)
		}
		if r.Op == syntax.OpPlus {
			return []string{anyCharacter + anyText}
		}
		return []string{anyText}
	case syntax.OpAlternate:
		for _, sub := range r.Sub {
			globs = append(globs, e.expand(sub)...)
		}
		return globs
	case syntax.OpConcat:
		globs = []string{""}
		for _, sub := range r.Sub {
			endings := e.expand(sub)
			if len(globs)*len(endings) > maxGlobs && len(endings) > 1 {
				endings = e.loosely(anyText)
			}
			var longer []string
			for _, glob := range globs {
				for _, ending := range endings {
					longer = append(longer, strings.ReplaceAll(glob+ending, anyText+anyText, anyText))
				}
			}
			globs = longer
		}
		return globs
	}
	return e.loosely(anyText)
}

func (e *expression) expandCharacter(r *syntax.Regexp) (globs []string) {
	const mostListed = 10
	if r.Op != syntax.OpCharClass || slices.Equal(r.Rune, []rune{0, '.' - 1, '.' + 1, unicode.MaxRune}) {
		e.sparesDots = e.sparesDots || r.Op == syntax.OpCharClass
		return []string{anyCharacter} // a name seldom holds a dot
	}
	for i := 0; i < len(r.Rune); i += 2 {
		for c := r.Rune[i]; c <= r.Rune[i+1]; c++ {
			if globs = append(globs, string(c)); len(globs) > mostListed {
				return e.loosely(anyCharacter)
			}
		}
	}
	return globs
}

// tableGlob is an entry of `tables`.
type tableGlob struct{ schema, table string }

// splitGlob returns each way in which a glob of "database.table" can place the dot between them.
func splitGlob(glob string) (splits []tableGlob) {
	add := func(schema, table string) {
		if schema != "" && table != "" {
			splits = append(splits, tableGlob{tidy(schema), tidy(table)})
		}
	}
	for at, c := range glob {
		before, after := glob[:at], glob[at+len(string(c)):]
		switch wildcardServes := !strings.Contains(glob, "."); {
		case c == '.', string(c) == anyCharacter && wildcardServes:
			add(before, after)
		case string(c) == anyText && wildcardServes:
			add(before+anyText, anyText+after)
		}
	}
	return splits
}

// tidy uses that no name is empty.
func tidy(glob string) string {
	if glob == anyCharacter+anyText {
		return anyText
	}
	return glob
}

func isLiteral(glob string) bool { return !strings.ContainsAny(glob, anyCharacter+anyText) }

var (
	literalRun   = regexp.MustCompile("[^" + anyCharacter + anyText + "]+")
	asPattern    = strings.NewReplacer(anyCharacter, "?", anyText, "*")
	asExpression = strings.NewReplacer(anyCharacter, ".", anyText, ".*")
)

func globMatches(glob, name string) bool {
	matches, err := regexp.MatchString("(?s)^"+asExpression.Replace(regexp.QuoteMeta(glob))+"$", name)
	return matches && err == nil
}

func (g tableGlob) String() string {
	spell := func(glob string) string {
		return asPattern.Replace(literalRun.ReplaceAllStringFunc(glob, draft.Literal))
	}
	return spell(g.schema) + "." + spell(g.table)
}
