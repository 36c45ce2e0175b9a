// Package engine wires a configuration into a running pipeline, and carries out the operator's commands.
//
// Invariants:
//  1. What runs is a [layout], which never changes once it is published. A reload publishes the next.
//  2. Only Run's goroutine starts and stops sources and changefeeds, so reloads happen one at a time.
//  3. A changefeed is closed only after every call that uses it has returned, and a source after its changefeeds.
package engine

import (
	"errors"
	"path/filepath"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/base/diskspace"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/logtail"
	"github.com/tailrace-cdc/tailrace/internal/sorter"
)

// ErrConfiguration marks a setting that only a driver, or the running process, could find fault with.
var ErrConfiguration = errors.New("wrong configuration")

// Engine is all sources and changefeeds of one process.
type Engine struct {
	env     Environment
	log     *zap.Logger
	dataDir string
	opened  *config.Config // as first given
	memory  shares
	space   *diskspace.Space
	store   *sorter.Store
	copies  *logtail.Pool

	pauses      *pauseBook
	deadLetters *deadLetterFile

	layout  atomic.Pointer[layout]
	reloads chan reloadRequest
	ended   chan struct{} // closed when Run takes no more reloads
}

// Environment is what an engine takes from outside. Tests replace parts of it to inject faults.
type Environment struct {
	FS     vfs.FS
	Source SourceOpener
	Sink   SinkOpener
	// Cluster is nil for a process that runs alone. With one, the engine runs only what it is assigned.
	Cluster Cluster
}

// Open takes data-dir and builds the pipeline. It connects to nothing.
func Open(cfg *config.Config, env Environment, log *zap.Logger) (_ *Engine, err error) {
	e := &Engine{
		env: env, log: log, dataDir: cfg.DataDir, opened: cfg, memory: divide(cfg),
		deadLetters: &deadLetterFile{path: filepath.Join(cfg.DataDir, "dead-letters.jsonl")},
		reloads:     make(chan reloadRequest), ended: make(chan struct{}),
	}
	if env.Cluster != nil {
		cfg = narrowed(cfg, nil)
	}
	e.layout.Store(newLayout(cfg))
	if e.space, err = diskspace.Open(env.FS, cfg.DataDir, cfg.DiskQuota-spillHeadroom(cfg.DiskQuota)); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, e.Close())
		}
	}()
	if e.pauses, err = openPauseBook(e.space.Reserved(), cfg.DataDir); err != nil {
		return nil, err
	}
	if err := e.pauses.shareWith(env.Cluster); err != nil {
		return nil, err
	}
	if e.store, err = sorter.Open(e.space.Patient(), filepath.Join(cfg.DataDir, "sorter"), e.memory.stream, log); err != nil {
		return nil, err
	}
	e.copies = logtail.NewPool(cfg.MaxPulls, e.memory.copies)
	first, err := e.prepare(e.layout.Load(), cfg)
	if err != nil {
		return nil, err
	}
	e.assemble(first)
	e.publish(first)
	return e, e.deleteUnusedFiles(first)
}

// Close frees data-dir and all connections, once Run has returned.
func (e *Engine) Close() error {
	last := e.layout.Load()
	err := last.closeAllBut(newLayout(nil))
	if e.space.Full() {
		e.space.Interrupt()
	}
	if e.store != nil {
		err = errors.Join(err, e.store.Close())
	}
	return errors.Join(err, e.space.Close())
}

// spillHeadroom is the part of disk-quota that the wal leaves to the sorter, which must spill before the wal can shrink.
func spillHeadroom(diskQuota int64) int64 { return min(diskQuota/4, 16<<20) }
