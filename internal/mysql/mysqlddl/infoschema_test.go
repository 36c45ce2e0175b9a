package mysqlddl

import (
	"cmp"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// checkAgainstInformationSchema has the server confirm a parsed definition, without the parser's help.
func checkAgainstInformationSchema(t *testing.T, db *sql.DB, table *change.Table, mariaDB bool) {
	t.Helper()
	columnType := "column_type"
	if mariaDB { // which shows every display width, and a column's storage in comments
		columnType = `REPLACE(REGEXP_REPLACE(column_type, ' /\\*.*|(?<=year)\\(4\\)|(?<=int)(?!(?<=tinyint)\\(1\\)$)\\(\\d+\\)(?!.*zerofill)', ''),
			'geometrycollection', 'geomcollection')`
	}
	for query, got := range map[string][]string{
		`SELECT LOWER(engine), table_collation FROM information_schema.tables
			WHERE table_schema = ? AND table_name = ?`: {facts(table.Engine, table.Collation)},

		`SELECT ordinal_position, column_name,
				IF(data_type IN ('enum', 'set'), data_type, ` + columnType + `),
				NULLIF(character_set_name, 'binary'), NULLIF(collation_name, 'binary'), is_nullable = 'YES',
				IFNULL(generation_expression, '') <> '', extra LIKE '%VIRTUAL%', extra LIKE '%INVISIBLE%', extra LIKE '%auto_increment%'
			FROM information_schema.columns WHERE table_schema = ? AND table_name = ?`: columnFacts(table),

		`SELECT index_name, NOT non_unique, seq_in_index, column_name, IF(index_type = 'SPATIAL', 0, IFNULL(sub_part, 0)), collation <=> 'D'
			FROM information_schema.statistics WHERE table_schema = ? AND table_name = ?`: indexFacts(table),

		`SELECT constraint_name, ordinal_position, column_name, referenced_table_schema, k.referenced_table_name, referenced_column_name,
				delete_rule IN ('CASCADE', 'SET NULL'), update_rule IN ('CASCADE', 'SET NULL')
			FROM information_schema.key_column_usage k
			JOIN information_schema.referential_constraints USING (constraint_schema, constraint_name, table_name)
			WHERE table_schema = ? AND table_name = ? AND referenced_column_name IS NOT NULL`: foreignKeyFacts(table),
	} {
		var want []string
		for _, row := range queryRows(t, db, query, table.Name.Schema, table.Name.Table) {
			want = append(want, strings.Join(row, "|"))
		}
		slices.Sort(got)
		slices.Sort(want)
		if !slices.Equal(got, want) {
			t.Fatalf("%s was parsed as\n%s\nbut information_schema has\n%s", table.Name, strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	}
}

func facts(values ...any) string {
	texts := make([]string, len(values))
	for i, value := range values {
		switch value {
		case true:
			value = 1
		case false:
			value = 0
		}
		texts[i] = fmt.Sprint(value)
	}
	return strings.Join(texts, "|")
}

func columnFacts(table *change.Table) (all []string) {
	for i, c := range table.Columns {
		if c.Charset == "binary" {
			c.Charset, c.Collation = "", ""
		}
		all = append(all, facts(i+1, c.Name, shownType(c), c.Charset, c.Collation, c.Nullable, c.Generated, c.Virtual, c.Invisible, c.AutoIncrement))
	}
	return all
}

func shownType(c change.Column) string {
	text := cmp.Or(strings.Replace(c.Shape, "geometrycollection", "geomcollection", 1), string(c.Type))
	switch c.Type {
	case change.Text, change.Blob:
		return map[int64]string{255: "tiny", 65535: "", 16777215: "medium", 4294967295: "long"}[c.Length] + text
	case change.Char, change.VarChar, change.Binary, change.VarBinary:
		return fmt.Sprintf("%s(%d)", text, c.Length)
	case change.Decimal, change.Float, change.Double:
		if c.Length > 0 {
			text += fmt.Sprintf("(%d,%d)", c.Length, c.Scale)
		}
	default:
		if size := c.Length + int64(c.Scale); size > 0 {
			text += fmt.Sprintf("(%d)", size)
		}
	}
	if c.Unsigned {
		text += " unsigned"
	}
	if c.Zerofill {
		text += " zerofill"
	}
	return text
}

func indexFacts(table *change.Table) (all []string) {
	for _, index := range table.Indexes {
		for i, part := range index.Parts {
			all = append(all, facts(index.Name, index.Unique, i+1, part.Column, part.Prefix, part.Descending))
		}
	}
	return all
}

func foreignKeyFacts(table *change.Table) (all []string) {
	for _, key := range table.ForeignKeys {
		for i, column := range key.Columns {
			all = append(all, facts(key.Name, i+1, column, key.Parent.Schema, key.Parent.Table, key.ParentColumns[i], key.CascadesDelete, key.CascadesUpdate))
		}
	}
	return all
}
