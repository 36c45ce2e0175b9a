package wal

import (
	"context"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// fileReader finds frames in one file. It allocates no more than the file's size.
type fileReader struct {
	file      vfs.File
	number    uint64
	size      int64
	readAhead int64

	window      []byte
	windowStart int64
}

// frame is a frame whose checksums hold. Its payload is valid until the reader's next call.
type frame struct {
	frameHeader
	at      place
	end     int64
	payload []byte
}

func openReader(fs vfs.FS, path string, number uint64, readAhead int64) (*fileReader, error) {
	file, err := fs.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &fileReader{file: file, number: number, size: info.Size(), readAhead: readAhead}, nil
}

// view returns n bytes from offset, or fewer if the file ends first.
func (r *fileReader) view(offset, n int64) ([]byte, error) {
	if n = min(n, r.size-offset); n <= 0 {
		return []byte{}, nil
	}
	if offset < r.windowStart || offset+n > r.windowStart+int64(len(r.window)) {
		length := min(max(n, r.readAhead), r.size-offset)
		if int64(cap(r.window)) < length {
			r.window = make([]byte, length)
		}
		r.window, r.windowStart = r.window[:length], offset
		if got, err := r.file.ReadAt(r.window, offset); got < len(r.window) {
			r.window = r.window[:0]
			return nil, fmt.Errorf("read at offset %d: %w", offset, err)
		}
	}
	return r.window[offset-r.windowStart:][:n:n], nil
}

// header returns the file's header, and false if that is torn or damaged.
func (r *fileReader) header() (fileHeader, bool, error) {
	b, err := r.view(0, fileHeaderSize)
	if err != nil {
		return fileHeader{}, false, err
	}
	h, ok := parseFileHeader(b)
	if ok && h.version > formatVersion {
		return h, false, fmt.Errorf("format version %d is newer than this release's %d: "+
			"run the release that wrote it, or a later one", h.version, formatVersion)
	}
	return h, ok, nil
}

// frameHeaderAt returns the header at offset and its size, which is zero if there is none.
func (r *fileReader) frameHeaderAt(offset int64) (frameHeader, int64, error) {
	b, err := r.view(offset, maxFrameHeaderSize)
	h, size := parseFrameHeader(b, place{r.number, offset})
	return h, int64(size), err
}

// frameAt returns the frame that begins at offset, and false if none does.
func (r *fileReader) frameAt(offset int64) (frame, bool, error) {
	h, size, err := r.frameHeaderAt(offset)
	start := offset + size
	if err != nil || size == 0 || h.length > r.size-start {
		return frame{}, false, err
	}
	payload, err := r.view(start, h.length)
	if err != nil || checksum(payload) != h.crc {
		return frame{}, false, err
	}
	return frame{h, place{r.number, offset}, start + h.length, payload}, true, nil
}

// eachFrame visits the file's frames, searching byte by byte through whatever lies between them.
func (r *fileReader) eachFrame(ctx context.Context, visit func(frame) error) error {
	for offset := int64(fileHeaderSize); offset < r.size; {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		f, ok, err := r.frameAt(offset)
		if err != nil {
			return err
		}
		if !ok {
			offset++
			continue
		}
		if err := visit(f); err != nil {
			return err
		}
		offset = f.end
	}
	return nil
}
