package mysqlddl

import (
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

// Addition is a column that a statement adds.
type Addition struct {
	Name string
	// Declaration is its text from the name on, in UTF-8, and Position the FIRST or AFTER that may follow.
	Declaration, Position string
	// Computed is set if its default is an expression.
	Computed bool
}

// atAlterClauses returns a parser past the table's name in an ALTER TABLE. For ALTER IGNORE, which may delete
// rows, and for any other statement, it has failed.
func atAlterClauses(ddl *change.DDL) *parser {
	p := parserOf(ddl)
	p.expect("ALTER")
	p.accept("ONLINE")
	p.expect("TABLE")
	p.ifExists()
	p.tableName()
	p.skipWait()
	return p
}

// Additions returns the columns of an ALTER TABLE that does nothing but add some, without keys or checks.
// For any other statement it returns nil.
func Additions(ddl *change.DDL) []Addition {
	if ddl.Kind != change.AlterTable {
		return nil
	}
	p := atAlterClauses(ddl)
	var additions []Addition
	add := func() { additions = append(additions, p.addition()) }
	p.list(func() {
		if p.skipAlgorithmAndLock() {
			return
		}
		p.expect("ADD")
		p.accept("COLUMN")
		if p.ifNotExists(); p.at("(") {
			p.parenthesizedList(add)
		} else {
			add()
		}
	})
	if p.finish() != nil {
		return nil
	}
	return additions
}

func (p *parser) addition() Addition {
	again, a := *p, new(alteration)
	if p.element(a); len(a.columns) != 1 || len(a.indexes) > 0 {
		p.unexpected("a plain column")
	}
	if p.err != nil {
		return Addition{}
	}
	column := a.columns[0]
	added := Addition{Name: column.Name}
	// The tokens are joined anew, since the declaration may end inside a version comment.
	var words []string
	for last := again.token; again.token.offset < p.token.offset; last = again.advance() {
		if again.at("CHECK", "REFERENCES") {
			p.unexpected("a plain column")
			return Addition{}
		}
		added.Computed = added.Computed || last.is("DEFAULT") && column.Default == nil && !again.at("NULL")
		word := p.text[again.token.offset:again.token.end]
		if again.token.offset > last.end {
			word = " " + word
		}
		words = append(words, word)
	}
	end := len(words)
	if column.first {
		end--
	} else if column.after != "" {
		end -= 2
	}
	added.Declaration, added.Position = strings.Join(words[:end], ""), strings.TrimSpace(strings.Join(words[end:], ""))
	return added
}

// Adding returns a copy of ddl whose statement adds only the given columns to the table.
func Adding(ddl *change.DDL, table change.Name, additions []Addition) (*change.DDL, error) {
	clauses := make([]string, len(additions))
	for i, addition := range additions {
		clauses[i] = strings.TrimSpace("ADD COLUMN " + addition.Declaration + " " + addition.Position)
	}
	return withText(ddl, "ALTER TABLE "+sqltext.QuoteName(table)+" "+strings.Join(clauses, ", "))
}

// KeepsColumns reports whether each column after a statement that alters a table is the one that had its name before.
func KeepsColumns(ddl *change.DDL) bool {
	if ddl.Kind == change.AlterTable && parserOf(ddl).at("CREATE", "DROP") { // an index
		return true
	}
	p, a := atAlterClauses(ddl), new(alteration)
	p.alterClauses(a)
	return p.finish() == nil && len(a.renameColumns) == 0 &&
		!slices.ContainsFunc(a.columns, func(c columnClause) bool { return !strings.EqualFold(c.replaces, c.Name) })
}

// ShownColumn returns a column's declaration, from its name on, out of the text of SHOW CREATE TABLE, or nothing.
func ShownColumn(create []byte, name string) string {
	start := "\n  " + sqltext.Quote(name) + " "
	_, rest, found := strings.Cut(string(create), start)
	if !found {
		return ""
	}
	line, _, _ := strings.Cut(rest, "\n")
	return start[len("\n  "):] + strings.TrimSuffix(line, ",")
}
