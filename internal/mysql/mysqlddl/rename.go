package mysqlddl

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

// Renaming gives tables, databases and constraints other names in a statement, and leaves the rest of its text alone.
type Renaming struct {
	// Name maps a table or a database.
	Name func(change.Name) change.Name
	// Constraint maps a foreign key or a check of the given table.
	Constraint func(table change.Name, name string) string
}

// Statement returns a copy of ddl with another text, in which every table is named in full.
func (r Renaming) Statement(ddl *change.DDL) (*change.DDL, error) {
	settings := Settings{Session: ddl.Session}
	rewrite := renamer{Renaming: r, parser: newParser(StatementText(ddl.Statement, ddl.Session), &settings), known: involvedNames(ddl)}
	text, err := rewrite.run(ddl.Kind)
	if err != nil {
		return nil, fmt.Errorf("rename the statement's tables: %w", err)
	}
	return withText(ddl, text)
}

// Create returns the text of SHOW CREATE TABLE for the table under its new name.
func (r Renaming) Create(name change.Name, create []byte) ([]byte, error) {
	settings := Settings{Session: change.Session{Database: name.Schema}}
	rewrite := renamer{Renaming: r, parser: newParser(string(create), &settings), known: []change.Name{name}, implied: r.Name(name).Schema}
	text, err := rewrite.run(change.CreateTable)
	if err != nil {
		return nil, fmt.Errorf("rename %s in its definition: %w", name, err)
	}
	return []byte(text), nil
}

func involvedNames(ddl *change.DDL) (names []change.Name) {
	for _, effect := range ddl.Effects {
		names = append(names, effect.Name)
		if effect.Table != nil {
			for _, key := range effect.Table.ForeignKeys {
				names = append(names, key.Parent)
			}
		}
	}
	return names
}

// withText returns a copy of ddl that has the given UTF-8 text, in the writer's character set if that can hold it.
func withText(ddl *change.DDL, text string) (*change.DDL, error) {
	edited, charset := *ddl, sessionCharset(ddl.Session.ClientCollation)
	if edited.Statement = []byte(text); isUTF8(charset) || isASCII(edited.Statement) {
		return &edited, nil
	}
	// Some sets have two spellings of one character, and a literal's bytes may be what counts.
	again, ok := encode(decodeStatement(ddl.Statement, charset), charset)
	if !ok || !bytes.Equal(again, ddl.Statement) || !utf8.ValidString(text) {
		return nil, errors.New("the statement has characters that would not survive its rewriting; " +
			"make the change in the sink yourself, then use `tailrace skip`")
	}
	if encoded, ok := encode(text, charset); ok && decodeStatement(encoded, charset) == text {
		edited.Statement = encoded
	} else {
		edited.Session.ClientCollation = utf8mb4GeneralID
	}
	return &edited, nil
}

// renamer goes by the reserved words that precede a name, so that it need not know a statement's other clauses.
type renamer struct {
	Renaming
	*parser
	// known has names as the catalog spells them, which under lower_case_table_names the text may not.
	known   []change.Name
	implied string // a database that goes without saying
	subject change.Name

	out    strings.Builder
	copied int // how much of the text is in out
}

func (r *renamer) run(kind change.DDLKind) (string, error) {
	r.skipStatementSettings()
	switch kind {
	case change.CreateDatabase, change.AlterDatabase, change.DropDatabase:
		r.database()
	case change.RenameTables, change.DropTables:
		r.tableList()
	default:
		r.head()
		r.body()
	}
	return r.out.String() + r.text[r.copied:], r.err
}

func (r *renamer) replace(start, end int, text string) {
	r.out.WriteString(r.text[r.copied:start])
	r.out.WriteString(text)
	r.copied = end
}

func (r *renamer) passCondition() { _ = r.accept("IF", "EXISTS") || r.accept("IF", "NOT", "EXISTS") }

func (r *renamer) spelt(name change.Name) change.Name {
	folded := change.Name{Schema: strings.ToLower(name.Schema), Table: strings.ToLower(name.Table)}
	if !slices.Contains(r.known, name) && slices.Contains(r.known, folded) {
		return folded
	}
	return name
}

func (r *renamer) database() {
	for !r.atEnd() && !r.acceptAny("DATABASE", "SCHEMA") {
		r.advance()
	}
	r.passCondition()
	// ALTER DATABASE may name none.
	if name := r.spelt(change.Name{Schema: r.token.text}); r.token.isName() && slices.Contains(r.known, name) {
		r.replace(r.token.offset, r.token.end, sqltext.QuoteName(r.Name(name)))
	}
}

// table replaces the name at the current token, and returns the old one.
func (r *renamer) table(schema string) change.Name {
	first, last := r.token, r.token
	name := change.Name{Schema: schema, Table: r.name()}
	if r.accept(".") {
		last, name.Schema = r.token, name.Table
		name.Table = r.name()
	}
	if r.err != nil {
		return name
	}
	name = r.spelt(name)
	to := r.Name(name)
	if to.Schema == r.implied {
		r.replace(first.offset, last.end, sqltext.Quote(to.Table))
	} else {
		r.replace(first.offset, last.end, sqltext.QuoteName(to))
	}
	return name
}

// tableList reads a statement in which a table follows the second word, each comma and each TO.
func (r *renamer) tableList() {
	for r.advance(); !r.atEnd(); {
		r.advance()
		r.passCondition()
		r.table(r.settings.Database)
		for !r.atEnd() && !r.at("TO", ",") {
			r.advance()
		}
	}
}

// head reads through the name of the statement's own table.
func (r *renamer) head() {
	if r.accept("TRUNCATE") {
		r.accept("TABLE")
	} else {
		for !r.atEnd() && !r.acceptAny("TABLE", "ON") {
			r.advance()
		}
	}
	r.passCondition()
	r.subject = r.table(r.settings.Database)
	if r.accept("LIKE") || r.accept("(", "LIKE") {
		r.table(r.settings.Database)
	}
}

func (r *renamer) body() {
	home := r.subject.Schema
	for !r.atEnd() {
		switch {
		case r.accept("REFERENCES"):
			r.table(home)
		case r.accept("TABLE"): // the other side of an exchange or a conversion
			r.table(r.settings.Database)
		case r.accept("RENAME"):
			if !r.at("COLUMN", "INDEX", "KEY") {
				r.acceptAny("TO", "AS", "=")
				home = r.table(r.settings.Database).Schema
			}
		case r.accept("CONSTRAINT"), r.accept("DROP", "FOREIGN", "KEY"), r.accept("DROP", "CHECK"), r.accept("ALTER", "CHECK"):
			r.constraint()
		case r.token.isName() && r.peek().is("."):
			r.unqualifyColumn()
		default:
			r.advance()
		}
	}
}

func (r *renamer) constraint() {
	r.passCondition()
	// The name of a unique constraint is its index's.
	if next := r.peek(); !r.token.isName() || r.at("PRIMARY", "UNIQUE", "FOREIGN", "CHECK") || next.is("PRIMARY") || next.is("UNIQUE") {
		return
	}
	old := r.advance()
	if name := r.Constraint(r.subject, old.text); name != old.text {
		r.replace(old.offset, old.end, sqltext.Quote(name))
	}
}

// unqualifyColumn turns t.c into c, where t is the statement's own table.
func (r *renamer) unqualifyColumn() {
	first := r.advance()
	owner, last := first, first
	for r.accept(".") && r.token.isName() {
		owner, last = last, r.advance()
	}
	if last != first && strings.EqualFold(owner.text, r.subject.Table) {
		r.replace(first.offset, last.end, sqltext.Quote(last.text))
	}
}
