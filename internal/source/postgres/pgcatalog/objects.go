package pgcatalog

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Object is something beside the tables, which a changefeed does not carry.
type Object struct {
	Kind string // "view", "materialized view", "foreign table", "trigger" or "routine"
	Name change.Name
	On   string // a trigger's table
}

const objectsQuery = `
SELECT DISTINCT o.kind, n.nspname::text, o.name::text, o.owner::text FROM (
	SELECT CASE relkind WHEN 'v' THEN 'view' WHEN 'm' THEN 'materialized view' ELSE 'foreign table' END kind,
		tableoid catalog, oid, relnamespace namespace, relname AS name, ''::name AS owner FROM pg_class WHERE relkind IN ('v', 'm', 'f')
	UNION ALL SELECT 'routine', tableoid, oid, pronamespace, proname, '' FROM pg_proc
	UNION ALL SELECT 'trigger', t.tableoid, t.oid, c.relnamespace, t.tgname, c.relname
		FROM pg_trigger t JOIN pg_class c ON c.oid = t.tgrelid WHERE NOT t.tgisinternal AND t.tgparentid = 0
) o JOIN pg_namespace n ON n.oid = o.namespace
WHERE n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
	AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = o.catalog AND objid = o.oid AND deptype IN ('e', 'i'))
ORDER BY 1, 2, 3, 4`

// ListObjects returns the user's own, in the order of their kinds.
func ListObjects(ctx context.Context, q Querier) ([]Object, error) {
	rows, err := q.Query(ctx, objectsQuery)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (o Object, err error) {
		err = row.Scan(&o.Kind, &o.Name.Schema, &o.Name.Table, &o.On)
		return o, err
	})
}
