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
// So it must judge by those rests, and not by the one name: "sys" matches nothing, and would stand for "sysbench".
func mayShare(a, b config.TableFilter, others ...config.TableFilter) bool {
	var globs [][]rune
	var excludes []bool
	var first prefix
	bounds := []int{0} // of each filter's globs
	for _, filter := range append([]config.TableFilter{a, b}, others...) {
		for _, text := range filter.Patterns() {
			globs, excludes = append(globs, symbolsOf(text)), append(excludes, strings.HasPrefix(text, "!"))
			first.reach(globs, spot{glob: len(globs) - 1})
		}
		bounds = append(bounds, len(globs))
	}
	matches := func(p prefix, filter int) (included bool) {
		for _, s := range p.spots {
			if s.glob >= bounds[filter] && s.glob < bounds[filter+1] && s.at == len(globs[s.glob]) {
				if excludes[s.glob] {
					return false
				}
				included = true
			}
		}
		return included
	}
	seen := map[string]bool{}
	for queue := []prefix{first}; len(queue) > 0; queue = queue[1:] {
		p := queue[0]
		shared := matches(p, 0) && matches(p, 1)
		for i := range others {
			shared = shared && !matches(p, 2+i)
		}
		if shared || len(seen) > maxPrefixes {
			return true
		}
		for _, symbol := range p.choices(globs) {
			next := p.extended(globs, symbol)
			if key := fmt.Sprint(next.spots); !seen[key] && next.fitsAny(bounds[0], bounds[1]) && next.fitsAny(bounds[1], bounds[2]) {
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

// prefix is the start of a name, known by all spots up to which it can be matched, in order.
type prefix struct{ spots []spot }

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

func (p *prefix) extended(globs [][]rune, symbol rune) (next prefix) {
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
