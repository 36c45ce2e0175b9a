package mysql

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlddl"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

func unmatchedCascade(table, other *change.Table) *change.ForeignKey {
	for i, key := range table.ForeignKeys {
		if key.Cascades() && len(actingAlike(table, key, other)) == 0 {
			return &table.ForeignKeys[i]
		}
	}
	return nil
}

// actingAlike returns the foreign keys of other that have the columns, the parent and the actions of a table's key.
func actingAlike(table *change.Table, key change.ForeignKey, other *change.Table) []change.ForeignKey {
	return slices.DeleteFunc(slices.Clone(other.ForeignKeys), func(k change.ForeignKey) bool {
		ours, theirs := deleteAction(table, key), deleteAction(other, k)
		return ours != theirs && ours != "" && theirs != "" || k.CascadesDelete != key.CascadesDelete || k.CascadesUpdate != key.CascadesUpdate ||
			k.NullsOnUpdate != key.NullsOnUpdate || !slices.EqualFunc(k.Columns, key.Columns, strings.EqualFold) ||
			!strings.EqualFold(k.Parent.String(), key.Parent.String())
	})
}

// refuseOtherParentColumns fails if a cascade starts from columns of the parent on one side only. A parent that lacks
// the source's names proves nothing, as the target may have yet to rename them.
func (d *definer) refuseOtherParentColumns(ctx context.Context, source, existing *change.Table) error {
	for _, key := range source.ForeignKeys {
		wanted, found := actingAlike(source, key, source), actingAlike(source, key, existing)
		if !key.Cascades() || len(found) == 0 || slices.Equal(parentColumnLists(wanted), parentColumnLists(found)) {
			continue
		}
		create, err := d.showCreate(ctx, found[0].Parent)
		if err != nil {
			return err
		}
		if create == "" {
			continue
		}
		parent, err := mysqlddl.ParseCreate(found[0].Parent, []byte(create), d.target.server.Load().Version)
		if err != nil {
			return fmt.Errorf("in the target: %w", err)
		}
		if !slices.ContainsFunc(wanted, func(k change.ForeignKey) bool {
			return slices.ContainsFunc(k.ParentColumns, func(name string) bool { return parent.ColumnIndex(name) < 0 })
		}) {
			return mismatchError(source, fmt.Sprintf("it cascades from %s of %s, and the source from %s",
				strings.Join(parentColumnLists(found), " and "), key.Parent, strings.Join(parentColumnLists(wanted), " and ")))
		}
	}
	return nil
}

// parentColumnLists returns what the keys refer to, such as "(`a`, `b`)", in order and each once.
func parentColumnLists(keys []change.ForeignKey) []string {
	var lists []string
	for _, key := range keys {
		var quoted []string
		for _, name := range key.ParentColumns {
			quoted = append(quoted, sqltext.Quote(strings.ToLower(name)))
		}
		lists = append(lists, "("+strings.Join(quoted, ", ")+")")
	}
	slices.Sort(lists)
	return slices.Compact(lists)
}

var cascadingDelete = regexp.MustCompile(`\) ON DELETE (CASCADE|SET NULL)[A-Z ]*,?$`)

// deleteAction tells CASCADE from SET NULL, which only a table's text does. Without that it returns nothing.
func deleteAction(table *change.Table, key change.ForeignKey) string {
	_, rest, _ := strings.Cut(string(table.Create), "\n  CONSTRAINT "+sqltext.Quote(key.Name)+" FOREIGN KEY ")
	line, _, _ := strings.Cut(rest, "\n")
	if match := cascadingDelete.FindStringSubmatch(line); match != nil {
		return match[1]
	}
	return ""
}
