package binlog

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/tailrace-cdc/tailrace/internal/memquota/bufferaccount"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlwire"
)

const (
	// keptWindow covers MySQL's default compression level. A decoder with a larger window counts against the
	// quota, and is dropped after its transaction.
	keptWindow = 4 << 20
	maxWindow  = 128 << 20 // of the highest level
	// payloadPreview covers the payload's fields and the header of its first frame.
	payloadPreview = 128

	compressionZstd = 0
	compressionNone = 255
)

// payload inflates a compressed transaction one event at a time, as it arrives.
type payload struct {
	account *bufferaccount.Account
	booked  int64

	body        summingReader
	checksummed bool
	compressed  *bufio.Reader
	decoder     *zstd.Decoder
	inflated    io.Reader
	left        uint64               // inflated bytes not yet returned
	header      [1 + headerSize]byte // a message's mark, then the next event's header
}

// summingReader reads an event up to its checksum.
type summingReader struct {
	io.LimitedReader
	sum uint32
}

func (r *summingReader) Read(p []byte) (int, error) {
	n, err := r.LimitedReader.Read(p)
	r.sum = crc32.Update(r.sum, crc32.IEEETable, p[:n])
	return n, err
}

func (p *payload) open() bool { return p.left > 0 }

// begin reads a message that holds a payload event of the given size, up to the compressed data.
func (p *payload) begin(message io.Reader, size uint32, checksummed bool) error {
	if err := readFull(message, p.header[:]); err != nil {
		return err
	}
	length := int64(size) - headerSize
	if p.checksummed = checksummed; checksummed {
		length -= checksumSize
	}
	p.body = summingReader{io.LimitedReader{R: message, N: length}, crc32.ChecksumIEEE(p.header[1:])}
	if p.compressed == nil {
		p.compressed = bufio.NewReader(nil)
	}
	p.compressed.Reset(&p.body)
	preview, err := p.compressed.Peek(int(max(0, min(length, payloadPreview))))
	if err != nil {
		return cutShort(err)
	}
	fields := mysqlwire.Cursor{Rest: preview}
	compression, inflatedSize := readPayloadFields(&fields)
	if fields.Short || inflatedSize == 0 {
		return ErrMalformed
	}
	_, _ = p.compressed.Discard(len(preview) - len(fields.Rest)) // they are buffered
	switch compression {
	case compressionNone:
		p.inflated = p.compressed
	case compressionZstd:
		if err := p.startDecoder(fields.Rest); err != nil {
			return err
		}
	default:
		return fmt.Errorf("unknown compression %d in the binlog; set binlog_transaction_compression=OFF", compression)
	}
	p.left = inflatedSize
	return readFull(p.inflated, p.header[1:])
}

func readPayloadFields(fields *mysqlwire.Cursor) (compression, inflatedSize uint64) {
	const fieldSize, fieldCompression, fieldInflatedSize = 1, 2, 3
	var size uint64
	for field := fields.Packed(); field != 0; field = fields.Packed() {
		value := mysqlwire.Cursor{Rest: fields.Counted()}
		switch field {
		case fieldSize:
			size = value.Packed()
		case fieldCompression:
			compression = value.Packed()
		case fieldInflatedSize:
			inflatedSize = value.Packed()
		}
	}
	if compression == compressionNone {
		return compression, size
	}
	return compression, inflatedSize
}

func (p *payload) startDecoder(preview []byte) (err error) {
	var frame zstd.Header
	if err := frame.Decode(preview); err != nil {
		return fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	window := frame.WindowSize
	if frame.SingleSegment {
		window = frame.FrameContentSize
	}
	if window > keptWindow {
		p.booked = int64(min(window, maxWindow))
		p.account.Force(p.booked)
	}
	if p.decoder == nil {
		// With a concurrency of one it starts no goroutine.
		p.decoder, err = zstd.NewReader(nil,
			zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(maxWindow))
		if err != nil {
			return err
		}
	}
	p.inflated = p.decoder
	return p.decoder.Reset(p.compressed)
}

// next reads one event into the buffer. The last, which commits, is returned only once the checksum holds.
func (p *payload) next(event *Event, buffer *mysqlwire.Buffer) error {
	size, _ := event.setHeader(p.header[1:])
	if size < headerSize || size > maxEventSize || uint64(size) > p.left {
		return ErrMalformed
	}
	if err := fill(buffer, p.inflated, int(size-headerSize)); err != nil {
		return err
	}
	event.Body = buffer.Bytes
	if p.left -= uint64(size); p.left > 0 {
		return readFull(p.inflated, p.header[1:]) // proves that this event is not the last
	}
	return p.finish()
}

func (p *payload) finish() error {
	if err := expectEnd(p.inflated); err != nil {
		return err
	}
	if p.booked > 0 {
		p.close()
	}
	if p.checksummed {
		sum := p.header[:checksumSize]
		if err := readFull(p.body.R, sum); err != nil {
			return err
		}
		if binary.LittleEndian.Uint32(sum) != p.body.sum {
			return errChecksum
		}
	}
	return expectEnd(p.body.R)
}

func (p *payload) close() {
	if p.decoder != nil {
		p.decoder.Close()
	}
	p.account.Release(p.booked)
	p.decoder, p.inflated, p.booked = nil, nil, 0
}
