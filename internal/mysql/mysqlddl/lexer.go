package mysqlddl

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

type tokenKind uint8

const (
	tokenEnd      tokenKind = iota
	tokenWord               // a keyword or a bare name
	tokenQuoted             // a quoted name
	tokenString             // text is the value
	tokenNumber             // without a sign
	tokenHex                // text is the digits
	tokenBits               // likewise
	tokenSymbol             // one character
	tokenUnclosed           // a quote or comment that never ends
)

type token struct {
	kind        tokenKind
	text        string
	offset, end int
}

func (t token) isName() bool { return t.kind == tokenWord || t.kind == tokenQuoted }

// is reports whether t is the given keyword or symbol. Equal lengths rule out Unicode's foldings.
func (t token) is(text string) bool {
	return (t.kind == tokenWord || t.kind == tokenSymbol) && len(t.text) == len(text) && strings.EqualFold(t.text, text)
}

// keyword returns a bare word in upper case, and "" for anything that cannot be a keyword.
func (t token) keyword() string {
	if t.kind != tokenWord || utf8.RuneCountInString(t.text) != len(t.text) {
		return ""
	}
	return strings.ToUpper(t.text)
}

// lexer splits UTF-8 text into tokens on demand. A copy of it reads on independently.
type lexer struct {
	text             string
	settings         *Settings
	offset           int
	nameEnd          int // where the last name ended: a dot right there qualifies it, and starts no number
	qualifierEnd     int // where that dot ended: digits right there are a name
	inVersionComment bool
}

func newLexer(text string, settings *Settings) lexer {
	return lexer{text: text, settings: settings, nameEnd: -1, qualifierEnd: -1}
}

func (l *lexer) next() token {
	closed := l.skipSpace()
	t := token{offset: l.offset}
	switch {
	case !closed || l.offset == len(l.text) && l.inVersionComment:
		t.kind, l.offset, l.inVersionComment = tokenUnclosed, len(l.text), false
	case l.offset < len(l.text):
		t.kind, t.text = l.scan()
	}
	if t.end = l.offset; t.isName() {
		l.nameEnd = l.offset
	}
	return t
}

// skipSpace passes over white space and comments. It returns false at a comment that never ends.
func (l *lexer) skipSpace() bool {
	for l.offset < len(l.text) {
		switch rest := l.text[l.offset:]; {
		case isSpace(rest[0]):
			l.offset++
		case rest[0] == '#', strings.HasPrefix(rest, "--") && (len(rest) == 2 || rest[2] <= ' ' || rest[2] == 0x7F):
			line, _, _ := strings.Cut(rest, "\n")
			l.offset += len(line)
		case l.inVersionComment && strings.HasPrefix(rest, "*/"):
			l.offset, l.inVersionComment = l.offset+2, false
		case strings.HasPrefix(rest, "/*"):
			if !l.enterComment(rest[2:]) {
				return false
			}
		default:
			return true
		}
	}
	return true
}

var (
	commentVersion        = regexp.MustCompile(`^!(?:(\d{6})\s|(\d{5}))?`)
	mariaDBCommentVersion = regexp.MustCompile(`^M?!(?:(\d{6})|(\d{5}))?`)
)

// enterComment moves into a comment that the server executes, or past any other.
func (l *lexer) enterComment(body string) bool {
	pattern := commentVersion
	if l.settings.MariaDB {
		pattern = mariaDBCommentVersion
	}
	if match := pattern.FindStringSubmatch(body); match != nil {
		version, _ := strconv.Atoi(match[1] + match[2]) // without one, it counts on every server
		onlyMySQL := body[0] == '!' && version >= 50700 && version <= 99999
		if !l.settings.before(version) && (!l.settings.MariaDB || !onlyMySQL) {
			l.offset, l.inVersionComment = l.offset+2+len(match[0]), true
			return true
		}
	}
	comment, _, closed := strings.Cut(body, "*/")
	if closed {
		l.offset += len(comment) + 4
	}
	return closed
}

func (l *lexer) scan() (tokenKind, string) {
	rest := l.text[l.offset:]
	switch c := rest[0]; {
	case c == '`', c == '"' && l.settings.mode(modeANSIQuotes):
		return l.scanQuoted(tokenQuoted)
	case c == '\'', c == '"':
		return l.scanQuoted(tokenString)
	case c == '.' && l.offset == l.nameEnd:
		l.qualifierEnd = l.offset + 1
		return tokenSymbol, l.take(1)
	case l.offset != l.qualifierEnd:
		if kind, text, ok := l.scanLiteral(rest); ok {
			return kind, text
		}
	}
	if width := span(rest, isNameByte); width > 0 {
		return tokenWord, l.take(width)
	}
	return tokenSymbol, l.take(1)
}

// scanLiteral reads a literal that begins like a name.
func (l *lexer) scanLiteral(rest string) (tokenKind, string, bool) {
	if len(rest) > 1 && rest[1] == '\'' {
		if at := strings.IndexByte("xXbBnN", rest[0]); at >= 0 {
			l.offset++
			kind, text := l.scanQuoted([...]tokenKind{tokenHex, tokenBits, tokenString}[at/2])
			return kind, text, true
		}
	}
	word := rest[:span(rest, isNameByte)]
	switch {
	case len(word) > 2 && word[:2] == "0x" && strings.Trim(word[2:], "0123456789abcdefABCDEF") == "":
		return tokenHex, l.take(len(word))[2:], true
	case len(word) > 2 && word[:2] == "0b" && strings.Trim(word[2:], "01") == "":
		return tokenBits, l.take(len(word))[2:], true
	case isDigit(rest[0]) || rest[0] == '.':
		// Digits that run on into letters, as in 2nd, are a name.
		if n := number.FindString(rest); n != "" && (len(n) == len(word) || len(n) > span(rest, isDigit)) {
			return tokenNumber, l.take(len(n)), true
		}
	}
	return 0, "", false
}

var number = regexp.MustCompile(`^(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?`)

func (l *lexer) scanQuoted(kind tokenKind) (tokenKind, string) {
	escapes := kind == tokenString && !l.settings.mode(modeNoBackslashEscapes)
	quote := l.text[l.offset]
	var value strings.Builder
	for at := l.offset + 1; at < len(l.text); at++ {
		switch c, more := l.text[at], at+1 < len(l.text); {
		case c == '\\' && escapes && more:
			at++
			writeEscaped(&value, l.text[at])
		case c != quote:
			value.WriteByte(c)
		case more && l.text[at+1] == quote:
			at++
			value.WriteByte(c)
		default:
			l.offset = at + 1
			return kind, value.String()
		}
	}
	l.offset = len(l.text)
	return tokenUnclosed, ""
}

func writeEscaped(value *strings.Builder, c byte) {
	if at := strings.IndexByte("0bnrtZ", c); at >= 0 {
		c = "\x00\b\n\r\t\x1A"[at]
	} else if c == '%' || c == '_' {
		value.WriteByte('\\') // kept for the sake of LIKE
	}
	value.WriteByte(c)
}

func (l *lexer) take(width int) string {
	l.offset += width
	return l.text[l.offset-width : l.offset]
}

func span(text string, in func(byte) bool) int {
	width := 0
	for width < len(text) && in(text[width]) {
		width++
	}
	return width
}

func isSpace(c byte) bool { return c == ' ' || '\t' <= c && c <= '\r' }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isNameByte(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || isDigit(c) || c == '_' || c == '$' || c >= utf8.RuneSelf
}
