package pgtypes

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

// createText is laid out as SHOW CREATE TABLE is, a clause a line, which its readers rely on.
func createText(table *change.Table) ([]byte, error) {
	var clauses []string
	for i := range table.Columns {
		clause, err := columnClause(&table.Columns[i], declaredDefault(&table.Columns[i]))
		if err != nil {
			return nil, err
		}
		clauses = append(clauses, clause)
	}
	for _, index := range table.Indexes {
		clauses = append(clauses, indexClause(index))
	}
	return fmt.Appendf(nil, "CREATE TABLE %s (\n  %s\n) ENGINE=InnoDB DEFAULT CHARSET=%s COLLATE=%s",
		sqltext.Quote(table.Name.Table), strings.Join(clauses, ",\n  "), charset, collation), nil
}

// declaredDefault leaves out those that MySQL takes only as expressions.
func declaredDefault(column *change.Column) []byte {
	if isLong(column) {
		return nil
	}
	return defaultValue(column)
}

// TypeText returns a column's type as MySQL spells it.
func TypeText(column *change.Column) string {
	switch {
	case column.Type == change.Text || column.Type == change.Blob:
		return "long" + string(column.Type)
	case column.Type == change.Decimal:
		return fmt.Sprintf("decimal(%d,%d)", column.Length, column.Scale)
	case column.Length > 0 || column.Scale > 0:
		return fmt.Sprintf("%s(%d)", column.Type, max(column.Length, int64(column.Scale)))
	case column.Unsigned:
		return string(column.Type) + " unsigned"
	}
	return string(column.Type)
}

func columnClause(column *change.Column, fallback []byte) (string, error) {
	clause := sqltext.Quote(column.Name) + " " + TypeText(column)
	if column.Charset != "" {
		clause += " CHARACTER SET " + column.Charset + " COLLATE " + column.Collation
	}
	if !column.Nullable {
		clause += " NOT NULL"
	}
	if column.AutoIncrement {
		return clause + " AUTO_INCREMENT", nil
	}
	// The server prints a default's expression and reads it again, which only hexadecimal survives.
	switch {
	case fallback == nil:
		return clause, nil
	case column.Type == change.Blob:
		return fmt.Sprintf("%s DEFAULT (X'%x')", clause, fallback), nil
	case column.Type == change.VarBinary:
		return fmt.Sprintf("%s DEFAULT X'%x'", clause, fallback), nil
	case isLong(column):
		return fmt.Sprintf("%s DEFAULT (CONVERT(X'%x' USING %s))", clause, fallback, charset), nil
	case column.Type == change.Time:
		return clause + " DEFAULT " + string(sqltext.AppendString(nil, fallback)), nil
	}
	literal, err := sqltext.AppendValue(nil, column, fallback)
	return clause + " DEFAULT " + string(literal), err
}

func indexClause(index change.Index) string {
	if index.Unique {
		return "PRIMARY KEY " + partsText(index)
	}
	return "KEY " + sqltext.Quote(index.Name) + " " + partsText(index)
}

// Alter returns the MySQL statement that turns one definition of a table into another, or nil if none is needed.
// Columns are paired by their numbers. The old rows get an added column's value in fill, for which [Fills] must
// hold, or else NULL. The statement needs backslash escapes, and NO_AUTO_VALUE_ON_ZERO, without which a column that
// becomes AUTO_INCREMENT would give its row 0 another number.
func Alter(before, after *change.Table, fill map[string][]byte) ([]byte, error) {
	var clauses []string
	for _, index := range before.Indexes {
		switch {
		case hasIndex(after, before, index):
		case index.Unique:
			clauses = append(clauses, "DROP PRIMARY KEY")
		default:
			clauses = append(clauses, "DROP INDEX "+sqltext.Quote(index.Name))
		}
	}
	for i := range before.Columns {
		if counterpart(after, &before.Columns[i]) == nil {
			clauses = append(clauses, "DROP COLUMN "+sqltext.Quote(before.Columns[i].Name))
		}
	}
	for i := range after.Columns {
		clause, err := alterColumn(before, after, i, fill[after.Columns[i].Name])
		if err != nil {
			return nil, err
		}
		if clause != "" {
			clauses = append(clauses, clause)
		}
	}
	for _, index := range after.Indexes {
		if !hasIndex(before, after, index) {
			clauses = append(clauses, "ADD "+indexClause(index))
		}
	}
	if len(clauses) == 0 {
		return nil, nil
	}
	return []byte("ALTER TABLE " + sqltext.QuoteName(after.Name) + " " + strings.Join(clauses, ", ")), nil
}

func alterColumn(before, after *change.Table, at int, fill []byte) (string, error) {
	column := &after.Columns[at]
	if old := counterpart(before, column); old != nil {
		was, _ := columnClause(old, declaredDefault(old)) // Define has written both
		is, err := columnClause(column, declaredDefault(column))
		if was == is {
			return "", err
		}
		return "CHANGE COLUMN " + sqltext.Quote(old.Name) + " " + is, err
	}
	if !Fills(column, fill) {
		return "", fmt.Errorf("MySQL cannot give the rows of %s the value %.60q in the new column %q", after.Name, fill, column.Name)
	}
	clause, err := columnClause(column, fill)
	switch isLast := !slices.ContainsFunc(after.Columns[at:], func(c change.Column) bool { return counterpart(before, &c) != nil }); {
	case isLast:
	case at == 0:
		clause += " FIRST"
	default:
		clause += " AFTER " + sqltext.Quote(after.Columns[at-1].Name)
	}
	return "ADD COLUMN " + clause, err
}

func counterpart(table *change.Table, column *change.Column) *change.Column {
	at := slices.IndexFunc(table.Columns, func(c change.Column) bool { return c.Origin.Number == column.Origin.Number })
	if at < 0 {
		return nil
	}
	return &table.Columns[at]
}

// hasIndex reports whether a table has another definition's index, whatever it calls the columns.
func hasIndex(table, owner *change.Table, index change.Index) bool {
	return slices.ContainsFunc(table.Indexes, func(own change.Index) bool {
		return own.Name == index.Name && slices.EqualFunc(own.Parts, index.Parts, func(a, b change.IndexPart) bool {
			return a.Prefix == b.Prefix && table.Columns[columnNamed(table, a.Column)].Origin.Number == owner.Columns[columnNamed(owner, b.Column)].Origin.Number
		})
	})
}
