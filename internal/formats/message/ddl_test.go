package message

import (
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

func TestUnsentEffectsAreLogged(t *testing.T) {
	core, logs := observer.New(zap.WarnLevel)
	WarnOfUnsent(zap.New(core), sink.SchemaChange{
		Drops: []change.Name{{Schema: "s", Table: "dropped"}},
		DDL:   &change.DDL{Effects: []change.Effect{{Name: change.Name{Schema: "s", Table: "moved"}, MovesRows: true}, {Name: change.Name{Schema: "s", Table: "kept"}}}},
	})
	if got := logs.All(); len(got) != 2 || got[0].ContextMap()["table"] != "s.dropped" || got[1].ContextMap()["table"] != "s.moved" {
		t.Errorf("got %v", got)
	}
}
