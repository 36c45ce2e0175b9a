package mysqlddl

import (
	"encoding/hex"
	"strings"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

type defaultClause struct {
	column string
	value  *change.Default
}

// columnDefault reads what follows DEFAULT or ON UPDATE. It returns nil for NULL and for an expression.
func (p *parser) columnDefault() *change.Default {
	switch {
	case p.at("("):
		p.skipParentheses()
	case p.acceptAny("CURRENT_TIMESTAMP", "NOW", "LOCALTIME", "LOCALTIMESTAMP"):
		if p.at("(") {
			p.skipParentheses()
		}
		return &change.Default{Now: true}
	case p.accept("TRUE"):
		return &change.Default{Text: "1"}
	case p.accept("FALSE"):
		return &change.Default{Text: "0"}
	case !p.accept("NULL") && !p.skipOperand():
		return p.literal()
	}
	return nil
}

func (p *parser) literal() *change.Default {
	var text string
	if p.at("-") {
		text = "-"
	}
	if p.at("-", "+", "DATE", "TIME", "TIMESTAMP") || strings.HasPrefix(p.token.keyword(), "_") {
		p.advance()
	}
	switch p.token.kind {
	case tokenNumber:
		return &change.Default{Text: text + p.advance().text}
	case tokenHex, tokenBits:
		if value, ok := literalBytes(p.advance(), p.settings); ok {
			return &change.Default{Text: hex.EncodeToString(value), Hex: true}
		}
	case tokenString:
		for p.token.kind == tokenString {
			text += p.advance().text
		}
		if utf8.ValidString(text) {
			return &change.Default{Text: text}
		}
	default:
		p.unexpected("a default value")
	}
	return nil
}
