package config

import (
	"errors"
	"slices"
	"strings"
	"unicode"
)

// pattern is one entry of a TableFilter.
type pattern struct {
	text          string
	excludes      bool
	schema, table glob
}

// glob holds a name's characters, and wildcards as values that no character has.
type glob []rune

const (
	anyText      rune = -1
	anyCharacter rune = -2
)

// parsePattern's errors complete a sentence that starts with the pattern.
func parsePattern(text string) (pattern, error) {
	body, excludes := strings.CutPrefix(text, "!")
	var (
		parts   []glob
		current glob
		quoted  bool
	)
	characters := []rune(body)
	for i := 0; i < len(characters); i++ {
		switch c := characters[i]; {
		case c == '`' && quoted && i+1 < len(characters) && characters[i+1] == '`':
			current = append(current, c)
			i++
		case c == '`':
			quoted = !quoted
		case quoted:
			current = append(current, c)
		case c == '.':
			parts, current = append(parts, current), nil
		case c == '*':
			current = append(current, anyText)
		case c == '?':
			current = append(current, anyCharacter)
		case unicode.In(c, unicode.Letter, unicode.Digit, unicode.Mark) || strings.ContainsRune("_$-", c):
			current = append(current, c)
		default:
			return pattern{}, errors.New("has an unexpected character; give patterns as a list, use * and ? as wildcards, and put an odd name in `backquotes`")
		}
	}
	switch parts = append(parts, current); {
	case quoted:
		return pattern{}, errors.New("has an unclosed backquote; close it, and double one that is part of a name")
	case len(parts) > 2:
		return pattern{}, errors.New("has more than one dot; put a name that holds a dot in `backquotes`")
	case len(parts) < 2 || len(parts[0]) == 0 || len(parts[1]) == 0:
		return pattern{}, errors.New(`needs a database and a table; write it like "db.orders" or "db.*"`)
	}
	return pattern{text: text, excludes: excludes, schema: parts[0], table: parts[1]}, nil
}

func (g glob) match(name string) bool {
	characters := []rune(name)
	// On a mismatch, the latest * takes one more character and matching resumes after it.
	star, starEnd := -1, 0
	i := 0
	for at := 0; at < len(characters); {
		switch {
		case i < len(g) && g[i] == anyText:
			star, starEnd = i, at
			i++
		case i < len(g) && (g[i] == anyCharacter || g[i] == characters[at]):
			i++
			at++
		case star >= 0:
			starEnd++
			i, at = star+1, starEnd
		default:
			return false
		}
	}
	return i == len(g) || g[i:].matchesAll()
}

func (g glob) matchesAll() bool {
	return !slices.ContainsFunc(g, func(c rune) bool { return c != anyText })
}

// literal returns the one name that g matches, if it has no wildcard.
func (g glob) literal() (string, bool) {
	return string(g), !slices.Contains(g, anyText) && !slices.Contains(g, anyCharacter)
}
