package mysqlddl

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

// A server writes a question mark, in the CREATE TABLE text that it composes, for each character of an ENUM's or
// SET's member that utf8mb3 lacks. MariaDB does the same to defaults, and to bytes that are not UTF-8.

// beyondUTF8MB3 has the character sets in which MySQL's members can be mangled.
var beyondUTF8MB3 = []string{utf8mb4, "utf16", "utf16le", "utf32", "gb18030"}

// Ask runs a query on a table's server, under character_set_results=binary, and returns its one value: nil for
// NULL or for no row.
type Ask func(query string) ([]byte, error)

// RestoreCreate returns the text of SHOW CREATE TABLE with whatever the server mangled given as bytes.
// It asks only about literals that hold a question mark.
func RestoreCreate(name change.Name, create []byte, serverVersion int, ask Ask) ([]byte, error) {
	b, err := parseShown(name, create, serverVersion)
	if err != nil {
		return nil, err
	}
	var restored []byte
	done := 0
	for i := range b.columns {
		column := &b.result.Columns[i]
		if !b.settings.MariaDB && !slices.Contains(beyondUTF8MB3, column.Charset) {
			continue
		}
		for _, doubt := range b.columns[i].doubts(b.settings) {
			stored, text, err := doubt.resolve(name, column, ask)
			if err != nil {
				return nil, fmt.Errorf("column %q: %w", column.Name, err)
			}
			if text != doubt.text {
				restored = fmt.Appendf(append(restored, create[done:doubt.offset]...), "x'%x'", stored)
				done = doubt.end
			}
		}
	}
	return append(restored, create[done:]...), nil
}

// doubt is a literal that may be mangled.
type doubt struct {
	token
	member int // from 1, or 0 for the default
}

func (c *columnClause) doubts(s *Settings) (doubts []doubt) {
	for i, member := range c.members {
		doubts = append(doubts, doubt{member, i + 1})
	}
	if s.MariaDB && c.Type != change.Text && c.Type != change.Blob { // whose defaults are kept as they were written
		doubts = append(doubts, doubt{token: c.shownDefault})
	}
	return slices.DeleteFunc(doubts, func(d doubt) bool { return d.kind != tokenString || !strings.Contains(d.text, "?") })
}

// resolve returns the first answer that mangling could have turned into the literal, and its text.
func (d doubt) resolve(name change.Name, column *change.Column, ask Ask) (stored []byte, text string, err error) {
	for _, query := range d.queries(name, column) {
		if stored, err = ask(query); err != nil {
			return nil, "", err
		}
		text, decoded := DecodeText(stored, cmp.Or(column.Charset, binaryCharset))
		if plain := plainPart(text); decoded && plain != text && plain == plainPart(d.text) {
			return stored, text, nil
		}
	}
	return nil, "", fmt.Errorf("the server shows 4-byte characters as question marks, and will not tell what %q stands for "+
		"while no row holds it; store that value in a row, or take the question mark or character out of it", d.text)
}

// plainPart returns what mangling leaves alone.
func plainPart(text string) string {
	return strings.Map(func(r rune) rune {
		if r == '?' || r >= utf8.RuneSelf {
			return -1
		}
		return r
	}, text)
}

// queries returns the ways to the stored value, the cheapest first.
func (d doubt) queries(name change.Name, column *change.Column) []string {
	field, table := sqltext.Quote(column.Name), sqltext.QuoteName(name)
	nullRow := " FROM (SELECT 1) AS one LEFT JOIN (SELECT " + field + " AS v FROM " + table + " LIMIT 0) AS t ON FALSE"
	if d.member == 0 {
		return []string{"SELECT DEFAULT(t.v)" + nullRow}
	}
	number := uint64(d.member)
	fromRow := fmt.Sprintf("SELECT %[1]s FROM %[2]s WHERE %[1]s = %[3]d LIMIT 1", field, table, number)
	if column.Type == change.Set {
		number = 1 << (d.member - 1)
		fromRow = fmt.Sprintf("SELECT SUBSTRING_INDEX(SUBSTRING_INDEX(%[1]s, ',', BIT_COUNT(%[1]s & %[4]d)), ',', -1) "+
			"FROM %[2]s WHERE %[1]s & %[3]d LIMIT 1", field, table, number, number<<1-1)
	}
	// A recursive query's columns have the types of its first row. So, except on MySQL 8, which makes it a
	// VARCHAR, a number in the second is stored as the ENUM or SET would store it.
	return []string{fmt.Sprintf("WITH RECURSIVE two (n, v) AS (SELECT 0, t.v%s UNION ALL SELECT 1, %d FROM two WHERE n = 0) "+
		"SELECT v FROM two WHERE n = 1", nullRow, number), fromRow}
}

// mayHideText reports whether a statement looks like the server's own text, with a literal that may be mangled.
func mayHideText(statement []byte, a *alteration, s *Settings) bool {
	return serverLayout.Match(statement) && slices.ContainsFunc(a.columns, func(c columnClause) bool { return len(c.doubts(s)) > 0 })
}
