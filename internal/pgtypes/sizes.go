package pgtypes

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// MySQL's and InnoDB's limits.
const (
	maxKeyBytes = 3072
	maxKeyParts = 16
	maxIndexes  = 64
	maxRowBytes = 65535
	// prefixBytes is what a secondary index takes of a value without a declared length.
	prefixBytes = 4 * 255
	// smallBytes covers any column that is not a string, and the reference to a long value.
	smallBytes = 32
	// maxPageBytes is half of a page, less a record's header. InnoDB keeps a string there if it cannot exceed
	// maxInlineBytes, and of any other at most offPageBytes.
	maxPageBytes, maxInlineBytes, offPageBytes = 8000, 255, 41
)

func isLong(column *change.Column) bool {
	return column.Type == change.Text || column.Type == change.Blob || column.Type == change.JSON
}

// unitBytes is the most bytes of one unit of a string's length, or 0 for another type.
func unitBytes(column *change.Column) int64 {
	switch {
	case column.Charset == charset:
		return 4
	case column.Charset != "" || column.Type == change.Blob || column.Type == change.VarBinary:
		return 1
	}
	return 0
}

func maxBytes(column *change.Column) int64 {
	switch {
	case unitBytes(column) > 0:
		return unitBytes(column) * column.Length
	case column.Type == change.Decimal:
		return smallBytes
	}
	return 8
}

// shareKey divides an index's bytes among its parts: the short get what they want, and the long equal shares.
func shareKey(wanted []int64) []int64 {
	order := make([]int, len(wanted))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(wanted[a], wanted[b]) })
	shares, left := make([]int64, len(wanted)), int64(maxKeyBytes)
	for done, i := range order {
		shares[i] = min(wanted[i], left/int64(len(order)-done))
		left -= shares[i]
	}
	return shares
}

// addPrimaryKey shortens the key's columns until MySQL can index them whole, since a prefix would merge rows.
func addPrimaryKey(table *change.Table) {
	if len(table.Key) == 0 {
		return
	}
	index := change.Index{Name: "PRIMARY", Unique: true}
	var wanted []int64
	for _, i := range table.Key {
		column := &table.Columns[i]
		switch column.Nullable = false; column.Type {
		case change.Text, change.JSON:
			column.Type, column.Length, column.Charset, column.Collation = change.VarChar, longLength, charset, collation
		case change.Blob:
			column.Type = change.VarBinary
		}
		wanted, index.Parts = append(wanted, maxBytes(column)), append(index.Parts, change.IndexPart{Column: column.Name})
	}
	for n, share := range shareKey(wanted) {
		if column := &table.Columns[table.Key[n]]; share < wanted[n] {
			column.Length = share / unitBytes(column)
		}
	}
	table.Indexes = append(table.Indexes, index)
	// InnoDB counts only in a column that leads an index, and the key is the one that never waits for a copy's end.
	first := &table.Columns[table.Key[0]]
	first.AutoIncrement = first.Origin.Serial && (first.Type == change.SmallInt || first.Type == change.Int || first.Type == change.BigInt)
}

// pageBytes returns the most that a column outside the key takes in InnoDB's page.
func pageBytes(column *change.Column) int64 {
	if size := maxBytes(column); size <= maxInlineBytes && !isLong(column) {
		return size + 1
	}
	return offPageBytes
}

// limitRowSize turns the strings that MySQL's row, or InnoDB's page, has no more room for into LONGTEXT.
func limitRowSize(table *change.Table) {
	inRow, inPage := int64(maxRowBytes-maxKeyBytes-smallBytes*len(table.Columns)), int64(maxPageBytes-len(table.Columns)/8)
	for i := range table.Columns {
		if column := &table.Columns[i]; slices.Contains(table.Key, i) {
			inPage -= maxBytes(column) + 2
		} else {
			inPage -= min(pageBytes(column), offPageBytes)
		}
	}
	for i := range table.Columns {
		column := &table.Columns[i]
		switch extra := max(pageBytes(column)-offPageBytes, 0); {
		case column.Type != change.VarChar && column.Type != change.Char || slices.Contains(table.Key, i):
		case maxBytes(column) <= inRow && extra <= max(inPage, 0):
			inRow, inPage = inRow-maxBytes(column), inPage-extra
		default:
			column.Type, column.Length = change.Text, longLength
		}
	}
}

// addIndex adds a plain index, unless MySQL cannot have it.
func addIndex(table *change.Table, index Index) {
	var columns []*change.Column
	var wanted []int64
	for _, name := range index.Columns[:min(len(index.Columns), maxKeyParts)] {
		at := columnNamed(table, name)
		if at < 0 || table.Columns[at].Type == change.JSON {
			return
		}
		if column := &table.Columns[at]; !slices.Contains(columns, column) {
			size := maxBytes(column)
			if isLong(column) {
				size = prefixBytes
			}
			columns, wanted = append(columns, column), append(wanted, size)
		}
	}
	if len(columns) == 0 || len(table.Indexes) == maxIndexes {
		return
	}
	added := change.Index{Name: indexName(table, index.Name)}
	for i, share := range shareKey(wanted) {
		part := change.IndexPart{Column: columns[i].Name}
		if share < maxBytes(columns[i]) {
			part.Prefix = int(share / unitBytes(columns[i]))
		}
		added.Parts = append(added.Parts, part)
	}
	table.Indexes = append(table.Indexes, added)
}

// indexName keeps the source's name if MySQL takes it.
func indexName(table *change.Table, name string) string {
	taken := func(name string) bool {
		return strings.EqualFold(name, "PRIMARY") || strings.EqualFold(name, "GEN_CLUST_INDEX") ||
			slices.ContainsFunc(table.Indexes, func(index change.Index) bool { return strings.EqualFold(index.Name, name) })
	}
	for n := 1; nameFault(name) != "" || taken(name); n++ {
		name = "index_" + strconv.Itoa(n)
	}
	return name
}
