// Package file delivers a changefeed to a file or to standard output, one JSON message a line.
//
// Invariants:
//  1. Only whole lines reach the output. What a failed write leaves of one is mended before the next write,
//     and what a crash leaves is trimmed by Load.
//  2. A checkpoint is made durable only after a sync of the output that began once it was committed.
//  3. Checkpoints become durable in the order of their commits, so a crash repeats changes and loses none.
package file

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"time"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/base/boundedpool"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/formats"
	"github.com/tailrace-cdc/tailrace/internal/formats/message"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

type fileSink struct {
	path        string // empty for standard output
	journalPath string
	log         *zap.Logger
	format      message.Format
	pieces      *boundedpool.Pool[piece]

	// Load sets these.
	output *output
	store  *store
}

// New returns the sink of a changefeed with a file: or stdout: URI, which keeps its checkpoints under
// dataDir. It opens nothing before Load.
func New(changefeed *config.Changefeed, dataDir string, log *zap.Logger) (sink.Sink, error) {
	uri := changefeed.Sink.URI
	if uri.Scheme != config.SchemeStdout && (uri.Scheme != config.SchemeFile || uri.Path == "") {
		return nil, fmt.Errorf("%s is neither a file nor stdout", uri)
	}
	return &fileSink{
		path:        uri.Path,
		journalPath: filepath.Join(dataDir, "checkpoints", journalName(changefeed.Name)),
		log:         log,
		format:      formats.New(changefeed),
		pieces:      boundedpool.New[piece](maxPieces),
	}, nil
}

// journalName is one path element whatever the name holds. The hash tells apart names that were cut
// short, or that differ only in case.
func journalName(changefeed string) string {
	hash := sha256.Sum256([]byte(changefeed))
	return fmt.Sprintf("%.100s-%x.log", url.QueryEscape(changefeed), hash[:8])
}

func (s *fileSink) RunsCascades() bool { return false }

func (s *fileSink) Load(ctx context.Context) (sink.Stored, error) {
	if s.store != nil {
		// After a failed sync of the output, going back to the durable checkpoints is the cure.
		if err := s.store.sync(ctx); err != nil && !errors.Is(err, sink.ErrRewound) {
			return sink.Stored{}, err
		}
		if err := s.Close(); err != nil && !errors.Is(err, sink.ErrRewound) {
			return sink.Stored{}, err
		}
	}
	journal, err := readJournal(s.journalPath)
	if err != nil {
		return sink.Stored{}, err
	}
	// Standard output is kept, since an abandoned write to it may still be under way.
	if s.output == nil || s.output.closed {
		if s.output, err = openOutput(s.path, s.log); err != nil {
			return sink.Stored{}, err
		}
	}
	stored := journal.durable.Stored()
	s.store = startStore(journal, s.output.sync)
	return stored, nil
}

func (s *fileSink) Recover(ctx context.Context, names []change.Name) ([]sink.Checkpoint, error) {
	if err := s.output.awaitWrites(ctx); err != nil {
		return nil, err
	}
	return s.store.checkpoints(names)
}

func (s *fileSink) SaveMark(ctx context.Context, mark sink.Mark) error {
	s.store.setMark(mark)
	return s.store.sync(ctx)
}

func (s *fileSink) Forget(ctx context.Context, names []change.Name) error {
	s.format.Forget(names...)
	return s.store.commit(ctx, nil, names)
}

func (s *fileSink) Prepare(ctx context.Context, table *change.Table, purpose sink.Purpose) error {
	if table.Name.IsDatabase() {
		return nil
	}
	if purpose == sink.RepeatedCopy {
		message.WarnOfRepeatedCopy(s.log, table.Name)
	}
	return s.format.Check(ctx, table)
}

func (s *fileSink) Complete(context.Context, *change.Table) error { return nil }

func (s *fileSink) Begin(sink.Group) sink.Writer { return writer{s} }

func (s *fileSink) Apply(ctx context.Context, schema sink.SchemaChange, checkpoints []sink.Checkpoint) error {
	encoder, out := s.format.NewEncoder(), message.Buffer{Lines: true}
	encoder.Start(time.Now(), nil)
	if err := encoder.SchemaChange(ctx, &out, schema); err != nil {
		return err
	}
	if len(out.Text) > 0 {
		if err := s.output.write(ctx, out.Text); err != nil {
			return err
		}
	}
	message.WarnOfUnsent(s.log, schema)
	s.format.Forget(message.Vacated(schema)...)
	return s.store.commit(ctx, checkpoints, nil)
}

func (s *fileSink) Close() error {
	if s.store == nil {
		return nil
	}
	err := errors.Join(s.store.close(), s.output.close())
	s.store = nil
	s.pieces.Drain()
	return err
}
