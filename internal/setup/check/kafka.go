package check

import (
	"context"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/formats/avro"
	"github.com/tailrace-cdc/tailrace/internal/sink/kafka"
)

type kafkaSink struct{}

// connect leaves the login to checkTables, since the sink does it all in one call.
func (kafkaSink) connect(context.Context, *feed) bool { return true }

func checkRegistry(ctx context.Context, f *feed) {
	if f.config.Sink.Format == config.FormatAvro {
		f.failed(ctx, "use the schema registry", avro.CheckRegistry(ctx, f.config.Sink.Registry))
	}
}

func (kafkaSink) checkTables(ctx context.Context, f *feed) {
	f.checkFormat(ctx)
	f.checkMessageKeys()
	tables := f.delivered()
	for _, t := range f.Tables {
		if t.Definition == nil {
			tables = append(tables, &change.Table{Name: f.routes().Name(t.Name)})
		}
	}
	problems := kafka.Check(ctx, f.config, tables)
	if f.failed(ctx, "ask Kafka", ctx.Err()) {
		return
	}
	for _, p := range problems {
		finding := Finding{Severity: Problem, Cause: p.Cause, Remedy: p.Remedy}
		if p.Warning {
			finding.Severity = Warning
		}
		if p.Command != "" {
			finding.Fix = []string{p.Command}
		}
		f.Findings = append(f.Findings, finding)
	}
	checkRegistry(ctx, f)
}

func (kafkaSink) close() {}
