// Package formats chooses a message format by its name.
package formats

import (
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/formats/avro"
	"github.com/tailrace-cdc/tailrace/internal/formats/canal"
	"github.com/tailrace-cdc/tailrace/internal/formats/debezium"
	"github.com/tailrace-cdc/tailrace/internal/formats/message"
)

// New returns the format of a changefeed's sink. It does no I/O.
func New(changefeed *config.Changefeed) message.Format {
	switch changefeed.Sink.Format {
	case config.FormatAvro:
		return avro.NewFormat(changefeed)
	case config.FormatCanal:
		return canal.NewFormat(changefeed.Sink.Topic)
	}
	return debezium.NewFormat(debezium.OptionsOf(changefeed))
}
