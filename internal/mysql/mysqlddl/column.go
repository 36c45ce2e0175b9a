package mysqlddl

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

const maxVarCharBytes = 1<<16 - 1

var binaryTypes = map[change.Type]change.Type{
	change.Char: change.Binary, change.VarChar: change.VarBinary, change.Text: change.Blob,
}

func hasMembers(t change.Type) bool { return t == change.Enum || t == change.Set }

func hasCharset(t change.Type) bool { return binaryTypes[t] != "" || hasMembers(t) }

func isString(t change.Type) bool {
	return binaryTypes[t] != "" || t == change.Binary || t == change.VarBinary || t == change.Blob
}

// characters returns how many a string column is sure to hold.
func characters(c *change.Column) int64 {
	if c.Type == change.Text {
		return c.Length / maxWidth(c)
	}
	return c.Length
}

// maxWidth returns the most bytes in one of a column's characters.
func maxWidth(c *change.Column) int64 { return max(charsets[c.Charset].maxWidth, 1) }

// placedColumn is a column of the altered table.
type placedColumn struct {
	change.Column
	old    *change.Column // nil if it is added
	clause *columnClause  // nil unless it is declared anew
}

// formerName is the name under which the table's old indexes find the column. So a column that is dropped
// and added in one statement stays in them.
func (c *placedColumn) formerName() string {
	if c.old != nil {
		return c.old.Name
	}
	return c.Name
}

// alterColumns first changes the old columns in place, then adds and moves columns clause by clause.
func (b *builder) alterColumns() error {
	if err := b.checkColumnsExist(); err != nil {
		return err
	}
	for i := range b.old.Columns {
		if old := &b.old.Columns[i]; !containsName(b.dropColumns, old.Name) {
			b.placed = append(b.placed, b.keepColumn(old))
		}
	}
	for i := range b.columns {
		if err := b.placeColumn(&b.columns[i]); err != nil {
			return err
		}
	}
	if len(b.placed) == 0 {
		return errors.New("the table has no column")
	}
	for i := range b.placed {
		c := &b.placed[i]
		if err := b.resolveColumn(c); err != nil {
			return fmt.Errorf("column %q: %w", c.Name, err)
		}
		for _, clause := range b.columnDefaults {
			if strings.EqualFold(clause.column, c.formerName()) {
				c.Default = clause.value
			}
		}
		if containsName(b.periodColumns, c.Name) {
			c.Nullable = false
		}
		if b.result.ColumnIndex(c.Name) >= 0 {
			return fmt.Errorf("column %q would exist twice", c.Name)
		}
		b.result.Columns = append(b.result.Columns, c.Column)
	}
	return nil
}

// checkColumnsExist also refuses two clauses for one column, since only some such pairs have a clear order.
func (b *builder) checkColumnsExist() error {
	named := slices.Clone(b.dropColumns)
	for _, pair := range b.columnRenames() {
		named = append(named, pair.from)
	}
	for _, clause := range b.visibility {
		if slices.ContainsFunc(b.columns, func(c columnClause) bool { return strings.EqualFold(c.Name, clause.column) }) {
			return fmt.Errorf("%w whether column %q, both declared and altered, is visible", errUnclear, clause.column)
		}
		named = append(named, clause.column)
	}
	for i, name := range named {
		if b.old.ColumnIndex(name) < 0 {
			return missing("column", name)
		}
		if containsName(named[:i], name) {
			return fmt.Errorf("%w in which order column %q is altered twice", errUnclear, name)
		}
	}
	return nil
}

func (b *builder) keepColumn(old *change.Column) placedColumn {
	for i := range b.columns {
		if clause := &b.columns[i]; strings.EqualFold(clause.replaces, old.Name) {
			return placedColumn{Column: clause.Column, old: old, clause: clause}
		}
	}
	kept := placedColumn{Column: *old, old: old}
	kept.Name = b.renameColumns.apply(old.Name)
	for _, clause := range b.visibility {
		if strings.EqualFold(clause.column, old.Name) {
			kept.Invisible = clause.invisible
		}
	}
	return kept
}

func (b *builder) placeColumn(clause *columnClause) error {
	column := placedColumn{Column: clause.Column, clause: clause}
	if clause.replaces != "" {
		if !clause.moves() {
			return nil
		}
		from := slices.IndexFunc(b.placed, func(c placedColumn) bool { return c.clause == clause })
		if from < 0 {
			return missing("column", clause.replaces)
		}
		column = b.placed[from]
		b.placed = slices.Delete(b.placed, from, from+1)
	}
	to := len(b.placed)
	if clause.first {
		to = 0
	} else if clause.after != "" {
		to = 1 + slices.IndexFunc(b.placed, func(c placedColumn) bool { return strings.EqualFold(c.Name, clause.after) })
		if to == 0 {
			return missing("column", clause.after)
		}
	}
	b.placed = slices.Insert(b.placed, to, column)
	return nil
}

// resolveColumn settles all that depends on a column's character set.
func (b *builder) resolveColumn(c *placedColumn) (err error) {
	switch {
	case !hasCharset(c.Type):
	case c.clause != nil:
		err = b.declareText(&c.Column, c.clause)
	case b.convertTo != nil && c.Charset != binaryCharset:
		err = convertText(&c.Column, b.converted)
	}
	if err != nil {
		return err
	}
	// Under CONVERT TO, a TEXT or BLOB holds as many characters as the old column, whatever size is declared.
	keepsDeclared := c.clause != nil && (c.clause.sized || b.settings.MariaDB)
	if b.convertTo != nil && c.old != nil && (c.Type == change.Text || c.Type == change.Blob) && !keepsDeclared {
		if !isString(c.old.Type) {
			return fmt.Errorf("%w what size CONVERT TO gives it", errUnclear)
		}
		c.Length = blobSize(characters(c.old) * maxWidth(&c.Column))
	}
	// Outside strict mode, a string that is too long for its type gets one that holds it.
	if bytes := c.Length * maxWidth(&c.Column); bytes > maxVarCharBytes {
		switch c.Type {
		case change.VarChar:
			c.Type, c.Length = change.Text, blobSize(bytes)
		case change.VarBinary:
			c.Type, c.Length = change.Blob, blobSize(bytes)
		}
	}
	if binary := binaryTypes[c.Type]; binary != "" && c.Charset == binaryCharset {
		c.Type, c.Charset, c.Collation = binary, "", ""
	}
	return nil
}

func (b *builder) declareText(c *change.Column, clause *columnClause) error {
	collation, err := clause.text.resolve(b.result.Collation, b.settings)
	if err != nil {
		return err
	}
	if b.convertTo != nil && collation != binaryCharset {
		collation = b.converted // even over the column's own
	}
	c.Charset, c.Collation = CharsetOf(collation), collation
	if clause.binaryAttribute {
		c.Collation = binaryCollation(c.Charset)
	}
	if clause.sized {
		c.Length = blobSize(c.Length * maxWidth(c))
	}
	c.Members, err = b.members(clause.members, c.Charset)
	return err
}

func convertText(c *change.Column, collation string) (err error) {
	from := c.Charset
	c.Charset, c.Collation = CharsetOf(collation), collation
	c.Members, err = reinterpretMembers(c.Members, from, c.Charset)
	return err
}
