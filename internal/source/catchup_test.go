package source

import (
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tailrace-cdc/tailrace/internal/base/bubble"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

var widened = &change.Table{Name: orders.Name, Columns: []change.Column{{Name: "added"}}}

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

		for _, altered := range []*change.Table{widened, {Name: orders.Name, Indexes: []change.Index{{Name: "added", Unique: true}}}} {
			if p.feed.Rejoin([]Resume{{Name: orders.Name, Table: altered, Position: "2", Wake: func() {}}}) != nil {
				t.Errorf("one who knows that the statement left %+v would get rows that were read without knowing it", *altered)
			}
		}
		rejoined := p.feed.Rejoin([]Resume{{Name: orders.Name, Table: orders, Position: "2", Wake: func() {}}})
		if rejoined == nil {
			t.Fatal("one who skipped the statement cannot rejoin")
		}
		p.expect(rejoined[0], "3.1")
	})
}

func TestSuspectDefinitionDisplacesNoOther(t *testing.T) {
	c := newCatalog()
	c.install(orders.Name, widened, "1")
	c.apply(&change.Event{Names: []change.Name{orders.Name}, Fault: "a write is logged as a statement"}, "2")

	c.inherit(tracked{Name: orders.Name, Table: orders, Suspect: true}, "3")
	if c.tables[orders.Name].Table != widened || c.serves(orders.Name, orders) {
		t.Errorf("another definition left %+v", c.tables[orders.Name])
	}
	for _, now := range []change.SourcePosition{"4", "5"} {
		c.inherit(tracked{Name: orders.Name, Table: widened, Suspect: true}, now)
		if c.tables[orders.Name].Since != "4" || !c.serves(orders.Name, widened) || c.trusts(orders.Name) {
			t.Errorf("the same definition at %s left %+v", now, c.tables[orders.Name])
		}
	}
}
