package mysqlddl

import "github.com/tailrace-cdc/tailrace/internal/change"

// Action is what a statement that alters a table does first.
type Action int

// The actions that are told apart.
const (
	OtherAction Action = iota
	AddsIndex
	DropsIndex
	RenamesTable
)

// Outline returns an interpreted statement in UTF-8, and its first action.
func Outline(ddl *change.DDL) (text string, first Action) {
	p := parserOf(ddl)
	switch {
	case ddl.Kind != change.AlterTable:
		return p.text, OtherAction
	case p.at("CREATE"):
		return p.text, AddsIndex
	case p.at("DROP"):
		return p.text, DropsIndex
	}
	for !p.atEnd() && !p.accept("TABLE") {
		p.advance()
	}
	p.accept("IF", "EXISTS")
	p.tableName()
	p.skipWait()
	return p.text, p.firstAction()
}

func (p *parser) firstAction() Action {
	switch {
	case p.accept("ADD"):
		if p.accept("CONSTRAINT") && !p.at("PRIMARY", "UNIQUE", "FOREIGN", "CHECK") {
			p.advance()
		}
		if p.at("INDEX", "KEY", "PRIMARY", "UNIQUE", "FULLTEXT", "SPATIAL") {
			return AddsIndex
		}
	case p.accept("DROP") && p.at("INDEX", "KEY", "CONSTRAINT"):
		return DropsIndex
	case p.accept("RENAME") && !p.at("COLUMN", "INDEX", "KEY"):
		return RenamesTable
	}
	return OtherAction
}
