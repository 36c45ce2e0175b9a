package pgtypes

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

var (
	presentMoment = regexp.MustCompile(`^(?:(?:now|clock_timestamp|statement_timestamp|transaction_timestamp)\(\)|CURRENT_TIMESTAMP|LOCALTIMESTAMP)$`)
	randomUUID    = regexp.MustCompile(`^(?:\w+\.)?(?:gen_random_uuid|uuid_generate_v4)\(\)$`)
)

// Constraints returns the clauses of an ALTER TABLE that give a definition what it lacks while it is replicated: NOT
// NULL, defaults and unique indexes. It describes those that have no form in MySQL.
func Constraints(relation *Relation, table *change.Table) (clauses, untranslated []string, err error) {
	for _, column := range table.Columns {
		was, _ := columnClause(&column, declaredDefault(&column)) // Define has written it
		column.Nullable = column.Nullable && !column.Origin.NotNull
		constant := defaultValue(&column)
		is, err := columnClause(&column, constant)
		if err != nil {
			return nil, nil, err
		}
		switch expression := computedDefault(&column); {
		case constant != nil || column.AutoIncrement:
		case expression != "":
			is += " DEFAULT (" + expression + ")"
		case column.Origin.Serial:
			untranslated = append(untranslated, "the sequence of the column "+column.Name+", which does not lead the key")
		case column.Origin.Default != "":
			untranslated = append(untranslated, "the default of the column "+column.Name+": "+column.Origin.Default)
		}
		if is != was {
			clauses = append(clauses, "MODIFY "+is)
		}
	}
	for _, index := range relation.Indexes {
		if !index.Unique {
			continue
		}
		at := slices.IndexFunc(table.Indexes, func(own change.Index) bool { return own.Name == index.Name && !own.Unique })
		if at < 0 || len(table.Indexes[at].Parts) != len(index.Columns) {
			untranslated = append(untranslated, "the unique index "+index.Name)
		} else {
			clauses = append(clauses, "ADD UNIQUE KEY "+partsText(table.Indexes[at]))
		}
	}
	return clauses, untranslated, nil
}

// computedDefault returns MySQL's expression for one of the commonest defaults, or nothing.
func computedDefault(column *change.Column) string {
	switch origin := column.Origin; {
	case column.Type == change.DateTime && presentMoment.MatchString(origin.Default):
		function := "NOW"
		if origin.Type == "timestamptz" {
			function = "UTC_TIMESTAMP"
		}
		return fmt.Sprintf("%s(%d)", function, column.Scale)
	case column.Type == change.Date && origin.Default == "CURRENT_DATE":
		return "CURDATE()"
	case origin.Type == "uuid" && !origin.Array && randomUUID.MatchString(origin.Default):
		// MySQL's UUID() can be guessed, and these may be secrets.
		return "LOWER(CONCAT_WS('-', HEX(RANDOM_BYTES(4)), HEX(RANDOM_BYTES(2)), CONCAT('4', SUBSTR(HEX(RANDOM_BYTES(2)), 2)), " +
			"CONCAT(HEX(8 + (ORD(RANDOM_BYTES(1)) & 3)), SUBSTR(HEX(RANDOM_BYTES(2)), 2)), HEX(RANDOM_BYTES(6))))"
	}
	return ""
}

// CanReference reports whether MySQL takes a foreign key between the named columns, which must be stored alike.
func CanReference(child *change.Table, columns []string, parent *change.Table, parentColumns []string) bool {
	return slices.EqualFunc(columns, parentColumns, func(name, parentName string) bool {
		at, parentAt := columnNamed(child, name), columnNamed(parent, parentName)
		if at < 0 || parentAt < 0 {
			return false
		}
		a, b := &child.Columns[at], &parent.Columns[parentAt]
		return !isLong(a) && a.Type == b.Type && a.Charset == b.Charset && (a.Charset != "" || TypeText(a) == TypeText(b))
	})
}

func partsText(index change.Index) string {
	text := "("
	for i, part := range index.Parts {
		if i > 0 {
			text += ","
		}
		if text += sqltext.Quote(part.Column); part.Prefix > 0 {
			text += fmt.Sprintf("(%d)", part.Prefix)
		}
	}
	return text + ")"
}
