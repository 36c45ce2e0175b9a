package source

import (
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tailrace-cdc/tailrace/internal/base/bubble"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

func TestDefinitionFromBeforeAFaultIsHandedOverOnlyToThoseWhoHaveIt(t *testing.T) {
	bubble.TestWithPebble(t, func(t *testing.T) {
		source := &script{log: []*logged{{faults: true}, {rows: 1}}}
		p := start(t, vfs.NewMem(), source)
		_, err := p.feed.Subscribe(t.Context(), []Resume{{Name: Events, Position: "2", Wake: func() {}}})
		must(t, err)
		if !p.subscribe(0, 0).CatchingUp() {
			t.Fatal("the main stream serves a position that it never read")
		}
		time.Sleep(2 * time.Second)
		source.commit(&logged{rows: 1})
		time.Sleep(2 * time.Second)

		altered := &change.Table{Name: orders.Name, Columns: []change.Column{{Name: "added"}}}
		if p.feed.Rejoin([]Resume{{Name: orders.Name, Table: altered, Position: "2", Wake: func() {}}}) != nil {
			t.Error("one who knows what the statement did would get rows that were read without knowing it")
		}
		rejoined := p.feed.Rejoin([]Resume{{Name: orders.Name, Table: orders, Position: "2", Wake: func() {}}})
		if rejoined == nil {
			t.Fatal("one who skipped the statement cannot rejoin")
		}
		p.expect(rejoined[0], "3.1")
	})
}
