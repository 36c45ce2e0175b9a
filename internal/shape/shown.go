package shape

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlddl"
)

const shownLength = 400

// Shown returns a statement as a person may see it, given what [Rules.Follow] has made of it. Of one that is not passed on,
// and so may hold hidden values, that is only names.
func Shown(logged, shaped *change.DDL) string {
	var text string
	if len(shaped.Statement) > 0 {
		text = mysqlddl.StatementText(shaped.Statement, shaped.Session)
	} else {
		text = gist(logged)
	}
	if text = strings.Join(strings.Fields(strings.ToValidUTF8(text, "?")), " "); utf8.RuneCountInString(text) > shownLength {
		return fmt.Sprintf("%.*s…", shownLength, text)
	}
	return text
}

func gist(ddl *change.DDL) string {
	var tables, actions []string
	for _, effect := range ddl.Effects {
		if !effect.Bystander {
			tables = append(tables, effect.Name.String())
		}
	}
	text := strings.ToUpper(string(ddl.Kind)) + " " + strings.Join(tables, ", ")
	if len(ddl.Statement) == 0 {
		return text
	}
	if split, err := mysqlddl.SplitStatement(ddl); err == nil && ddl.Kind == change.AlterTable {
		for _, c := range split.Clauses {
			actions = append(actions, gistOfClause(c))
		}
	}
	return text + " " + strings.Join(actions, ", ") + " (abridged, as it may hold hidden values)"
}

func gistOfClause(c mysqlddl.Clause) string {
	switch {
	case c.Kind == mysqlddl.RenameClause:
		return fmt.Sprintf("RENAME COLUMN `%s` TO `%s`", c.Replaces, c.Name)
	case c.Kind == mysqlddl.DropColumnClause:
		return fmt.Sprintf("DROP `%s`", c.Name)
	case c.Kind == mysqlddl.ColumnClause && c.Replaces == "":
		return fmt.Sprintf("ADD `%s` …", c.Name)
	case c.Kind == mysqlddl.ColumnClause:
		return fmt.Sprintf("CHANGE `%s` `%s` …", c.Replaces, c.Name)
	case c.Kind == mysqlddl.DefaultClause, c.Kind == mysqlddl.VisibilityClause:
		return fmt.Sprintf("ALTER `%s` …", c.Name)
	}
	return "…"
}
