package mysql

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

// plan is what is compiled from a table's definition.
type plan struct {
	table    *change.Table
	source   change.Name     // under which its checkpoint is kept
	columns  []change.Column // the table's, as the target stores them
	names    []string        // of all columns, quoted
	writable []int           // the columns that are not generated
	mayBeLax []int           // the columns that have values that only a lax sql_mode stores
	operands []string        // what to compare each column's values with
	// asciiNames is set if its statements read the same in ASCII.
	asciiNames bool
	// integerKey is set if every column of the key is a whole number.
	integerKey bool
	// otherUniques is set if the table has a unique index besides its key.
	otherUniques bool
	// inUnique marks the columns on which those indexes may depend.
	inUnique []bool
	// transactional is unset for an engine that keeps the rows of a transaction that was cut short.
	transactional bool
	// lax is set once the target has refused to compute a value in the strict mode.
	lax atomic.Bool
	// blocked is set while stale rows of other tables may be in the way of its deletes.
	blocked     atomic.Bool
	columnsLook atomic.Pointer[columnsLook]

	insertHead, replaceHead, upsertTail, deleteHead, updateHead, probeHead string
	// For a shard, ofShard begins a condition on its rows, and shardValue ends a row's values.
	ofShard, shardValue string
	// guardedTail is for few tables, so it is made on demand.
	guardedTail func() string
}

func compile(table *change.Table) *plan {
	p := &plan{
		table:         table,
		source:        table.SourceName(),
		columns:       table.Columns,
		integerKey:    !slices.ContainsFunc(table.Key, func(i int) bool { return !isInteger(table.Columns[i].Type) }),
		inUnique:      make([]bool, len(table.Columns)),
		transactional: table.Engine == "" || table.Engine == "innodb",
	}
	var written, assignments []string
	for i := range table.Columns {
		column := &table.Columns[i]
		name := sqltext.Quote(column.Name)
		p.names, p.operands = append(p.names, name), append(p.operands, string(sqltext.AppendOperand(nil, column)))
		if column.Generated {
			continue
		}
		p.writable, written = append(p.writable, i), append(written, name)
		if column.Type == change.Enum || column.Type == change.Float {
			p.mayBeLax = append(p.mayBeLax, i)
		}
		// Other keys are assigned: equal text may differ in its bytes, and a time may update itself.
		if !p.integerKey || !slices.Contains(table.Key, i) {
			assignments = append(assignments, name+"="+proposedValue(column))
		}
	}
	noChange := ""
	if len(written) > 0 {
		noChange = written[0] + "=" + written[0]
	} else if len(p.names) > 0 {
		noChange = p.names[0] + "=DEFAULT"
	}
	if len(assignments) == 0 {
		assignments = []string{noChange}
	}
	if isShard(table) {
		owner := shardColumn
		if p.keyed() {
			owner = "CONCAT(" + owner + ")" // so that rows are looked up by their key
		}
		if p.ofShard, p.shardValue = owner+" IN("+shardLiteral(table)+",'') AND ", shardLiteral(table); len(written) > 0 {
			p.shardValue = "," + p.shardValue
		}
		written = append(written, shardColumn)
	}
	p.guardedTail = sync.OnceValue(func() string { return strings.Replace(p.upsertTail, " UPDATE ", " UPDATE "+p.clashGuard()+",", 1) })
	name := sqltext.QuoteName(table.Name)
	into := " INTO " + name + "(" + strings.Join(written, ",") + ")VALUES"
	p.insertHead, p.replaceHead = "INSERT"+into, "REPLACE"+into
	p.upsertTail = "ON DUPLICATE KEY UPDATE " + strings.Join(assignments, ",")
	p.deleteHead = "DELETE FROM " + name + " WHERE "
	p.updateHead = "UPDATE " + name + " SET "
	p.probeHead = p.updateHead + noChange + " WHERE "
	p.asciiNames = sqltext.IsASCII([]byte(p.insertHead + p.shardValue + p.ofShard + strings.Join(p.names, "")))
	p.markUniqueColumns()
	return p
}

// proposedValue returns what an upsert has brought for a column. An ENUM or a SET goes by its number, as its text may stand for another.
func proposedValue(column *change.Column) string {
	value := "VALUES(" + sqltext.Quote(column.Name) + ")"
	if isChoice(column.Type) {
		return "CAST(" + value + " AS SIGNED)"
	}
	return value
}

// selfAssignable returns a column that keeps its value through IF(…, itself, itself), or else one that the statement assigns later.
func selfAssignable(columns []change.Column) int {
	if at := slices.IndexFunc(columns, func(c change.Column) bool { return !c.Generated && !isChoice(c.Type) }); at >= 0 {
		return at
	}
	return max(0, slices.IndexFunc(columns, func(c change.Column) bool { return !c.Generated }))
}

func isChoice(t change.Type) bool { return t == change.Enum || t == change.Set }

func isInteger(t change.Type) bool {
	return t == change.TinyInt || t == change.SmallInt || t == change.MediumInt || t == change.Int || t == change.BigInt
}

func (p *plan) keyed() bool { return len(p.table.Key) > 0 }

// tail returns what follows the rows of a statement that writes them.
func (p *plan) tail(v verb) string {
	switch {
	case v == guardedRows, v == upsertRows && p.sharesTable():
		return p.guardedTail()
	case v == upsertRows:
		return p.upsertTail
	}
	return ""
}

func (p *plan) markUniqueColumns() {
	keySeen := false
	for _, index := range p.table.Indexes {
		if !index.Unique {
			continue
		}
		if !keySeen && p.isKey(index) {
			keySeen = true
			continue
		}
		p.otherUniques = true
		for _, part := range index.Parts {
			column := p.table.ColumnIndex(part.Column)
			if column >= 0 && !p.table.Columns[column].Generated {
				p.inUnique[column] = true
				continue
			}
			// The definition does not say what an expression reads.
			for i := range p.inUnique {
				p.inUnique[i] = true
			}
		}
	}
}

func (p *plan) isKey(index change.Index) bool {
	return slices.EqualFunc(index.Parts, p.table.Key, func(part change.IndexPart, column int) bool {
		return p.table.ColumnIndex(part.Column) == column && (part.Prefix == 0 || index.Name == "PRIMARY")
	})
}

// difference says how two images with the same key differ, in rising order of consequence.
type difference int

const (
	noDifference difference = iota
	// slightDifference may vanish in the target, where JSON can lack its SQL types and a zero its sign.
	slightDifference
	plainDifference
	uniqueDifference
)

func (p *plan) compare(before, after change.Image) difference {
	result := noDifference
	for i := range p.table.Columns {
		var old, current []byte
		old, before = before.Next()
		current, after = after.Next()
		column := &p.table.Columns[i]
		switch {
		case column.Generated || sameValue(old, current):
		case p.inUnique[i]:
			return uniqueDifference
		case old != nil && current != nil && mayStoreAlike(column.Type, old, current):
			result = max(result, slightDifference)
		case !p.otherUniques:
			return plainDifference
		default:
			result = plainDifference
		}
	}
	return result
}

func sameValue(a, b []byte) bool { return (a == nil) == (b == nil) && bytes.Equal(a, b) }

func mayStoreAlike(t change.Type, a, b []byte) bool {
	if t == change.Float || t == change.Double {
		return isZero(a) && isZero(b)
	}
	return t == change.JSON
}

func isZero(float []byte) bool {
	return len(bytes.TrimLeft(bytes.TrimSuffix(float, []byte{0x80}), "\x00")) == 0
}

func (p *plan) needsLaxMode(values [][]byte) bool {
	for _, i := range p.mayBeLax {
		if sqltext.NeedsLaxMode(&p.table.Columns[i], values[i]) {
			return true
		}
	}
	return false
}

// split returns exactly one value for each column, in dst's memory.
func (p *plan) split(dst [][]byte, image change.Image) ([][]byte, error) {
	dst = image.Values(dst[:0])
	if len(dst) != len(p.names) {
		return dst, fmt.Errorf("a row of %s has %d values for %d columns", p.table.Name, len(dst), len(p.names))
	}
	return dst, nil
}

// appendList adds the values of the columns, and the ending, in parentheses.
func (p *plan) appendList(dst []byte, columns []int, values [][]byte, ending string) (_ []byte, err error) {
	dst = append(dst, '(')
	for n, i := range columns {
		if n > 0 {
			dst = append(dst, ',')
		}
		if dst, err = sqltext.AppendValue(dst, &p.columns[i], values[i]); err != nil {
			return dst, p.valueError(i, values, err)
		}
	}
	return append(append(dst, ending...), ')'), nil
}

// appendPairs adds name=value for each of the columns whose value is known.
func (p *plan) appendPairs(dst []byte, names []string, columns []int, values [][]byte, separator string) (_ []byte, err error) {
	start := len(dst)
	for _, i := range columns {
		if change.IsUnchanged(values[i]) {
			continue
		}
		if len(dst) > start {
			dst = append(dst, separator...)
		}
		dst = append(append(dst, names[i]...), '=')
		if dst, err = sqltext.AppendValue(dst, &p.columns[i], values[i]); err != nil {
			return dst, p.valueError(i, values, err)
		}
	}
	return dst, nil
}

// appendMatch adds a condition, and for a keyless table a limit, that select one row.
func (p *plan) appendMatch(dst []byte, values [][]byte) (_ []byte, err error) {
	if dst = append(dst, p.ofShard...); p.keyed() {
		return p.appendPairs(dst, p.operands, p.table.Key, values, " AND ")
	}
	dst = append(dst, "TRUE"...)
	for _, i := range p.writable {
		if dst, err = sqltext.AppendExactMatch(append(dst, " AND "...), &p.columns[i], values[i]); err != nil {
			return dst, p.valueError(i, values, err)
		}
	}
	return append(dst, " LIMIT 1"...), nil
}

func (p *plan) valueError(column int, values [][]byte, err error) error {
	return fmt.Errorf("column %s of %s: %w", p.names[column], p.describeRow(p.appendKeyImage(nil, values)), err)
}

func (p *plan) appendKeyImage(dst change.Image, values [][]byte) change.Image {
	for _, i := range p.table.Key {
		dst = dst.AppendValue(values[i])
	}
	return dst
}

// describeRow names a row for a person, given the values of its key.
func (p *plan) describeRow(key change.Image) string {
	if !p.keyed() {
		return "a row of " + p.table.Name.String()
	}
	pairs := make([]string, len(p.table.Key))
	for n, i := range p.table.Key {
		var value []byte
		value, key = key.Next()
		if isInteger(p.table.Columns[i].Type) {
			pairs[n] = fmt.Sprintf("%s = %s", p.table.Columns[i].Name, value)
		} else {
			pairs[n] = fmt.Sprintf("%s = %.200q", p.table.Columns[i].Name, value)
		}
	}
	return fmt.Sprintf("the row of %s with %s", p.table.Name, strings.Join(pairs, ", "))
}
