package source

import (
	"encoding/binary"
	"runtime"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tailrace-cdc/tailrace/internal/base/allocation"
	"github.com/tailrace-cdc/tailrace/internal/base/wire"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

func record(definitions string, blocks uint64, name change.Name, data string) []byte {
	span, _ := (&change.Span{To: change.Boundary{TS: 2, Source: "1"}, End: change.EndOf(2)}).AppendBinary(nil)
	header := binary.AppendUvarint(wire.AppendBytes(wire.AppendBytes(nil, span), definitions), blocks)
	header = wire.AppendBytes(wire.AppendBytes(header, name.Schema), name.Table)
	return wire.AppendBytes(binary.AppendUvarint(header, 1<<40), data)
}

func FuzzRecord(f *testing.F) {
	f.Add(record("", 1, orders.Name, "rows"))
	f.Add(record("", 1<<50, orders.Name, "rows"))
	f.Add(record(`[{"name":{"schema":"a","table":"b"},"table":{}}]`, 1, change.Name{Schema: "a", Table: "b"}, "rows"))
	f.Add(record("", 1, change.Name{}, `{"names":[{"schema":"shop","table":"orders"}],"fault":"x"}`))
	f.Add(record("", 1, change.Name{}, `{"names":[{},{}],"ddl":{"effects":[{"table":{}}],"needs":[{}]}}`))
	// Pebble must not take the channels that it pooled in an earlier test's bubble.
	runtime.GC()
	runtime.GC()
	p := assemble(f, vfs.NewMem(), new(script))
	p.options.Quota.SetLimit(1 << 40)
	f.Fuzz(func(t *testing.T, payload []byte) {
		defer allocation.Watch(t, len(payload))()
		s := newStream(p.Manager, "fuzzed", p.options.Log)
		s.catalog.install(orders.Name, orders, "0")
		replayer := &replayer{ctx: t.Context(), stream: s, restored: true}
		_ = replayer.Apply(1, payload) // either outcome will do
		must(t, replayer.undoPieces())
		if s.sorter.Close(); p.options.Quota.Used() != 0 {
			t.Fatalf("%d bytes stay charged", p.options.Quota.Used())
		}
	})
}
