package file

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/base/pagecache"
)

// device is what output needs of an os.File.
type device interface {
	io.WriteCloser
	Stat() (fs.FileInfo, error)
	Truncate(size int64) error
	Sync() error
	Fd() uintptr
}

// output takes whole lines from concurrent writers.
type output struct {
	device    device
	isRegular bool // a file on disk, as opposed to a pipe or a terminal
	isOwned   bool // opened by us, as opposed to standard output
	closed    bool
	unsynced  atomic.Bool

	turn  chan struct{} // held during a write; guards the rest
	owed  []byte        // the rest of a line whose start could not be taken back
	trail pagecache.Trail
}

// openOutput opens the file at path, or standard output if that is empty.
func openOutput(path string, log *zap.Logger) (*output, error) {
	file := os.Stdout
	if path != "" {
		var err error
		if file, err = openFile(path, log); err != nil {
			return nil, fmt.Errorf("open the output: %w", err)
		}
	}
	info, err := file.Stat()
	return &output{
		device:    file,
		isRegular: err == nil && info.Mode().IsRegular(),
		isOwned:   path != "",
		turn:      make(chan struct{}, 1),
	}, nil
}

func openFile(path string, log *zap.Logger) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		// Without O_NONBLOCK, opening a pipe would wait for a reader beyond any cancellation.
		return os.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK, 0)
	}
	if err := makeDir(filepath.Dir(path)); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o640)
	if err != nil {
		return nil, err
	}
	trimmed, err := trimTornLine(file)
	if err == nil {
		err = syncDir(filepath.Dir(path))
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	if trimmed > 0 {
		log.Info("removed an unfinished last line", zap.String("file", path), zap.Int64("bytes", trimmed))
	}
	return file, nil
}

// trimTornLine cuts the file after its last line break.
func trimTornLine(file *os.File) (trimmed int64, err error) {
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return 0, err
	}
	end := size
	for buffer := make([]byte, 64<<10); end > 0; {
		block := buffer[:min(end, int64(len(buffer)))]
		end -= int64(len(block))
		if _, err := file.ReadAt(block, end); err != nil {
			return 0, err
		}
		if at := bytes.LastIndexByte(block, '\n'); at >= 0 {
			end += int64(at) + 1
			break
		}
	}
	if end == size {
		return 0, nil
	}
	// A crash leaves the start of a message, or the zeros of a block that was never written. Anything
	// else is somebody's data.
	var first [1]byte
	if _, err := file.ReadAt(first[:], end); err != nil {
		return 0, err
	}
	if first[0] != '{' && first[0] != 0 {
		return 0, fmt.Errorf("%s ends in an unfinished line that is not a change; end that line, or choose another file", file.Name())
	}
	return size - end, file.Truncate(end)
}

// write appends whole lines. If ctx ends first, they may still be written, so the caller must not reuse them.
func (o *output) write(ctx context.Context, lines []byte) error {
	if err := o.takeTurn(ctx); err != nil {
		return err
	}
	if o.isRegular {
		return o.writeInTurn(lines)
	}
	// A write to a stream that nobody reads cannot always be interrupted. Its goroutine keeps the turn,
	// so there is at most one, and it ends with the stream.
	done := make(chan error, 1)
	go func() { done <- o.writeInTurn(lines) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (o *output) takeTurn(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case o.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (o *output) awaitWrites(ctx context.Context) error {
	if err := o.takeTurn(ctx); err != nil {
		return err
	}
	<-o.turn
	return nil
}

func (o *output) writeInTurn(lines []byte) error {
	defer func() { <-o.turn }()
	defer o.unsynced.Store(true)
	if len(o.owed) > 0 {
		if written, err := o.device.Write(o.owed); err != nil {
			o.owed = o.owed[written:]
			return err
		}
		o.owed = nil
	}
	written, err := o.device.Write(lines)
	if err == nil {
		o.followTrail(written)
		return nil
	}
	torn := written - (bytes.LastIndexByte(lines[:written], '\n') + 1)
	if torn > 0 && !o.takeBack(torn) {
		rest := lines[written:]
		o.owed = bytes.Clone(rest[:bytes.IndexByte(rest, '\n')+1])
	}
	return err
}

func (o *output) followTrail(written int) {
	if !o.isRegular || !o.trail.Due(written) {
		return
	}
	if info, err := o.device.Stat(); err == nil {
		o.trail.Advance(o.device.Fd(), info.Size())
	}
}

func (o *output) takeBack(length int) bool {
	if !o.isOwned || !o.isRegular {
		return false
	}
	info, err := o.device.Stat()
	return err == nil && o.device.Truncate(info.Size()-int64(length)) == nil
}

// sync makes the lines of all finished writes durable.
func (o *output) sync() error {
	if !o.isRegular || !o.unsynced.Swap(false) {
		return nil
	}
	return o.device.Sync()
}

func (o *output) close() error {
	if !o.isOwned {
		return nil
	}
	o.closed = true
	return o.device.Close()
}
