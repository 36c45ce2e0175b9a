package mysqlddl

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// The server remembers which indexes it made for foreign keys, and drops one silently once another index
// serves in its place. Nothing that it shows tells them from indexes that were asked for, so this file
// guesses. A wrong guess keeps or loses a plain index, which no value depends on. It can also shift the
// made-up name of a unique index, so a statement that then turns on that name fails.

// looksImplicit reports whether an index is just what the server makes for one of the table's foreign keys.
func looksImplicit(t *change.Table, index change.Index) bool {
	if index.Unique {
		return false
	}
	for _, other := range t.Indexes {
		if other.Name != index.Name && startsWith(other.Parts, index.Parts) {
			return false // it would have been dropped by now
		}
	}
	return slices.ContainsFunc(t.ForeignKeys, func(key change.ForeignKey) bool {
		return len(index.Parts) == len(key.Columns) && startsWith(index.Parts, partsOn(key.Columns...)) &&
			(strings.EqualFold(index.Name, key.Name) || isNamedAfter(index.Name, key.Columns[0]) ||
				strings.Contains(index.Name, foreignKeyInfix))
	})
}

// isNamedAfter reports whether name is one that the server might make up from a column's.
func isNamedAfter(name, column string) bool {
	stem := func(s string) string { return s[:min(len(s), maxStemBytes8)] }
	return strings.EqualFold(name, column) || withoutNumber(name) != name && strings.EqualFold(stem(withoutNumber(name)), stem(column))
}

func withoutNumber(name string) string {
	if stem, found := strings.CutSuffix(strings.TrimRight(name, "0123456789"), "_"); found {
		return stem
	}
	return name
}

func startsWith(parts, prefix []change.IndexPart) bool {
	return len(prefix) <= len(parts) && slices.EqualFunc(parts[:len(prefix)], prefix, func(a, b change.IndexPart) bool {
		return a.Column != "" && strings.EqualFold(a.Column, b.Column) && a.Prefix == b.Prefix && a.Descending == b.Descending
	})
}

// withoutRedundant drops the implicit indexes that others serve for. Of two alike, the later stays.
func withoutRedundant(indexes []indexClause, s *Settings) []indexClause {
	serves := func(parts, wanted []change.IndexPart) bool {
		if s.MariaDB { // which reads a foreign key's index in either direction
			parts = slices.Clone(parts)
			for i := range parts {
				parts[i].Descending = false
			}
		}
		return startsWith(parts, wanted)
	}
	var kept []indexClause
	for _, index := range indexes {
		servedBy := func(other indexClause) bool {
			return index.implicit && !other.search && serves(other.Parts, index.Parts) &&
				(!other.implicit || len(other.Parts) > len(index.Parts))
		}
		if slices.ContainsFunc(kept, servedBy) {
			continue
		}
		kept = slices.DeleteFunc(kept, func(other indexClause) bool {
			return other.implicit && !index.search && serves(index.Parts, other.Parts)
		})
		kept = append(kept, index)
	}
	return kept
}

// mayBeLostImplicit reports whether an index that the definition lacks can be put down to a wrong guess
// without harm: no unique index may be going by another name in its place.
func mayBeLostImplicit(t *change.Table, name string) bool {
	return !strings.EqualFold(name, primaryKey) && !slices.ContainsFunc(t.Indexes, func(index change.Index) bool {
		return index.Unique && index.Name != primaryKey && isNamedAfter(name, withoutNumber(index.Name))
	})
}

// checkImplicitGuesses fails if a dropped name may have belonged, on the server, to a unique index that
// the definition still has and identifies rows by, or the other way round.
func (b *builder) checkImplicitGuesses() error {
	for _, name := range b.dropIndexes {
		at := findIndex(b.old, name)
		if at < 0 {
			continue
		}
		if dropped := b.old.Indexes[at]; b.mayHaveNamedKey(dropped) || b.unservesForeignKey(dropped) {
			return fmt.Errorf("%w which index the server knows as %q", errUnclear, name)
		}
	}
	return nil
}

// mayHaveNamedKey reports whether a unique index has a suffix only because the dropped one seemed to exist.
func (b *builder) mayHaveNamedKey(dropped change.Index) bool {
	if dropped.Unique || findIndex(b.result, primaryKey) >= 0 || !isNamedAfter(dropped.Name, dropped.Parts[0].Column) {
		return false
	}
	return slices.ContainsFunc(b.old.Indexes, func(index change.Index) bool {
		return index.Unique && startsWith(index.Parts, dropped.Parts) && !containsName(b.dropIndexes, index.Name) &&
			isNamedAfter(index.Name, dropped.Parts[0].Column) && !strings.EqualFold(index.Name, dropped.Parts[0].Column)
	})
}

// unservesForeignKey reports whether dropping a unique index leaves a foreign key without any, which the
// server would have refused.
func (b *builder) unservesForeignKey(dropped change.Index) bool {
	return dropped.Unique && isNamedAfter(dropped.Name, dropped.Parts[0].Column) &&
		slices.ContainsFunc(b.result.ForeignKeys, func(key change.ForeignKey) bool {
			first := key.Columns[0]
			return strings.EqualFold(first, dropped.Parts[0].Column) &&
				!slices.ContainsFunc(b.result.Indexes, func(index change.Index) bool { return index.Parts[0].Column == first })
		})
}
