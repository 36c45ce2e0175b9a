package verify

import (
	"context"
	"errors"
	"hash/maphash"
	"strconv"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqljson"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

// RowReader is a [Reader] that cannot hash.
type RowReader interface {
	Rows(ctx context.Context, table *change.Table, rows Selection, emit func(change.Image) bool) error
}

// Hasher makes a [Reader] of a RowReader, by hashing in this process. Only two Hashers' hashes can be compared.
type Hasher struct{ RowReader }

var hashSeed = maphash.MakeSeed()

// hashed passes each row with its hash, which is equal wherever differingColumns finds nothing.
func (h Hasher) hashed(ctx context.Context, table *change.Table, rows Selection, emit func(uint64, change.Image) bool) error {
	var stored change.Image
	var text []byte
	return h.Rows(ctx, table, rows, func(row change.Image) bool {
		stored = stored[:0]
		for i, rest := 0, row; i < len(table.Columns); i++ {
			var value []byte
			if value, rest = rest.Next(); table.Columns[i].Type == change.JSON && len(value) > 0 && value[0] == change.TypedJSON {
				if printed, err := mysqljson.AppendText(text[:0], value); err == nil {
					value, text = printed, printed
				}
			}
			if !table.Columns[i].Virtual {
				stored = stored.Append(value)
			}
		}
		return emit(maphash.Bytes(hashSeed, stored), row)
	})
}

// Hashes implements [Reader].
func (h Hasher) Hashes(ctx context.Context, table *change.Table, rows Selection, emit func(change.Image, uint64) bool) error {
	var key change.Image
	return h.hashed(ctx, table, rows, func(hash uint64, row change.Image) bool {
		key = row.Project(key[:0], table.Key)
		return emit(key, hash)
	})
}

// Checksum is [Side]'s.
func (h Hasher) Checksum(ctx context.Context, table *change.Table, rows Selection) (Checksum, error) {
	var count int
	var sum uint64
	err := h.hashed(ctx, table, rows, func(hash uint64, _ change.Image) bool {
		count, sum = count+1, sum+hash
		return true
	})
	return Checksum{count, strconv.FormatUint(sum, 10)}, err
}

// Matching is [View]'s. It emits every row.
func (h Hasher) Matching(ctx context.Context, table *change.Table, _ []uint64, emit func(uint64, change.Image) bool) error {
	return h.hashed(ctx, table, Selection{}, emit)
}

// scanner reads a snapshot, which has no way but to scan the whole table.
type scanner struct {
	Hasher
	snapshot source.Snapshot
}

// ViewOf returns a snapshot as a view. One that is none by itself takes no range, and its hashes are a [Hasher]'s.
func ViewOf(snapshot source.Snapshot) View {
	if view, able := snapshot.(View); able {
		return view
	}
	s := &scanner{snapshot: snapshot}
	s.RowReader = s
	return s
}

var errEnough = errors.New("no more rows are wanted")

func (s *scanner) Rows(ctx context.Context, table *change.Table, rows Selection, emit func(change.Image) bool) error {
	if rows.After != nil || rows.Through != nil || rows.Limit > 0 {
		return errors.New("a snapshot cannot be read in ranges")
	}
	// All rows are emitted, as a key may be spelt in several ways.
	err := s.snapshot.Scan(ctx, table, func(row change.Image) error {
		if !emit(row) {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

func (s *scanner) Close() error { return s.snapshot.Close() }
