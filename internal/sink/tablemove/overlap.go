package tablemove

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/config"
)

// maxPrefixes bounds the search for a name, which many patterns like *x* can make exponential.
const maxPrefixes = 50_000

// These are no characters of any name.
const (
	anyText rune = -1 - iota
	anyCharacter
	dot
)

// stranger stands for the characters that no pattern spells out.
const stranger = '\x00'

// mayShare reports whether some name is matched by both a and b, and by none of the others. In doubt it says so.
//
// It spells out names from the left, and follows only one of the prefixes that leave the same rest of every pattern.
func mayShare(a, b config.TableFilter, others ...config.TableFilter) bool {
	var globs [][]rune
	var first prefix
	var ends []int // of each filter's globs
	for _, filter := range append([]config.TableFilter{a, b}, others...) {
		for _, text := range filter.Patterns() {
			globs = append(globs, symbolsOf(text))
			first.reach(globs, spot{glob: len(globs) - 1})
		}
		ends = append(ends, len(globs))
	}
	seen := map[string]bool{}
	for queue := []prefix{first}; len(queue) > 0; queue = queue[1:] {
		p := queue[0]
		matches := func(f config.TableFilter) bool { return f.Match(p.schema, p.table) }
		if len(seen) > maxPrefixes || p.dotted && matches(a) && matches(b) && !slices.ContainsFunc(others, matches) {
			return true
		}
		for _, symbol := range p.choices(globs) {
			next := p.extended(globs, symbol)
			if key := fmt.Sprint(next.dotted, next.spots); !seen[key] && next.fitsAny(0, ends[0]) && next.fitsAny(ends[0], ends[1]) {
				seen[key], queue = true, append(queue, next)
			}
		}
	}
	return false
}

// symbolsOf reads a pattern that is known to be valid.
func symbolsOf(pattern string) (symbols []rune) {
	special := map[rune]rune{'*': anyText, '?': anyCharacter, '.': dot}
	characters, quoted := []rune(strings.TrimPrefix(pattern, "!")), false
	for i := 0; i < len(characters); i++ {
		switch c := characters[i]; {
		case c == '`' && quoted && i+1 < len(characters) && characters[i+1] == '`':
			symbols = append(symbols, c)
			i++
		case c == '`':
			quoted = !quoted
		case !quoted && special[c] != 0:
			symbols = append(symbols, special[c])
		default:
			symbols = append(symbols, c)
		}
	}
	return symbols
}

// spot is a place in a glob.
type spot struct{ glob, at int }

// prefix is the start of a name, and all spots up to which it can be matched.
type prefix struct {
	schema, table string
	dotted        bool
	spots         []spot // in order
}

func (p *prefix) reach(globs [][]rune, s spot) {
	for ; ; s.at++ {
		if last := len(p.spots) - 1; last < 0 || p.spots[last].glob < s.glob || p.spots[last].at < s.at {
			p.spots = append(p.spots, s)
		}
		if s.at == len(globs[s.glob]) || globs[s.glob][s.at] != anyText {
			return
		}
	}
}

func (p *prefix) fitsAny(fromGlob, toGlob int) bool {
	return slices.ContainsFunc(p.spots, func(s spot) bool { return s.glob >= fromGlob && s.glob < toGlob })
}

// choices returns the next symbols that the patterns can tell apart.
func (p *prefix) choices(globs [][]rune) []rune {
	symbols := []rune{stranger}
	for _, s := range p.spots {
		if rest := globs[s.glob][s.at:]; len(rest) > 0 && rest[0] != anyText && rest[0] != anyCharacter && !slices.Contains(symbols, rest[0]) {
			symbols = append(symbols, rest[0])
		}
	}
	return symbols
}

func (p *prefix) extended(globs [][]rune, symbol rune) prefix {
	next := prefix{schema: p.schema, table: p.table, dotted: p.dotted || symbol == dot}
	if p.dotted {
		next.table += string(symbol)
	} else if symbol != dot {
		next.schema += string(symbol)
	}
	for _, s := range p.spots {
		switch rest := globs[s.glob][s.at:]; {
		case len(rest) == 0:
		case rest[0] == anyText && symbol != dot:
			next.reach(globs, s)
		case rest[0] == symbol || rest[0] == anyCharacter && symbol != dot:
			next.reach(globs, spot{s.glob, s.at + 1})
		}
	}
	return next
}
