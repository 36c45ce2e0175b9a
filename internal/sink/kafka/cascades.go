package kafka

import (
	"slices"
	"sync"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// cascadeWatch names each table into which a foreign key cascades, once in the life of a sink.
type cascadeWatch struct {
	log    *zap.Logger
	warned sync.Map // of change.Name
}

func (w *cascadeWatch) see(checkpoints []sink.Checkpoint) {
	var children []string
	for i := range checkpoints {
		table := checkpoints[i].Table
		if table == nil || !slices.ContainsFunc(table.ForeignKeys, func(key change.ForeignKey) bool { return key.Cascades() }) {
			continue
		}
		if _, warned := w.warned.LoadOrStore(table.Name, nil); !warned {
			children = append(children, table.Name.String())
		}
	}
	if len(children) > 0 {
		w.log.Warn("foreign keys cascade into these tables, and what a cascade changes cannot reach Kafka unless the binlog holds it, "+
			"as it does from MySQL 9.6; on older servers, have the application change the child rows itself", zap.Strings("tables", children))
	}
}
