package kafka

import (
	"bytes"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/internal/base/boundedpool"
)

// maxCompressions bounds the codecs' working memory, which is 8 MiB each for lz4.
const maxCompressions = 2

var codecs = map[string]kgo.CompressionCodec{
	"":       kgo.NoCompression(),
	"gzip":   kgo.GzipCompression(),
	"snappy": kgo.SnappyCompression(),
	"lz4":    kgo.Lz4Compression(),
	"zstd":   kgo.ZstdCompression(),
}

type compressor struct {
	codec   kgo.Compressor // nil for none
	buffers *boundedpool.Pool[bytes.Buffer]
}

func newCompressor(name string) (compressor, error) {
	wanted, known := codecs[name]
	if !known {
		return compressor{}, fmt.Errorf("unknown compression %q", name)
	}
	codec, err := kgo.DefaultCompressor(wanted)
	return compressor{codec, boundedpool.New[bytes.Buffer](maxCompressions)}, err
}

// compress works in place. It leaves alone a batch that would not shrink, so none outgrows its topic's limit.
func (c compressor) compress(ctx context.Context, batches []batch) error {
	if c.codec == nil {
		return nil
	}
	buffer, err := c.buffers.Get(ctx)
	if err != nil {
		return err
	}
	defer c.buffers.Put(buffer)
	for i := range batches {
		b := &batches[i]
		buffer.Reset()
		records := b.data[batchHeaderSize:]
		if packed, codec := c.codec.Compress(buffer, records); codec > kgo.CodecNone && len(packed) < len(records) {
			b.data, b.codec = append(b.data[:batchHeaderSize], packed...), codec
		}
	}
	if buffer.Cap() > 2*bufferCapacity {
		*buffer = bytes.Buffer{}
	}
	return nil
}
