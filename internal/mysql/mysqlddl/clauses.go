package mysqlddl

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

// ClauseKind says what a clause of CREATE TABLE or ALTER TABLE does.
type ClauseKind int

// The kinds of clause.
const (
	OtherClause      ClauseKind = iota
	ColumnClause                // declares the column Name, in place of Replaces if that is set
	RenameClause                // gives the column Replaces the Name
	DropColumnClause            // drops Name
	DefaultClause               // sets or drops the default of Name
	VisibilityClause            // of the column Name
	IndexClause                 // declares an index on Columns, where "" is an expression
	ForeignKeyClause            // declares one from Columns to Parent
	CheckClause                 // declares a check
	NamedKeyClause              // drops, renames or alters the index or constraint Name
	OrderClause                 // ORDER BY Columns
	PartitionClause             // may depend on Columns
)

// Clause is a column, key or constraint of a CREATE TABLE, or an action of an ALTER TABLE.
type Clause struct {
	Kind           ClauseKind
	Name, Replaces string
	Columns        []string
	Parent         change.Name
	// Reads has the names in a column's generating expression or default. Some may be no column's.
	Reads []string
	// Filled is set for a column that is generated, or has a default other than NULL.
	Filled bool
	// After is the column behind which this one is placed, if the clause says so.
	After string

	pieces []piece
}

// Part is a part of a column's declaration.
type Part int

// The parts that can be left out.
const (
	mainPart Part = iota
	DefaultPart
	CheckPart
	ReferencesPart
	placePart
)

type piece struct {
	part Part
	text string
}

// Text returns the clause in UTF-8, without the comments around it.
func (c Clause) Text() string {
	texts := make([]string, len(c.pieces))
	for i, p := range c.pieces {
		texts[i] = p.text
	}
	return strings.Join(texts, " ")
}

// Without returns the clause less some parts.
func (c Clause) Without(parts ...Part) Clause {
	c.pieces = slices.DeleteFunc(slices.Clone(c.pieces), func(p piece) bool { return slices.Contains(parts, p.part) })
	return c
}

// Placed returns a column's clause with another place: behind the given column, or with "" first.
func (c Clause) Placed(after string) Clause {
	place := "FIRST"
	if c = c.Without(placePart); after != "" {
		place = "AFTER " + sqltext.Quote(after)
	}
	c.After, c.pieces = after, append(c.pieces, piece{placePart, place})
	return c
}

// Split is a statement cut into its clauses.
type Split struct {
	Clauses []Clause

	head, tail string
	lines      bool // one clause a line, as the server lays them out
	charset    string
}

// Options returns the table options of a CREATE TABLE.
func (s *Split) Options() string { return strings.TrimSpace(strings.TrimPrefix(s.tail, ")")) }

// Join returns the statement with other clauses, in its own character set. It is nil without any.
func (s *Split) Join(clauses []Clause) ([]byte, error) {
	if len(clauses) == 0 {
		return nil, nil
	}
	first, between, last := " ", ", ", " "
	if s.lines {
		first, between, last = "\n  ", ",\n  ", "\n"
	}
	text := s.head
	for i, c := range clauses {
		switch {
		case c.Kind == PartitionClause && s.lines:
			return []byte(text + last + s.tail + "\n" + c.Text()), nil
		case c.Kind == PartitionClause:
			return s.encode(text + last + s.tail + " " + c.Text())
		case i == 0:
			text += first + c.Text()
		default:
			text += between + c.Text()
		}
	}
	return s.encode(text + last + s.tail)
}

func (s *Split) encode(text string) ([]byte, error) {
	if text = strings.TrimSpace(text); isUTF8(s.charset) || isASCII([]byte(text)) {
		return []byte(text), nil
	}
	encoded, ok := encode(text, s.charset)
	if !ok || decodeStatement(encoded, s.charset) != text {
		return nil, fmt.Errorf("the statement cannot be written in %s", s.charset)
	}
	return encoded, nil
}

// SplitCreate cuts up the text of SHOW CREATE TABLE, be it MySQL's or MariaDB's.
func SplitCreate(create []byte) (split *Split, err error) {
	for _, mariaDB := range []bool{false, true} {
		s := newSplitter(string(create), &Settings{Session: change.Session{Database: "-", MariaDB: mariaDB}})
		s.shown, s.lines = true, true
		if split, err = s.statement(); err == nil {
			break
		}
	}
	return split, err
}

// SplitStatement cuts up a statement that creates or alters a table. CREATE TABLE ... LIKE has no clauses.
func SplitStatement(ddl *change.DDL) (*Split, error) {
	settings := &Settings{Session: ddl.Session}
	s := newSplitter(decodeStatement(ddl.Statement, settings.clientCharset()), settings)
	s.charset = settings.clientCharset()
	return s.statement()
}

// splitter lets the parser read each clause into an alteration of its own, and notes which tokens that took.
type splitter struct {
	*parser
	Split
	tokens    []token
	commented []bool // by token: it lies in a version comment
	table     change.Name
}

func newSplitter(text string, settings *Settings) *splitter {
	s := &splitter{parser: newParser(text, settings), Split: Split{charset: utf8mb4}}
	for l := newLexer(text, settings); ; {
		t := l.next()
		if t.kind == tokenEnd || t.kind == tokenUnclosed {
			return s
		}
		s.tokens, s.commented = append(s.tokens, t), append(s.commented, l.inVersionComment)
	}
}

// place returns the number of the parser's token.
func (s *splitter) place() int {
	at, _ := slices.BinarySearchFunc(s.tokens, s.token.offset, func(t token, offset int) int { return t.offset - offset })
	return at
}

// textOf returns some tokens as they were written, with whole version comments.
func (s *splitter) textOf(from, to int) string {
	if from >= to {
		return ""
	}
	text := s.text[s.tokens[from].offset:s.tokens[to-1].end]
	if s.commented[from] {
		before := s.text[:s.tokens[from].offset]
		opening := before[max(strings.LastIndex(before, "/*!"), strings.LastIndex(before, "/*M!"), 0):]
		text = opening[:len(opening)-len(strings.TrimLeft(opening, "/*M!0123456789"))] + " " + text
	}
	if s.commented[to-1] {
		text += " */"
	}
	return text
}

// namesIn returns what may be columns among some tokens.
func (s *splitter) namesIn(from, to int) (names []string) {
	for i := from; i < to; i++ {
		if isCall := i+1 < to && s.tokens[i+1].is("(") && s.tokens[i].kind == tokenWord; s.tokens[i].isName() && !isCall {
			names = append(names, s.tokens[i].text)
		}
	}
	return names
}

func (s *splitter) statement() (*Split, error) {
	s.skipStatementSettings()
	verb := s.advance().keyword()
	s.accept("OR", "REPLACE")
	for s.acceptAny("ONLINE", "IGNORE") {
	}
	switch isTable := s.accept("TABLE"); {
	case verb == "CREATE" && isTable:
		s.createTable()
	case verb == "ALTER" && isTable:
		s.alterTable()
	case verb == "CREATE":
		s.createIndex()
	case verb == "DROP" && s.accept("INDEX"):
		s.accept("IF", "EXISTS")
		s.Clauses = []Clause{{Kind: NamedKeyClause, Name: s.name(), pieces: s.rest(0)}}
	default:
		s.fail(errors.New("it neither creates nor alters a table"))
	}
	return &s.Split, s.finish()
}

// rest passes over all that is left, and returns it from a token on.
func (s *splitter) rest(from int) []piece {
	for !s.atEnd() {
		s.advance()
	}
	return []piece{{text: s.textOf(from, s.place())}}
}

func (s *splitter) blank() *alteration { return &alteration{table: s.table, newName: s.table} }

func (s *splitter) createTable() {
	s.accept("IF", "NOT", "EXISTS")
	if s.table = s.tableName(); s.at("LIKE") || s.peek().is("LIKE") {
		s.rest(0)
		return
	}
	s.expect("(")
	s.head = s.textOf(0, s.place())
	s.list(func() { s.addElement("") })
	from := s.place()
	s.expect(")")
	for s.tableOption(s.blank()) {
		s.accept(",")
	}
	if s.tail = s.textOf(from, s.place()); s.at("PARTITION") {
		from = s.place()
		pieces := s.rest(from)
		s.Clauses = append(s.Clauses, Clause{Kind: PartitionClause, Columns: s.partitionNames(from), pieces: pieces})
	}
}

// partitionNames returns the names in the parentheses that follow each BY.
func (s *splitter) partitionNames(from int) (names []string) {
	for i := from; i < s.place(); i++ {
		if !s.tokens[i].is("BY") {
			continue
		}
		start, depth := 0, 0
		for ; i < s.place() && (start == 0 || depth > 0); i++ {
			if s.tokens[i].is(")") {
				depth--
			} else if s.tokens[i].is("(") {
				if depth++; start == 0 {
					start = i
				}
			}
		}
		names = append(names, s.namesIn(max(start, from), i)...)
	}
	return names
}

func (s *splitter) createIndex() {
	a, index := s.blank(), s.indexKind()
	s.expect("INDEX")
	s.ifNotExists()
	index.Name = s.indexName()
	s.expect("ON")
	s.tableName()
	s.indexBody(a, index)
	c := classify(a)
	c.pieces = s.rest(0)
	s.Clauses = []Clause{c}
}

func (s *splitter) alterTable() {
	s.accept("IF", "EXISTS")
	s.table = s.tableName()
	s.skipWait()
	for s.head = s.textOf(0, s.place()); !s.atEnd(); s.accept(",") {
		from, start, a := s.place(), *s.parser, s.blank()
		if s.partitionClause(a) {
			s.Clauses = append(s.Clauses, Clause{Kind: PartitionClause, Columns: s.partitionNames(from), pieces: s.rest(from)})
			continue
		}
		if s.accept("ADD") {
			s.accept("COLUMN")
			s.ifNotExists()
			if prefix := s.textOf(from, s.place()); s.at("(") {
				s.parenthesizedList(func() { s.addElement(prefix) })
			} else {
				s.addElement(prefix)
			}
			continue
		}
		if !s.alterClause(a) && !s.tableOption(a) && !s.skipAlterClause() {
			s.unexpected("a clause of ALTER TABLE")
			return
		}
		c := classify(a)
		c.pieces = []piece{{text: s.textOf(from, s.place())}}
		switch {
		case c.Kind == ColumnClause:
			renames := start.advance().is("CHANGE")
			start.accept("COLUMN")
			if start.optionalName(s.blank()); renames {
				start.name()
			}
			s.cutColumn(&c, from, start)
		case c.Kind == DefaultClause:
			c.Reads = s.namesIn(from+slices.IndexFunc(s.tokens[from:], func(t token) bool { return t.is("DEFAULT") })+1, s.place())
		case start.accept("ORDER", "BY"):
			c.Kind, c.Columns = OrderClause, s.namesIn(from, s.place())
		case start.acceptAny("ALTER", "DROP") && start.acceptAny("INDEX", "KEY", "CHECK", "CONSTRAINT"):
			c.Kind, c.Name = NamedKeyClause, start.optionalName(s.blank())
		}
		s.Clauses = append(s.Clauses, c)
	}
}

func (s *splitter) addElement(prefix string) {
	from, start, a := s.place(), *s.parser, s.blank()
	if s.element(a); s.err != nil {
		return
	}
	c := classify(a)
	c.pieces = []piece{{text: s.textOf(from, s.place())}}
	if c.Kind == ColumnClause {
		start.name()
		s.cutColumn(&c, from, start)
	} else if name := start.constraintName(); start.at("CHECK") {
		c.Kind, c.Name = CheckClause, name
	}
	if prefix != "" {
		c.pieces = slices.Insert(c.pieces, 0, piece{text: prefix})
	}
	s.Clauses = append(s.Clauses, c)
}

// cutColumn reads a column's declaration once more, from its type, to find its parts.
func (s *splitter) cutColumn(c *Clause, from int, atType parser) {
	end := *s.parser
	defer func() { *s.parser = end }()
	*s.parser, c.pieces = atType, nil
	cut := func(part Part, start int) {
		if from < start {
			c.pieces = append(c.pieces, piece{text: s.textOf(from, start)})
		}
		if from = s.place(); start < from {
			c.pieces = append(c.pieces, piece{part, s.textOf(start, from)})
		}
	}
	var column columnClause
	if !s.accept("SERIAL") {
		s.columnType(&column)
	}
	for {
		start, first, second := s.place(), s.token, s.peek()
		if !s.columnAttribute(&column, new(inlineKeys)) && !s.skipColumnAttribute() {
			break
		}
		switch {
		case first.is("DEFAULT"):
			c.Reads, c.Filled = append(c.Reads, s.namesIn(start+1, s.place())...), !second.is("NULL")
			cut(DefaultPart, start)
		case first.is("GENERATED"), first.is("AS"):
			opening := start + slices.IndexFunc(s.tokens[start:], func(t token) bool { return t.is("(") })
			c.Reads, c.Filled = append(c.Reads, s.namesIn(opening, s.place())...), true
		case first.is("CONSTRAINT"), first.is("CHECK"), first.is("ENFORCED"), first.is("NOT") && second.is("ENFORCED"):
			cut(CheckPart, start)
		}
	}
	if start := s.place(); s.at("REFERENCES") {
		c.Parent, c.Columns = s.references(s.blank(), nil).Parent, []string{c.Name}
		cut(ReferencesPart, start)
	}
	start := s.place()
	*s.parser = end
	cut(placePart, start)
}

// classify tells what one clause has asked.
func classify(a *alteration) Clause {
	switch {
	case len(a.columns) > 0:
		return Clause{Kind: ColumnClause, Name: a.columns[0].Name, Replaces: a.columns[0].replaces, After: a.columns[0].after}
	case len(a.renameColumns) > 0:
		return Clause{Kind: RenameClause, Name: a.renameColumns[0].to, Replaces: a.renameColumns[0].from}
	case len(a.dropColumns) > 0:
		return Clause{Kind: DropColumnClause, Name: a.dropColumns[0]}
	case len(a.columnDefaults) > 0:
		return Clause{Kind: DefaultClause, Name: a.columnDefaults[0].column}
	case len(a.visibility) > 0:
		return Clause{Kind: VisibilityClause, Name: a.visibility[0].column}
	case len(a.foreignKeys) > 0:
		key := a.foreignKeys[0]
		return Clause{Kind: ForeignKeyClause, Name: key.Name, Columns: key.Columns, Parent: key.Parent}
	case len(a.indexes) > 0:
		c := Clause{Kind: IndexClause, Name: a.indexes[0].Name}
		for _, part := range a.indexes[0].Parts {
			c.Columns = append(c.Columns, part.Column)
		}
		return c
	case len(a.renameIndexes) > 0:
		return Clause{Kind: NamedKeyClause, Name: a.renameIndexes[0].from}
	}
	if names := slices.Concat(a.dropIndexes, a.dropForeignKeys, a.dropConstraints); len(names) > 0 {
		return Clause{Kind: NamedKeyClause, Name: names[0]}
	}
	return Clause{}
}
