// Package allocation lets a fuzzer notice a parser that trusts a length in its input.
package allocation

import (
	"runtime/metrics"
	"testing"
)

const (
	// perByte covers decoded forms, which are larger than the bytes that they come from.
	perByte = 2 << 10
	// fixed covers buffers of a fixed size, and what the rest of the process allocates meanwhile.
	fixed = 32 << 20
)

// Watch returns a function that fails the test if far more has been allocated by then than an input of
// the given size can justify, beyond any buffers that the parser is known to need.
func Watch(t testing.TB, inputSize int, buffers ...uint64) (check func()) {
	allowed := fixed + perByte*uint64(inputSize)
	for _, size := range buffers {
		allowed += size
	}
	before := total()
	return func() {
		t.Helper()
		if taken := total() - before; taken > allowed {
			t.Errorf("%d bytes of input made it allocate %d", inputSize, taken)
		}
	}
}

func total() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
