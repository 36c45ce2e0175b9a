package postgres

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/base/allocation"
	"github.com/tailrace-cdc/tailrace/internal/memquota"
	"github.com/tailrace-cdc/tailrace/internal/memquota/bufferaccount"
)

func frameHeader(kind byte, size int) []byte {
	return binary.BigEndian.AppendUint32([]byte{kind}, uint32(size+4))
}

func framed(kind byte, body []byte) []byte { return append(frameHeader(kind, len(body)), body...) }

// linkOver returns a link that can only read.
func linkOver(input []byte, quota *memquota.Quota) *link {
	return &link{in: bufio.NewReaderSize(bytes.NewReader(input), linkBuffer), account: bufferaccount.New(quota)}
}

func TestLongMessageGetsItsMemoryAsItArrives(t *testing.T) {
	quota := memquota.New(4 << 30)
	check := allocation.Watch(t, 0)
	_, _, err := linkOver(append(frameHeader('d', maxMessageSize), "little"...), quota).frame()
	if check(); err == nil || quota.Used() > 4<<20 {
		t.Errorf("a false length took %d bytes of quota, and gave %v", quota.Used(), err)
	}

	quota, long := memquota.New(4<<30), bytes.Repeat([]byte("0123456"), 1<<20)
	l := linkOver(append(framed('d', long), framed('c', nil)...), quota)
	if _, body, err := l.frame(); err != nil || !bytes.Equal(body, long) || quota.Used() != int64(len(long)) {
		t.Errorf("a long message of %d bytes gave %d, took %d of quota, and %v", len(long), len(body), quota.Used(), err)
	}
	if kind, _, err := l.frame(); err != nil || kind != 'c' || quota.Used() != 0 {
		t.Errorf("the next is of kind %q, with %d bytes of quota in use, and %v", kind, quota.Used(), err)
	}
}

func TestMessageOverTheLimitIsRefusedUnread(t *testing.T) {
	_, _, err := linkOver(frameHeader('d', maxMessageSize+1), memquota.New(0)).frame()
	wantError(t, err, "malformed", "1073741825 bytes", "1 GiB")
}
