package debezium

import (
	"context"
	"fmt"

	"github.com/tailrace-cdc/tailrace/internal/formats/message"
	"github.com/tailrace-cdc/tailrace/internal/mysql/jsontext"
)

var (
	heartbeatKeySchema = record("io.debezium.connector.common.ServerNameKey", required("string", "serverName"))
	heartbeatSchema    = record("io.debezium.connector.common.Heartbeat", required("int64", "ts_ms"))
)

// sideTopic is a topic that belongs to no table.
type sideTopic struct {
	name       string
	key, value frame
}

func (o *Options) sideTopic(name string, key, value schema) sideTopic {
	return sideTopic{name, key.frame(o.KeySchemas), value.frame(o.Schemas)}
}

// record places a message in the first partition, which keeps the topic's order however many it has.
func (t *sideTopic) record(key, value string) message.Record {
	return message.Record{
		SideTopic: t.name, Placement: message.ByHash,
		Key: []byte(t.key.opening + key + t.key.closing), Value: []byte(t.value.opening + value + t.value.closing),
	}
}

func (e *encoder) Heartbeat(_ context.Context, out *message.Buffer) error {
	key := `{"serverName":` + jsontext.Quote(e.format.options.Name) + `}`
	out.Add(e.format.heartbeats.record(key, fmt.Sprintf(`{"ts_ms":%d}`, e.now.UnixMilli())))
	return nil
}
