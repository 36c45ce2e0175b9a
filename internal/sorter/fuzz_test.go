package sorter

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tailrace-cdc/tailrace/internal/base/allocation"
	"github.com/tailrace-cdc/tailrace/internal/base/wire"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/memquota"
)

func FuzzSpilledBlock(f *testing.F) {
	store, err := openStore(vfs.NewMem(), memquota.New(0))
	must(f, err)
	defer store.Close()
	s := store.Sorter("main")
	q := &queue{name: names[0], definitions: definitionCache{read: hashedDefinition{&change.Table{Name: names[0]}, "known"}}}

	span, _ := (&change.Span{From: boundary(1), To: boundary(2), End: change.EndOf(2)}).AppendBinary(nil)
	for _, hash := range []string{"", "known", "unknown"} {
		header := binary.AppendUvarint(wire.AppendBytes(wire.AppendBytes(nil, span), hash), 1<<40)
		f.Add(append(header, `{"fault":"x"}`...))
	}
	f.Add(binary.AppendUvarint(nil, 1<<40))
	f.Fuzz(func(t *testing.T, value []byte) {
		defer allocation.Watch(t, len(value))()
		block, err := s.decodeBlock(q, value)
		if err != nil {
			return
		}
		defer block.Release()
		if block.Rows > len(value) || !bytes.HasSuffix(value, block.Data) || (block.Table == nil) == (block.Event == nil) {
			t.Fatalf("got %+v", block)
		}
		block.FirstTS()
	})
}
