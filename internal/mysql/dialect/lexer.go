package dialect

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var errUnclosed = errors.New("the statement has a quote, a comment or a parenthesis that is not closed")

type tokenKind uint8

const (
	word tokenKind = iota // a keyword, a bare name or a number
	quotedName
	quotedString
	symbol
)

type token struct {
	kind tokenKind
	// lead is the space and comments before the token.
	lead string
	// source is the token as written, and output what takes its place.
	source, output string
	// qualified is set next to the dot of a qualified name, where no word is a keyword.
	qualified bool
	// inner and closer are what follows an opening parenthesis.
	inner  phrase
	closer *token
}

// is reports whether t is one of the keywords or symbols. Equal lengths rule out Unicode's foldings.
func (t *token) is(choices ...string) bool {
	return (t.kind == word && !t.qualified || t.kind == symbol) && slices.ContainsFunc(choices, func(choice string) bool {
		return len(choice) == len(t.source) && strings.EqualFold(choice, t.source)
	})
}

// bare returns the token without its quotes, but with any escapes.
func (t *token) bare() string {
	if t.kind == quotedName || t.kind == quotedString {
		return t.source[1 : len(t.source)-1]
	}
	return t.source
}

func (t *token) last() *token {
	if t.closer != nil {
		return t.closer
	}
	return t
}

func (t *token) remove() {
	t.output = ""
	for _, inner := range t.inner {
		inner.remove()
	}
	if t.closer != nil {
		t.closer.remove()
	}
}

type lexer struct {
	*Translation
	rest             string
	inVersionComment bool
}

// tokens ends with an empty one, which holds any last comment.
func (l *lexer) tokens() ([]*token, error) {
	var all []*token
	for {
		lead, err := l.space()
		if err != nil {
			return nil, err
		}
		if l.rest == "" {
			return append(all, &token{kind: symbol, lead: lead}), nil
		}
		kind, width := l.measure()
		if width == 0 {
			return nil, errUnclosed
		}
		t := &token{kind: kind, lead: lead, source: l.take(width)}
		t.output = t.source
		if len(all) > 0 && lead == "" {
			previous := all[len(all)-1]
			t.qualified = previous.is(".")
			previous.qualified = previous.qualified || t.is(".")
		}
		all = append(all, t)
	}
}

func (l *lexer) take(width int) string {
	taken := l.rest[:width]
	l.rest = l.rest[width:]
	return taken
}

var versionComment = regexp.MustCompile(`^/\*(M?)!(\d{5,6})?`)

// space returns what precedes the next token, less the marks of version comments and those that did not count.
func (l *lexer) space() (string, error) {
	var lead strings.Builder
	for l.rest != "" {
		switch c := l.rest[0]; {
		case c == ' ' || '\t' <= c && c <= '\r':
			lead.WriteString(l.take(1))
		case c == '#', strings.HasPrefix(l.rest, "--") && (len(l.rest) == 2 || l.rest[2] <= ' ' || l.rest[2] == 0x7F):
			line, _, _ := strings.Cut(l.rest, "\n")
			lead.WriteString(l.take(len(line)))
		case l.inVersionComment && strings.HasPrefix(l.rest, "*/"):
			l.take(len("*/"))
			l.inVersionComment = false
			separate(&lead, l.rest)
		case strings.HasPrefix(l.rest, "/*"):
			if err := l.comment(&lead); err != nil {
				return "", err
			}
		default:
			return lead.String(), nil
		}
	}
	return lead.String(), nil
}

func (l *lexer) comment(lead *strings.Builder) error {
	match := versionComment.FindStringSubmatch(l.rest)
	if match != nil && l.counts(match[1] != "", match[2]) {
		l.take(len(match[0]))
		l.inVersionComment = true
		separate(lead, l.rest)
		return nil
	}
	body, _, closed := strings.Cut(l.rest[len("/*"):], "*/")
	if !closed {
		return errUnclosed
	}
	if comment := l.take(len(body) + len("/**/")); match == nil {
		lead.WriteString(comment)
	} else {
		separate(lead, l.rest)
	}
	return nil
}

// separate keeps two tokens apart that only a comment's mark stood between.
func separate(lead *strings.Builder, rest string) {
	if lead.Len() == 0 && rest != "" && rest[0] > ' ' {
		lead.WriteByte(' ')
	}
}

// counts reports whether the source ran what a version comment holds.
func (l *lexer) counts(onlyMariaDB bool, digits string) bool {
	version, _ := strconv.Atoi(digits) // without one, it counts on every version
	switch {
	case l.Shown:
		return true
	case onlyMariaDB && !l.Source.MariaDB:
		return false
	case !onlyMariaDB && l.Source.MariaDB && 50700 <= version && version <= 99999:
		return false // these are for the MySQL that MariaDB does not follow
	}
	return l.Source.atLeast(version)
}

// measure returns a width of zero for a quote that is not closed.
func (l *lexer) measure() (tokenKind, int) {
	switch c := l.rest[0]; {
	case c == '`', c == '"' && l.SQLMode&modeANSIQuotes != 0:
		return quotedName, l.quotedWidth(false)
	case c == '\'', c == '"':
		return quotedString, l.quotedWidth(l.SQLMode&modeNoBackslashEscapes == 0)
	case !isNameByte(c):
		return symbol, 1
	}
	width := 0
	for width < len(l.rest) && isNameByte(l.rest[width]) {
		width += l.characterWidth(width)
	}
	return word, width
}

func (l *lexer) quotedWidth(escapes bool) int {
	quote := l.rest[0]
	for at := 1; at < len(l.rest); {
		switch c := l.rest[at]; {
		case c == '\\' && escapes, c == quote && at+1 < len(l.rest) && l.rest[at+1] == quote:
			at += 2
		case c == quote:
			return at + 1
		default:
			at += l.characterWidth(at)
		}
	}
	return 0
}

// characterWidth is 2 for a character whose second byte could be taken for a backslash or a backquote.
func (l *lexer) characterWidth(at int) int {
	if at+1 == len(l.rest) {
		return 1
	}
	lead, trail := l.rest[at], l.rest[at+1]
	paired := false
	switch l.Charset {
	case "gbk", "gb18030":
		paired = 0x81 <= lead && lead <= 0xFE
	case "big5":
		paired = 0xA1 <= lead && lead <= 0xF9 && (trail < 0x7F || trail >= 0xA1)
	case "sjis", "cp932":
		paired = (0x81 <= lead && lead <= 0x9F || 0xE0 <= lead && lead <= 0xFC) && trail <= 0xFC
	}
	if paired && trail >= 0x40 && trail != 0x7F && trail != 0xFF {
		return 2
	}
	return 1
}

func isNameByte(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || c == '_' || c == '$' || c >= 0x80
}
