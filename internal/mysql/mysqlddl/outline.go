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
	settings := Settings{Session: ddl.Session}
	text = decodeStatement(ddl.Statement, settings.clientCharset())
	if ddl.Kind != change.AlterTable {
		return text, OtherAction
	}
	in := &interpreter{parser: newParser(text, &settings)}
	in.skipStatementSettings()
	switch {
	case in.at("CREATE"):
		return text, AddsIndex
	case in.at("DROP"):
		return text, DropsIndex
	}
	for !in.atEnd() && !in.accept("TABLE") {
		in.advance()
	}
	in.accept("IF", "EXISTS")
	in.tableName()
	return text, in.firstAction()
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
