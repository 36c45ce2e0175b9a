package mysqlddl

import (
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

const primaryKey = "PRIMARY"

// alteration is what one statement asks of one table. All its clauses act at once, on the old names.
type alteration struct {
	table   change.Name
	newName change.Name // the same as table, unless it is renamed

	clauses int // of an ALTER TABLE

	columns        []columnClause
	dropColumns    []string
	renameColumns  renames
	visibility     []visibilityClause
	columnDefaults []defaultClause

	indexes       []indexClause // the implicit ones of foreign keys too
	dropIndexes   []string
	renameIndexes renames

	foreignKeys     []change.ForeignKey // without a name if the server makes one up
	dropForeignKeys []string
	dropConstraints []string // of any kind

	// optional has the names that need not exist. Any other clause with such a name has, as the server accepted
	// it, found its own.
	optional      []string
	periodColumns []string

	engine   string
	defaults textOptions
	// convertTo is not nil for CONVERT TO, and empty for its DEFAULT.
	convertTo *textOptions

	exchange  change.Name // the other side of EXCHANGE PARTITION
	movesRows bool
	imports   bool
	ignores   bool // ALTER IGNORE deletes the rows that a new unique key would refuse

	// startTransaction is the offset of the option that the server adds to CREATE TABLE ... SELECT, or 0.
	startTransaction int
}

// columnClause declares a column.
type columnClause struct {
	change.Column // less what depends on the character set

	replaces string // the old name, for CHANGE and MODIFY
	ifAbsent bool
	first    bool
	after    string // a new name

	text            textOptions
	binaryAttribute bool // BINARY without a character set
	sized           bool // as in TEXT(100), where Length counts characters, or BLOB(100)
	members         []token
	shownDefault    token // if it is a string
}

func (c *columnClause) moves() bool { return c.first || c.after != "" }

type visibilityClause struct {
	column    string
	invisible bool
}

// indexClause declares an index. Its Name is empty if the server makes one up.
type indexClause struct {
	change.Index
	implicit bool // made for a foreign key, and so dropped in favor of any other that serves it
	ifAbsent bool
	search   bool // FULLTEXT or SPATIAL
}

// renames maps the old names of columns or indexes to new ones, ignoring case.
type renames []rename

type rename struct{ from, to string }

func (r renames) apply(name string) string {
	for _, pair := range r {
		if strings.EqualFold(pair.from, name) {
			return pair.to
		}
	}
	return name
}

func (r renames) applyAll(names []string) []string {
	renamed := make([]string, len(names))
	for i, name := range names {
		renamed[i] = r.apply(name)
	}
	return renamed
}

// columnRenames returns the renames of RENAME COLUMN, CHANGE and MODIFY, which can change a name's case.
func (a *alteration) columnRenames() renames {
	all := append(renames(nil), a.renameColumns...)
	for i := range a.columns {
		if c := &a.columns[i]; c.replaces != "" {
			all = append(all, rename{c.replaces, c.Name})
		}
	}
	return all
}

func containsName(names []string, name string) bool {
	for _, other := range names {
		if strings.EqualFold(other, name) {
			return true
		}
	}
	return false
}
