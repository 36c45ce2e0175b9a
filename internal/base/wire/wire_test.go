package wire

import (
	"errors"
	"strings"
	"testing"
)

func TestEveryTruncationIsReported(t *testing.T) {
	long := strings.Repeat("x", 200)
	data := AppendBytes(AppendBytes(nil, long), "end")
	for size := range len(data) + 1 {
		r := Reader{Rest: data[:size]}
		first, second := string(r.Bytes()), string(r.Bytes())
		if size == len(data) && (first != long || second != "end" || r.Err != nil) || size < len(data) && (second != "" || !errors.Is(r.Err, errShort)) {
			t.Errorf("%d bytes gave %q, %q and %v", size, first, second, r.Err)
		}
	}
}
