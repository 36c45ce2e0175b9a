package mysql

import (
	"context"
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

// refuseOtherParentColumns fails if a cascade starts from other columns of the parent than at the source. A parent that
// lacks the source's names proves nothing, as the target may have yet to rename them.
func (d *definer) refuseOtherParentColumns(ctx context.Context, source, existing *change.Table) error {
	for _, key := range source.ForeignKeys {
		alike := actingAlike(source, key, existing)
		if !key.Cascades() || len(alike) == 0 || slices.ContainsFunc(alike, func(k change.ForeignKey) bool {
			return slices.EqualFunc(k.ParentColumns, key.ParentColumns, strings.EqualFold)
		}) {
			continue
		}
		parent, err := d.showCreate(ctx, alike[0].Parent)
		if err != nil {
			return err
		}
		if parent == "" {
			continue
		}
		defined, err := mysqlddl.ParseCreate(alike[0].Parent, []byte(parent), d.target.server.Load().Version)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(key.ParentColumns, func(name string) bool { return defined.ColumnIndex(name) < 0 }) {
			return mismatchError(source, "its foreign key "+sqltext.Quote(alike[0].Name)+" refers to other columns of "+key.Parent.String())
		}
	}
	return nil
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
