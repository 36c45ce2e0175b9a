// Package tail is a sink that prints changes for people to read, one a line. Its checkpoints end with the process.
package tail

import (
	"context"
	"io"
	"sync"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
	"github.com/tailrace-cdc/tailrace/internal/sink/checkpointset"
)

const pieceSize = 32 << 10

type printer struct {
	output io.Writer
	turn   chan struct{} // held during a write

	mu     sync.Mutex
	stored checkpointset.Set
}

// NewSink returns a sink that prints to output.
func NewSink(output io.Writer) sink.Sink {
	return &printer{output: output, turn: make(chan struct{}, 1)}
}

func (p *printer) RunsCascades() bool { return false }

func (p *printer) Load(context.Context) (sink.Stored, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stored.Stored(), nil
}

func (p *printer) Recover(_ context.Context, names []change.Name) ([]sink.Checkpoint, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stored.Select(names), nil
}

func (p *printer) SaveMark(_ context.Context, mark sink.Mark) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stored.Mark = &mark
	return nil
}

func (p *printer) Forget(_ context.Context, names []change.Name) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, name := range names {
		p.stored.Remove(name)
	}
	return nil
}

func (p *printer) Prepare(context.Context, *change.Table, sink.Purpose) error { return nil }

func (p *printer) Complete(context.Context, *change.Table) error { return nil }

func (p *printer) Begin(sink.Group) sink.Writer { return p }

func (p *printer) Write(ctx context.Context, batch *change.Batch) error {
	defer batch.Acknowledge()
	for rows := batch.Rows; len(rows) > 0; {
		var lines []byte
		for ; len(rows) > 0 && len(lines) < pieceSize; rows = rows[1:] {
			lines = appendRow(lines, &rows[0])
		}
		if err := p.print(ctx, lines); err != nil {
			return err
		}
	}
	return nil
}

func (p *printer) Commit(_ context.Context, checkpoints []sink.Checkpoint) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, checkpoint := range checkpoints {
		p.stored.Put(checkpoint)
	}
	return nil
}

func (p *printer) Abort() {}

func (p *printer) Apply(ctx context.Context, schema sink.SchemaChange, checkpoints []sink.Checkpoint) error {
	if len(schema.DDL.Statement) > 0 {
		if err := p.print(ctx, appendDDL(nil, schema.DDL)); err != nil {
			return err
		}
	}
	return p.Commit(ctx, checkpoints)
}

func (p *printer) Close() error { return nil }

// print gives up on a reader that has stopped reading. The abandoned write keeps the turn, so there is at most one.
func (p *printer) print(ctx context.Context, lines []byte) error {
	select {
	case p.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	done := make(chan error, 1)
	go func() {
		_, err := p.output.Write(lines)
		<-p.turn
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
