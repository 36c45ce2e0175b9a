package postgres

import (
	"encoding/json"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/base/allocation"
	"github.com/tailrace-cdc/tailrace/internal/memquota"
	"github.com/tailrace-cdc/tailrace/internal/source/sourcetest"
)

func FuzzFrame(f *testing.F) {
	f.Add(framed('d', append([]byte("w"), make([]byte, 30)...)))
	f.Add(append(framed('N', nil), framed('d', append([]byte("k"), make([]byte, 17)...))...))
	f.Add(framed('E', []byte("SERROR\x00Mno\x00\x00")))
	f.Add(frameHeader('d', maxMessageSize))
	f.Add(frameHeader('d', -1))
	f.Fuzz(func(t *testing.T, input []byte) {
		defer allocation.Watch(t, len(input))()
		quota := memquota.New(1 << 20)
		l := linkOver(input, quota)
		for read := 0; ; {
			message, _, err := l.next()
			if err != nil {
				break
			}
			if read += max(len(message), 1); read > len(input) {
				t.Fatalf("%d bytes gave messages of %d", len(input), read)
			}
		}
		if l.releaseLarge(); quota.Used() != 0 {
			t.Errorf("%d bytes of quota are still in use", quota.Used())
		}
	})
}

func FuzzParseMessage(f *testing.F) {
	f.Add([]byte("Roidss\x00t\x00d\x00\x01\x01id\x00\x00\x00\x00\x17\xff\xff\xff\xff"))
	f.Add([]byte("Roidss\x00t\x00d\xff\xff"))
	f.Add([]byte("T\x00\x00\x00\x01\x00oids"))
	f.Add([]byte("T\x10\x00\x00\x00\x00oids"))
	f.Add([]byte("M\x01positionp\x00\x7f\xff\xff\xff{}"))
	f.Add([]byte("M\x01positionp\x00\x00\x00\x00\x09{}"))
	f.Fuzz(func(t *testing.T, message []byte) {
		if len(message) > 0 && strings.ContainsRune("IUD", rune(message[0])) {
			return // rows are FuzzDecode's
		}
		defer allocation.Watch(t, len(message))()
		if parsed, err := parseMessage(message); parsed == nil && err == nil {
			t.Errorf("%q gives neither a message nor an error", message)
		}
	})
}

func FuzzBulletin(f *testing.F) {
	f.Add([]byte(`{"version":1,"gone":[7],"tables":[{"oid":8,"name":{"schema":"s","table":"t"},"relation":{"Key":["id"]},"facts":{"Files":[{}]}}]}`))
	f.Add([]byte(`{"version":1,"tables":[{"oid":8,"facts":{}}]}`))
	f.Add([]byte(`{"version":2,"tables":1}`))
	f.Add([]byte(`{"version":-1}`))
	f.Add([]byte(`[[[[`))
	d := &driver{log: zap.NewNop()}
	f.Fuzz(func(t *testing.T, content []byte) {
		defer allocation.Watch(t, len(content))()
		b, err := d.decodeBulletin(content, 1)
		if b == nil {
			return
		}
		if err != nil || b.Version != bulletinVersion {
			t.Fatalf("got a bulletin of format %d, and %v", b.Version, err)
		}
		written, err := json.Marshal(b)
		must(t, err)
		if again, err := d.decodeBulletin(written, 1); err != nil || again == nil || len(again.Tables) != len(b.Tables) {
			t.Errorf("%s cannot be read back: %v", written, err)
		}
	})
}

func FuzzPosition(f *testing.F) {
	sourcetest.FuzzPosition(f, new(driver),
		"lsn=0/16B3748;system=7", "lsn=FFFFFFFF/FFFFFFFF;system=07;part=FFFFFFFFFFFFFFFF", "lsn=0/0;system=1;part=0", "0/1", "")
}
