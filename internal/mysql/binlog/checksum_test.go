package binlog

import (
	"hash/crc32"
	"math/rand/v2"
	"testing"
)

func TestPaddingLeavesTheChecksumAsItIs(t *testing.T) {
	var s summer
	random := rand.NewChaCha8([32]byte{1})
	for size := 2 * maxPadded; size >= 0; size-- {
		event := make([]byte, size)
		_, _ = random.Read(event)
		if got, want := s.sum(event), crc32.ChecksumIEEE(event); got != want {
			t.Fatalf("%d bytes: got %08x, want %08x", size, got, want)
		}
	}
}
