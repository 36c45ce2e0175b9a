// Package pgcatalog reads the definitions of tables from a PostgreSQL server.
package pgcatalog

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/pgtypes"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

// Settings are the run-time parameters of every connection. They fix how the server prints values and expressions.
// lc_monetary is left alone, since it says what the stored amounts mean.
var Settings = map[string]string{
	"client_encoding": "UTF8", "DateStyle": "ISO, YMD", "TimeZone": "UTC", "IntervalStyle": "iso_8601", "bytea_output": "hex",
	"extra_float_digits": "3", "search_path": "pg_catalog", "standard_conforming_strings": "on", "quote_all_identifiers": "off",
}

// Querier is a connection, a pool or a transaction.
type Querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
}

// Quote returns an identifier in double quotes.
func Quote(identifier string) string { return `"` + strings.ReplaceAll(identifier, `"`, `""`) + `"` }

// QuoteName returns "schema"."table".
func QuoteName(name change.Name) string { return Quote(name.Schema) + "." + Quote(name.Table) }

// relationQuery is one statement, and so sees one state of the catalog. JSON has an oid as a string, hence the casts.
const relationQuery = `
SELECT current_database()::text, c.oid, n.nspname::text, c.relname::text, c.relreplident::text, c.relkind = 'p',
	(SELECT coalesce(json_agg(json_build_object(
		'Name', a.attname, 'Number', a.attnum, 'Type', a.atttypid::int8, 'Modifier', a.atttypmod, 'NotNull', a.attnotnull,
		'Identity', a.attidentity <> '', 'Generated', a.attgenerated <> '', 'Default', CASE WHEN a.attgenerated = '' THEN pg_get_expr(d.adbin, d.adrelid) END,
		'Missing', CASE WHEN a.atthasmissing THEN array_to_string(a.attmissingval, '') END, 'Virtual', a.attgenerated = 'v') ORDER BY a.attnum), '[]')
	FROM pg_attribute a LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
	WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped),
	(SELECT coalesce(json_agg(json_build_object(
		'Name', ic.relname, 'Unique', i.indisunique, 'Primary', i.indisprimary AND i.indimmediate, 'Identity', i.indisreplident,
		'Columns', (SELECT json_agg(a.attname ORDER BY k.place)
			FROM unnest(i.indkey::int2[]) WITH ORDINALITY k (number, place)
			JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = k.number WHERE k.place <= i.indnkeyatts)) ORDER BY ic.relname), '[]')
	FROM pg_index i JOIN pg_class ic ON ic.oid = i.indexrelid JOIN pg_am am ON am.oid = ic.relam
	WHERE i.indrelid = c.oid AND i.indisvalid AND i.indexprs IS NULL AND i.indpred IS NULL
		AND (am.amname IN ('btree', 'hash') OR i.indisprimary OR i.indisreplident))
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p') AND `

var nextValue = regexp.MustCompile(`^nextval\('(?:[^']|'')*'::regclass\)$`)

type attribute struct {
	Name, Default      string
	Number             int16
	Type               uint32
	Modifier           int32
	NotNull, Generated bool
	Identity           bool
	Missing            *string
	Virtual            bool
}

type index struct {
	pgtypes.Index
	Primary, Identity bool
}

// Read returns a table's present definition, or source.ErrNoTable.
func Read(ctx context.Context, q Querier, name change.Name) (*pgtypes.Relation, error) {
	// Compared as text, a name that is too long matches nothing, instead of being cut short.
	relation, err := read(ctx, q, "n.nspname = $1::text AND c.relname = $2::text", name.Schema, name.Table)
	if err != nil {
		return nil, fmt.Errorf("read the definition of %s: %w", name, err)
	}
	return relation, nil
}

// ReadOID is Read for a table that may have been renamed.
func ReadOID(ctx context.Context, q Querier, oid uint32) (*pgtypes.Relation, error) {
	relation, err := read(ctx, q, "c.oid = $1::oid", oid)
	if err != nil {
		return nil, fmt.Errorf("read the definition of table number %d: %w", oid, err)
	}
	return relation, nil
}

func read(ctx context.Context, q Querier, condition string, args ...any) (*pgtypes.Relation, error) {
	var (
		r          pgtypes.Relation
		identity   string
		attributes []attribute
		indexes    []index
	)
	err := scanOne(ctx, q, relationQuery+condition, args,
		&r.Database, &r.OID, &r.Name.Schema, &r.Name.Table, &identity, &r.Partitioned, &attributes, &indexes)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, source.ErrNoTable
	}
	if err != nil {
		return nil, err
	}
	r.Identity = identity[0]
	r.Key, r.Indexes = chooseKey(r.Identity, indexes)
	types := map[[2]int64]change.ColumnOrigin{}
	for _, a := range attributes {
		declared := [2]int64{int64(a.Type), int64(a.Modifier)}
		origin, known := types[declared]
		if !known {
			if origin, err = ReadType(ctx, q, a.Type, a.Modifier); err != nil {
				return nil, fmt.Errorf("column %q: %w", a.Name, err)
			}
			types[declared] = origin
		}
		origin.Number, origin.NotNull, origin.Default = a.Number, a.NotNull, a.Default
		origin.Serial = a.Identity || nextValue.MatchString(a.Default)
		r.Attributes = append(r.Attributes, pgtypes.Attribute{Name: a.Name, Origin: origin, Generated: a.Generated, Virtual: a.Virtual, Missing: a.Missing})
	}
	return &r, nil
}

func chooseKey(identity byte, indexes []index) (key []string, others []pgtypes.Index) {
	chosen := -1
	for i, index := range indexes {
		if index.Identity && identity == pgtypes.IdentityIndex || index.Primary && chosen < 0 {
			chosen, key = i, index.Columns
		}
	}
	for i, index := range indexes {
		if i != chosen {
			others = append(others, index.Index)
		}
	}
	return key, others
}

func scanOne(ctx context.Context, q Querier, query string, args []any, into ...any) error {
	rows, err := q.Query(ctx, query, args...)
	if err != nil {
		return err
	}
	_, err = pgx.CollectOneRow(rows, func(row pgx.CollectableRow) (struct{}, error) { return struct{}{}, row.Scan(into...) })
	return err
}
