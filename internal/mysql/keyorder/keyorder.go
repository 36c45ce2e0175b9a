// Package keyorder writes the SQL that walks a MySQL table along the index of its key.
package keyorder

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

// maxListedMembers bounds the list of values that stands in for a comparison with an ENUM.
const maxListedMembers = 1024

// ErrNotChunkable reports a table whose rows the server cannot find by ranges of their key.
var ErrNotChunkable = errors.New("the table has no key that can be read in ranges")

// Order is the order of one table's key.
type Order struct {
	Table *change.Table
	index *change.Index // has one part for each of table.Key, in the same order
}

// Of returns the order of a table's key, or ErrNotChunkable.
func Of(table *change.Table) (Order, error) {
	for i := range table.Indexes {
		index := &table.Indexes[i]
		walkable := slices.EqualFunc(index.Parts, table.Key, func(part change.IndexPart, key int) bool {
			column := &table.Columns[key]
			return part.Prefix == 0 && strings.EqualFold(part.Column, column.Name) && comparesByIndex(column)
		})
		if walkable && index.Unique && len(table.Key) > 0 {
			return Order{table, index}, nil
		}
	}
	return Order{}, ErrNotChunkable
}

// comparesByIndex reports whether the server can turn a comparison with the column into an exact index range.
func comparesByIndex(column *change.Column) bool {
	switch column.Type {
	case change.Set:
		return false
	case change.Enum:
		return len(column.Members) <= maxListedMembers
	case change.Float, change.Double:
		return column.Length == 0 // with declared digits they compare within a tolerance
	default:
		return true
	}
}

// Select returns a SELECT of the given list for the keys after one and through another, in order.
func (o Order) Select(list string, after, through change.Image) (string, error) {
	unordered, err := o.Unordered(list, after, through)
	if err != nil {
		return "", err
	}
	sql := []byte(unordered)
	separator := " ORDER BY "
	for _, part := range o.index.Parts {
		sql = append(append(sql, separator...), sqltext.Quote(part.Column)...)
		if separator = ", "; part.Descending {
			sql = append(sql, " DESC"...)
		}
	}
	return string(sql), nil
}

// Unordered is Select without the order, for a list of aggregates.
func (o Order) Unordered(list string, after, through change.Image) (string, error) {
	sql := []byte("SELECT " + list + " FROM " + sqltext.QuoteName(o.Table.Name) + " FORCE INDEX (" + sqltext.Quote(o.index.Name) + ")")
	sql, err := o.AppendWhere(sql, after, through)
	return string(sql), err
}

// AppendWhere adds a WHERE clause for the keys after one and through another. Either may be nil.
func (o Order) AppendWhere(sql []byte, after, through change.Image) (_ []byte, err error) {
	sql = append(sql, " WHERE "+Own(o.Table)...)
	if after != nil {
		sql, err = o.appendBound(sql, after, true)
	}
	if through != nil && err == nil {
		sql, err = o.appendBound(sql, through, false)
	}
	return sql, err
}

// Own returns the condition for a table's rows, which for a shard are some of a merged table's.
func Own(table *change.Table) string {
	if table.Route.Shard == "" {
		return "TRUE"
	}
	return string(sqltext.AppendString([]byte(sqltext.Quote(change.ShardColumn)+" = "), []byte(table.Route.Shard)))
}

// appendBound spells (a, b) > (x, y) as a > x OR a = x AND b > y, since the server finds no range in the former.
// A lower bound excludes its key, and an upper one includes it.
func (o Order) appendBound(sql []byte, key change.Image, lower bool) ([]byte, error) {
	values := key.Values(nil)
	if len(values) != len(o.Table.Key) || slices.ContainsFunc(values, func(v []byte) bool { return v == nil }) {
		return nil, errors.New("a range's bound does not fit the table's key")
	}
	sql = append(sql, " AND (FALSE"...)
	var equal []byte
	for i, value := range values {
		column := &o.Table.Columns[o.Table.Key[i]]
		name := sqltext.Quote(column.Name)
		operand, err := sqltext.AppendValue(nil, column, value)
		if err != nil {
			return nil, err
		}
		sql = append(append(append(sql, " OR "...), equal...), name...)
		greater := lower != o.index.Parts[i].Descending
		switch {
		case column.Type == change.Enum:
			sql = appendMembersBeyond(sql, column, value, greater)
		case greater:
			sql = append(append(sql, " > "...), operand...)
		default:
			sql = append(append(sql, " < "...), operand...)
		}
		equal = append(append(append(equal, name+" = "...), operand...), " AND "...)
	}
	if !lower {
		sql = append(append(append(sql, " OR "...), equal...), "TRUE"...)
	}
	return append(sql, ')'), nil
}

// appendMembersBeyond lists an ENUM's greater or lesser values, as the server uses its index only for equality.
func appendMembersBeyond(sql []byte, column *change.Column, value []byte, greater bool) []byte {
	bound, _ := strconv.Atoi(string(value)) // sqltext.AppendValue has checked it
	separator := " IN ("
	for member := range len(column.Members) + 1 {
		if member != bound && member > bound == greater {
			sql = strconv.AppendInt(append(sql, separator...), int64(member), 10)
			separator = ","
		}
	}
	if separator != "," {
		return append(sql, " IS NULL"...) // which a key never is
	}
	return append(sql, ')')
}
