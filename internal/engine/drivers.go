package engine

import (
	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/memquota"
	"github.com/tailrace-cdc/tailrace/internal/sink"
	"github.com/tailrace-cdc/tailrace/internal/sink/file"
	"github.com/tailrace-cdc/tailrace/internal/sink/kafka"
	mysqlsink "github.com/tailrace-cdc/tailrace/internal/sink/mysql"
	"github.com/tailrace-cdc/tailrace/internal/sink/pgfit"
	"github.com/tailrace-cdc/tailrace/internal/source"
	mysqlsource "github.com/tailrace-cdc/tailrace/internal/source/mysql"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres"
)

// SourceOpener returns a source's driver, whose buffers count against the quota.
type SourceOpener func(*config.Source, *memquota.Quota, *zap.Logger) (source.Driver, error)

// SinkOpener returns a changefeed's sink.
type SinkOpener func(*config.Config, *config.Changefeed, *zap.Logger) (sink.Sink, error)

// Real returns the environment of the product: the disk, and the drivers that the URIs name.
func Real() Environment { return Environment{FS: vfs.Default, Source: openSource, Sink: openSink} }

func openSource(cfg *config.Source, quota *memquota.Quota, log *zap.Logger) (source.Driver, error) {
	if cfg.URI.Scheme == config.SchemePostgres {
		return postgres.New(cfg.URI, cfg.Replication, quota, log)
	}
	return mysqlsource.New(cfg.URI, quota, log)
}

func openSink(cfg *config.Config, changefeed *config.Changefeed, log *zap.Logger) (sink.Sink, error) {
	switch changefeed.Sink.URI.Scheme {
	case config.SchemeMySQL:
		s, err := mysqlsink.New(changefeed, cfg.Workers, log)
		if err == nil && cfg.Sources[changefeed.Source].URI.Scheme == config.SchemePostgres {
			return pgfit.Wrap(s, changefeed), nil
		}
		return mysqlsink.ApartFrom(cfg.Sources[changefeed.Source].URI, s), err
	case config.SchemeKafka:
		return kafka.New(changefeed, log)
	}
	return file.New(changefeed, cfg.DataDir, log)
}
