package file

import (
	"context"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/formats/message"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// A sink's buffers total maxPieces × pieceCapacity, and more only while one holds a row larger than its slack.
const (
	maxPieces     = 16
	pieceCapacity = 256 << 10
	pieceFull     = pieceCapacity - 32<<10
)

// piece is lines on their way to the output.
type piece struct {
	encoder message.Encoder
	out     message.Buffer
	lines   []byte
}

// writer keeps nothing between calls: the lines of a write that is aborted stay, and are repeated later.
type writer struct{ sink *fileSink }

func (w writer) Write(ctx context.Context, batch *change.Batch) error {
	defer batch.Acknowledge()
	p, err := w.sink.pieces.Get(ctx)
	if err != nil {
		return err
	}
	defer w.sink.pieces.Put(p)
	if p.encoder == nil {
		p.encoder, p.out.Lines = w.sink.format.NewEncoder(), true
	}
	p.encoder.Start(time.Now(), nil)
	defer p.encoder.Stop()

	for rows := batch.Rows; len(rows) > 0; {
		if p.lines == nil {
			p.lines = make([]byte, 0, pieceCapacity)
		}
		var lines []byte
		if lines, rows, err = p.encode(ctx, rows); err != nil {
			return err
		}
		if err := w.sink.output.write(ctx, lines); err != nil {
			p.lines = nil // an abandoned write may still be reading them
			return err
		}
	}
	return nil
}

// encode takes rows until the piece is full. A buffer that a large row made grow is not kept.
func (p *piece) encode(ctx context.Context, rows []change.Row) (lines []byte, rest []change.Row, err error) {
	p.out.Reset(p.lines)
	defer p.out.Reset(nil)
	for ; len(rows) > 0 && len(p.out.Text) < pieceFull; rows = rows[1:] {
		if err := p.encoder.Row(ctx, &p.out, &rows[0]); err != nil {
			return nil, nil, err
		}
	}
	return p.out.Text, rows, nil
}

func (w writer) Commit(ctx context.Context, checkpoints []sink.Checkpoint) error {
	return w.sink.store.commit(ctx, checkpoints, nil)
}

func (w writer) Abort() {}
