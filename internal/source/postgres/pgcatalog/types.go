package pgcatalog

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// ErrNoType reports a type that has been dropped.
var ErrNoType = errors.New("no such type")

// typeQuery keeps a user's type from passing for one of the server's, or an extension's, by its name.
const typeQuery = `
SELECT CASE WHEN t.typtype = 'e' THEN 'enum'
		WHEN t.typnamespace = 'pg_catalog'::regnamespace THEN t.typname::text
		WHEN t.typtype = 'b' AND NOT EXISTS (SELECT FROM pg_type WHERE typname = t.typname AND typnamespace = 'pg_catalog'::regnamespace)
			THEN t.typname::text
		ELSE 'other' END,
	t.typbasetype, t.typtypmod, CASE WHEN t.typoutput = 'array_out'::regproc THEN t.typelem ELSE 0::oid END, t.typdelim::text,
	ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder), scale(0::money::numeric)
FROM pg_type t WHERE t.oid = $1::oid`

// ReadType returns what lies beneath a column's declared type and modifier, or ErrNoType.
func ReadType(ctx context.Context, q Querier, oid uint32, modifier int32) (change.ColumnOrigin, error) {
	origin := change.ColumnOrigin{OID: oid, DeclaredModifier: modifier, Modifier: modifier}
	for {
		var (
			base, element uint32
			baseModifier  int32
			delimiter     string
			labels        []string
			moneyScale    int
		)
		err := scanOne(ctx, q, typeQuery, []any{oid}, &origin.Type, &base, &baseModifier, &element, &delimiter, &labels, &moneyScale)
		if errors.Is(err, pgx.ErrNoRows) {
			err = ErrNoType
		}
		switch {
		case err != nil:
			return change.ColumnOrigin{}, fmt.Errorf("read type number %d: %w", oid, err)
		case base != 0:
			oid, origin.Modifier, origin.Domain = base, max(origin.Modifier, baseModifier), true
			continue
		case element != 0 && !origin.Array:
			oid, origin.Array = element, true
			continue
		case element != 0: // an array of a domain over an array
			origin.Type, origin.Modifier = "other", -1
		case origin.Type == "enum":
			origin.Labels = labels
		case origin.Type == "money":
			origin.MoneyScale = moneyScale
		}
		if origin.Array && len(delimiter) == 1 && delimiter != "," {
			origin.Delimiter = delimiter[0]
		}
		return origin, nil
	}
}
