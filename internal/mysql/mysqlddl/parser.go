package mysqlddl

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// parser reads one statement. Its first error sticks, and from then on it is at the end of the text, so
// loops end and callers need to check only once. A copy of it reads on independently.
type parser struct {
	lexer
	token token
	err   error
	// shown is set for text that the server composed, which spells out all that a writer's may imply.
	shown bool
}

func newParser(text string, settings *Settings) *parser {
	p := &parser{lexer: newLexer(text, settings)}
	p.advance()
	return p
}

// parserOf returns a parser at the first word of a statement that has been interpreted.
func parserOf(ddl *change.DDL) *parser {
	p := newParser(StatementText(ddl.Statement, ddl.Session), &Settings{Session: ddl.Session})
	p.skipStatementSettings()
	return p
}

func (p *parser) advance() token {
	current := p.token
	if p.err == nil {
		if p.token = p.next(); p.token.kind == tokenUnclosed {
			p.fail(errors.New("a quote or comment is not closed"))
		}
	}
	return current
}

func (p *parser) peek() token {
	ahead := *p
	ahead.advance()
	return ahead.token
}

func (p *parser) fail(err error) {
	if p.err == nil {
		p.err, p.token = err, token{offset: len(p.text)}
	}
}

// unexpected fails at the current token. It quotes no literal, which might be a row's value.
func (p *parser) unexpected(wanted string) {
	found := "a literal"
	switch p.token.kind {
	case tokenEnd:
		found = "the end"
	case tokenWord, tokenQuoted, tokenSymbol:
		found = fmt.Sprintf("%.64q", p.token.text)
	}
	p.fail(fmt.Errorf("expected %s but found %s at byte %d", wanted, found, p.token.offset))
}

// at reports whether the current token is one of these keywords or symbols.
func (p *parser) at(choices ...string) bool { return slices.ContainsFunc(choices, p.token.is) }

func (p *parser) atEnd() bool { return p.token.kind == tokenEnd || p.at(";") }

// accept passes over a sequence of keywords or symbols, if all of it is there.
func (p *parser) accept(sequence ...string) bool {
	if !p.at(sequence[0]) {
		return false
	}
	ahead := *p
	for _, text := range sequence {
		if !ahead.advance().is(text) {
			return false
		}
	}
	*p = ahead
	return true
}

func (p *parser) acceptAny(choices ...string) bool {
	found := p.at(choices...)
	if found {
		p.advance()
	}
	return found
}

func (p *parser) expect(sequence ...string) {
	if !p.accept(sequence...) {
		p.unexpected(strings.Join(sequence, " "))
	}
}

func (p *parser) expectAny(choices ...string) {
	if !p.acceptAny(choices...) {
		p.unexpected(strings.Join(choices, " or "))
	}
}

// finish returns the first error, or one for text that is left over.
func (p *parser) finish() error {
	for p.at(";") {
		p.advance()
	}
	if p.token.kind != tokenEnd {
		p.unexpected("the end")
	}
	return p.err
}

func (p *parser) list(item func()) {
	item()
	for p.accept(",") {
		item()
	}
}

func (p *parser) parenthesizedList(item func()) {
	p.expect("(")
	p.list(item)
	p.expect(")")
}

func (p *parser) skipParentheses() {
	p.expect("(")
	for depth := 1; depth > 0 && p.err == nil; p.advance() {
		switch {
		case p.at("("):
			depth++
		case p.at(")"):
			depth--
		case p.atEnd():
			p.unexpected(")")
		}
	}
}

// skipValue passes over the value of an option that has no bearing on the definition.
func (p *parser) skipValue() {
	p.accept("=")
	if p.token.kind == tokenEnd || p.token.kind == tokenSymbol {
		p.unexpected("a value")
	}
	p.advance()
}

func (p *parser) name() string {
	if !p.token.isName() || p.token.text == "" {
		p.unexpected("a name")
	} else if !utf8.ValidString(p.token.text) {
		p.fail(fmt.Errorf("the name at byte %d cannot be converted to UTF-8", p.token.offset))
	}
	return strings.Clone(p.advance().text) // or a definition would keep the whole statement alive
}

// nameOrString reads the name of an engine, character set or collation.
func (p *parser) nameOrString() string {
	if p.token.kind == tokenString {
		return p.advance().text
	}
	return p.name()
}

func (p *parser) tableName() change.Name { return p.tableNameIn(p.settings.Database) }

func (p *parser) tableNameIn(schema string) change.Name {
	table := p.name()
	if p.accept(".") {
		schema, table = table, p.name()
	}
	if schema == "" {
		p.fail(fmt.Errorf("no database is logged for table %q", table))
	}
	if p.err != nil && (schema == "" || table == "") {
		return change.Name{}
	}
	return change.Name{Schema: p.settings.fold(schema), Table: p.settings.fold(table)}
}

// size reads a length, precision or scale. Like the server, it ignores a fraction.
func (p *parser) size() int64 {
	whole, _, _ := strings.Cut(p.token.text, ".")
	size, err := strconv.ParseUint(whole, 10, 32)
	if p.token.kind != tokenNumber || err != nil {
		p.unexpected("a size")
		return 0
	}
	p.advance()
	return int64(size)
}

func (p *parser) optionalSize(otherwise int64) int64 {
	if !p.accept("(") {
		return otherwise
	}
	size := p.size()
	p.expect(")")
	return size
}
