package mysqlddl

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

const (
	functionalIndexName = "functional_index"

	// The most bytes of a column's name in a made-up name with a suffix, as seen on MySQL 8.4 and 9.6.
	maxStemBytes8 = 30
	maxStemBytes9 = 61
)

func (b *builder) alterIndexes() error {
	if err := b.checkIndexesExist(); err != nil {
		return err
	}
	var indexes []indexClause
	for _, old := range b.old.Indexes {
		if containsName(b.dropIndexes, old.Name) || old.Unique && containsName(b.dropConstraints, old.Name) {
			continue
		}
		kept, err := b.keepIndex(old)
		if err != nil {
			return err
		}
		if len(kept.Parts) > 0 {
			indexes = append(indexes, kept)
		}
	}
	for _, index := range withoutRedundant(append(indexes, b.indexes...), b.settings) {
		if err := b.addIndex(index); err != nil {
			return err
		}
	}
	slices.SortFunc(b.result.Indexes, compareIndexes)
	return nil
}

func (b *builder) checkIndexesExist() error {
	for _, name := range b.dropIndexes {
		if findIndex(b.old, name) < 0 && !mayBeLostImplicit(b.old, name) {
			return missing("index", name)
		}
	}
	for _, pair := range b.renameIndexes {
		if findIndex(b.old, pair.from) < 0 && !mayBeLostImplicit(b.old, pair.from) {
			return missing("index", pair.from)
		}
	}
	return nil
}

// keepIndex returns an old index on the new columns, less the parts whose columns are gone.
func (b *builder) keepIndex(old change.Index) (indexClause, error) {
	kept := indexClause{Index: change.Index{Name: b.renameIndexes.apply(old.Name), Unique: old.Unique}}
	kept.implicit = kept.Name == old.Name && looksImplicit(b.old, old)
	for _, part := range old.Parts {
		if from := b.old.ColumnIndex(part.Column); from >= 0 {
			to := slices.IndexFunc(b.placed, func(c placedColumn) bool { return strings.EqualFold(c.formerName(), part.Column) })
			if to < 0 {
				continue
			}
			before, after := &b.old.Columns[from], &b.placed[to]
			// A definition does not mark FULLTEXT indexes, but only they can exceed the limit.
			kept.search = kept.search || shortened(before, part.Prefix, b.old.Engine) != part.Prefix
			var known bool
			if part.Prefix, known = keptPrefix(before, after, part.Prefix, b.settings); !known {
				return kept, fmt.Errorf("%w how much of column %q is in index %q", errUnclear, after.Name, old.Name)
			}
			part.Column = after.Name
		}
		kept.Parts = append(kept.Parts, part)
	}
	return kept, nil
}

func (b *builder) addIndex(clause indexClause) error {
	index := change.Index{Name: clause.Name, Unique: clause.Unique, Parts: slices.Clone(clause.Parts)}
	for i := range index.Parts {
		part := &index.Parts[i]
		if part.Column == "" {
			continue
		}
		at := b.result.ColumnIndex(part.Column)
		if at < 0 {
			return missing("column", part.Column)
		}
		column := &b.result.Columns[at]
		part.Column = column.Name
		if !holdsPrefix(column, part.Prefix) {
			part.Prefix = 0
		}
		if !b.shown && !index.Unique && !clause.search && (!b.settings.mode(modeStrict) || b.settings.MariaDB) {
			part.Prefix = shortened(column, part.Prefix, b.result.Engine)
			if b.settings.MariaDB && part.Prefix == 0 && (column.Type == change.Text || column.Type == change.Blob) {
				part.Prefix = int(column.Length)
			}
		}
		if index.Name == primaryKey {
			column.Nullable = false
		}
	}
	if index.Unique && b.settings.MariaDB && needsHash(b.result, index.Parts) {
		for i := range index.Parts {
			index.Parts[i].Descending = false
		}
	}
	if index.Name == "" {
		index.Name = b.madeUpIndexName(index.Parts)
	}
	if taken := findIndex(b.result, index.Name); taken >= 0 {
		if b.result.Indexes[taken].Unique {
			return fmt.Errorf("index %q would exist twice", index.Name)
		}
		// The name was free, so its holder was an implicit index that the server has dropped.
		b.result.Indexes = slices.Delete(b.result.Indexes, taken, taken+1)
	}
	b.result.Indexes = append(b.result.Indexes, index)
	return nil
}

func (b *builder) madeUpIndexName(parts []change.IndexPart) string {
	stem := parts[0].Column
	if slices.ContainsFunc(parts, func(part change.IndexPart) bool { return part.Column == "" }) {
		stem = functionalIndexName
	}
	name, limit := stem, maxStemBytes9
	if b.settings.before(90000) {
		limit = maxStemBytes8
	}
	for n := 2; findIndex(b.result, name) >= 0 || strings.EqualFold(name, primaryKey); n++ {
		name = strings.ToValidUTF8(stem[:min(len(stem), limit)], "") + "_" + strconv.Itoa(n)
	}
	return name
}

func findIndex(t *change.Table, name string) int {
	return slices.IndexFunc(t.Indexes, func(index change.Index) bool { return strings.EqualFold(index.Name, name) })
}

func compareIndexes(a, b change.Index) int {
	switch {
	case a.Name == b.Name:
		return 0
	case a.Name == primaryKey:
		return -1
	case b.Name == primaryKey:
		return 1
	default:
		return strings.Compare(a.Name, b.Name)
	}
}

// needsHash reports whether only MariaDB's hash, which has no order, can keep so long a key unique.
func needsHash(t *change.Table, parts []change.IndexPart) bool {
	var bytes int64
	for _, part := range parts {
		if at := t.ColumnIndex(part.Column); at >= 0 && isString(t.Columns[at].Type) {
			c := &t.Columns[at]
			if part.Prefix == 0 && (c.Type == change.Text || c.Type == change.Blob) {
				return true
			}
			bytes += cmp.Or(int64(part.Prefix), c.Length) * maxWidth(c)
		}
	}
	return bytes > maxInnoDBPart
}

// rowKey returns Table.Key. Among unique indexes it takes the one with the fewest, then the earliest,
// columns, so that the choice depends on neither their names nor the order in which they were made.
func rowKey(t *change.Table) []int {
	var best []int
	for _, index := range t.Indexes {
		var columns []int
		identifies := index.Unique && !needsHash(t, index.Parts)
		for _, part := range index.Parts {
			at := t.ColumnIndex(part.Column)
			identifies = identifies && at >= 0 && part.Prefix == 0 && !t.Columns[at].Nullable && !t.Columns[at].Virtual
			if at >= 0 {
				columns = append(columns, at)
			}
		}
		if index.Name == primaryKey {
			return columns
		}
		if identifies && (best == nil || cmp.Or(len(columns)-len(best), slices.Compare(columns, best)) < 0) {
			best = columns
		}
	}
	return best
}
