package change

import (
	"bytes"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/tailrace-cdc/tailrace/internal/base/allocation"
	"github.com/tailrace-cdc/tailrace/internal/memquota"
)

func drawRow(t *rapid.T, tables []*Table, txn *Txn) Row {
	row := Row{
		Table: rapid.SampledFrom(tables).Draw(t, "table"), Txn: txn, Op: Op(rapid.IntRange(1, 4).Draw(t, "op")),
		Number: rapid.Uint64().Draw(t, "number"), Offset: rapid.Uint64().Draw(t, "offset"),
		Index: rapid.Uint32().Draw(t, "index"), NoForeignKeyChecks: rapid.Bool().Draw(t, "unchecked"),
	}
	image := rapid.SliceOfN(rapid.Byte(), 1, 200)
	if row.Op == Update || row.Op == Delete {
		row.Before = image.Draw(t, "before")
	}
	if row.Op != Delete {
		row.After = image.Draw(t, "after")
	}
	return row
}

func TestBlocksHoldExactlyTheRowsThatWereNotAborted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tables, quota := []*Table{{}, {}}, memquota.New(0)
		var builder Builder
		var txn *Txn
		var uncut []Row
		earlier := 0 // how many of uncut precede txn
		begin := func(t *rapid.T) {
			txn, earlier = &Txn{
				TS: Timestamp(rapid.Uint64().Draw(t, "ts")), Micros: rapid.Int64().Draw(t, "micros"), Sequence: 1, Offset: 2, ServerID: 3, Thread: 4,
				Domain: rapid.SampledFrom([]string{"", "d"}).Draw(t, "domain"), File: rapid.SampledFrom([]string{"f", "g"}).Draw(t, "file"),
			}, len(uncut)
			builder.Begin(txn)
		}
		expect := func(t *rapid.T, blocks []*Block, count int) {
			decoded := 0
			for _, block := range blocks {
				got, err := new(Decoder).AppendRows(nil, block)
				want := slices.DeleteFunc(slices.Clone(uncut[:count]), func(r Row) bool { return r.Table != block.Table })
				if err != nil || !reflect.DeepEqual(got, want) || block.Rows != len(want) {
					t.Fatalf("got %v (%v), want %v", got, err, want)
				}
				if cap(block.Data) != cap(*block.buffer) {
					t.Fatal("the block outgrew what it is charged for")
				}
				decoded += len(got)
				block.Release()
			}
			if decoded != count || quota.Used() != 0 {
				t.Fatalf("got %d of %d rows, and %d bytes stay charged", decoded, count, quota.Used())
			}
			uncut, earlier = uncut[count:], 0
		}
		begin(t)
		t.Repeat(map[string]func(*rapid.T){
			"begin": begin,
			"add": func(t *rapid.T) {
				uncut = append(uncut, drawRow(t, tables, txn))
				builder.Add(&uncut[len(uncut)-1])
			},
			"abort": func(*rapid.T) {
				builder.Abort()
				uncut = uncut[:earlier]
			},
			"cut":         func(t *rapid.T) { expect(t, builder.Cut(quota), len(uncut)) },
			"cut earlier": func(t *rapid.T) { expect(t, builder.CutEarlier(quota), earlier) },
		})
	})
}

func TestLastReferenceFreesTheQuota(t *testing.T) {
	for _, size := range []int{0, 128, 129, 1000, largestPooled, largestPooled + 1} {
		quota := memquota.New(0)
		block := NewBlock(quota, size)
		block.Retain()
		block.Release()
		if room := cap(block.Data); room < size || room > max(size*5/4, smallestBuffer) || quota.Used() != block.Cost() {
			t.Errorf("a block for %d bytes has room for %d, and %d are charged", size, room, quota.Used())
		}
		if block.Release(); quota.Used() != 0 {
			t.Errorf("%d bytes stay charged", quota.Used())
		}
	}
}

func TestTimestampsRiseWhenTheClockDoesNot(t *testing.T) {
	var last Timestamp
	for _, micros := range []int64{5000, 5000, 1000, -1, 9000} {
		next := last.Next(micros)
		if next <= last {
			t.Fatalf("%d follows %d", next, last)
		}
		last = next
	}
	if got := last.Time().UnixMicro(); got != 9000 {
		t.Errorf("the time is %d", got)
	}
}

func TestImageTellsNullFromEmpty(t *testing.T) {
	long := bytes.Repeat([]byte{'x'}, 300)
	image := Image(nil).AppendNull().AppendValue(nil).AppendValue(long)
	if got, want := image.Project(nil, []int{2, 0, 1}).Values(nil), [][]byte{long, nil, {}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzDecoder(f *testing.F) {
	txn := appendTxn(nil, &Txn{Domain: "d"}, nil)
	whole := appendRow(txn, &Row{Op: Update, Before: Image{2, 'a'}, After: Image{0}})
	for end := range len(whole) + 1 {
		f.Add(whole[:end])
	}
	f.Add(appendRow(txn, &Row{Op: Insert, After: bytes.Repeat([]byte{0xff}, 12)}))
	f.Fuzz(func(t *testing.T, data []byte) {
		defer allocation.Watch(t, len(data))()
		rows, _ := new(Decoder).AppendRows(nil, &Block{Data: data, Rows: 1 << 30})
		values := 0
		for _, row := range rows {
			values += len(row.Before.Values(nil)) + len(row.After.Values(nil))
		}
		if len(rows)+values > len(data) {
			t.Fatalf("%d bytes gave %d rows and %d values", len(data), len(rows), values)
		}
	})
}
