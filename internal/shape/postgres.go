package shape

import (
	"errors"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
)

// Several of PostgreSQL's types share one of MySQL's, and a message format reads their values by the former.

func hasOrigin(column *change.Column, types ...string) bool {
	return column.Origin != nil && !column.Origin.Array && slices.Contains(types, column.Origin.Type)
}

func isUUID(column *change.Column) bool {
	return column.Type == change.UUID || hasOrigin(column, "uuid")
}

// forOrigin returns a mask as the column's type in PostgreSQL takes it.
func forOrigin(m config.Mask, column *change.Column) (config.Mask, error) {
	switch {
	case m.Kind == config.MaskNull || column.Origin == nil:
	case column.Origin.Array && m.Constant != "[]":
		return m, errors.New(`it is an array; use null, or the constant "[]"`)
	case hasOrigin(column, "bool"):
		if m.Constant = map[string]string{"false": "0", "true": "1", "0": "0", "1": "1"}[m.Constant]; m.Constant == "" {
			return m, errors.New("it is a boolean; use null, or the constant true or false")
		}
	}
	return m, nil
}

// asMasked returns a column as plain text if its masked values are no longer of its type, such as an interval's.
func asMasked(column change.Column, m config.Mask) change.Column {
	staysUUID := isUUID(&column) && (m.Kind == config.MaskHash || uuidText.MatchString(m.Constant))
	if column.Origin == nil || !isText(&column) || m.Kind == "" || m.Kind == config.MaskNull || staysUUID || hasOrigin(&column, "text", "varchar", "bpchar") {
		return column
	}
	origin := *column.Origin
	origin.Type, origin.Modifier, origin.Labels = "text", -1, nil
	column.Origin = &origin
	return column
}
