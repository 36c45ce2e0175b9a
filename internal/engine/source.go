package engine

import (
	"errors"
	"io/fs"
	"path/filepath"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/logtail"
	"github.com/tailrace-cdc/tailrace/internal/source"
	"github.com/tailrace-cdc/tailrace/internal/wal"
)

const maxSegmentSize = 16 << 20

type runningSource struct {
	name     string
	log      *zap.Logger
	driver   source.Driver
	soleCopy bool
	throttle *logtail.Throttle
	manager  *source.Manager // nil until assembled
	job      *job            // nil until started
}

func (e *Engine) openSource(name string, cfg *config.Source) (*runningSource, error) {
	log := e.log.With(zap.String("source", name))
	driver, err := e.env.Source(cfg, e.memory.stream, log)
	if err != nil {
		return nil, err
	}
	return &runningSource{name: name, log: log, driver: driver, soleCopy: cfg.Replication.FollowsWAL, throttle: logtail.NewThrottle()}, nil
}

func (e *Engine) assembleSource(s *runningSource, diskQuota int64) {
	s.manager = source.New(source.Options{
		Name: s.name, Driver: s.driver, Store: e.store, Quota: e.memory.stream, SpanSize: e.memory.spanSize, SoleCopy: s.soleCopy, Log: s.log,
		WAL: wal.Options{
			Space: e.space, Dir: filepath.Join(e.walRoot(), s.name), Quota: e.memory.stream, Log: s.log,
			// Only whole segments are freed, and not the one in which an unfinished transaction begins.
			SegmentSize: min(diskQuota/32, maxSegmentSize),
		},
	})
}

func (e *Engine) walRoot() string { return filepath.Join(e.dataDir, "wal") }

// deleteUnusedFiles deletes the wal and the spilled changes of each source that the layout lacks.
func (e *Engine) deleteUnusedFiles(l *layout) error {
	files := e.space.Reserved()
	names, err := files.List(e.walRoot())
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	for _, name := range names {
		if l.sources[name] == nil {
			err = errors.Join(err, files.RemoveAll(filepath.Join(e.walRoot(), name)))
		}
	}
	return errors.Join(err, e.store.DeleteOthers())
}
