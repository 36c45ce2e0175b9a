package binlog

import (
	"bytes"
	"compress/zlib"
	"slices"
	"testing"
)

func TestGTIDPos(t *testing.T) {
	parse := func(text string) *GTIDPos {
		pos, err := ParseGTIDPos(text)
		if err != nil {
			t.Fatal(err)
		}
		return pos
	}
	pos := parse("10-1-5, 2-7-18446744073709551615,0-1-3,0-2-09")
	if got := pos.String(); got != "0-2-9,2-7-18446744073709551615,10-1-5" {
		t.Errorf("got %s", got)
	}
	for other, want := range map[string]bool{"": true, "0-1-8,10-1-5": true, "0-2-9": true, "0-1-9": false, "0-2-10": false, "1-2-1": false} {
		if pos.Contains(parse(other)) != want {
			t.Errorf("contains %q: %t", other, !want)
		}
	}
	for other, want := range map[string]bool{"": false, "0-2-9,10-1-5": true, "0-2-8": false} {
		if pos.Matches(parse(other)) != want {
			t.Errorf("matches %q: %t", other, !want)
		}
	}
	for _, text := range []string{"0-1", "0-1-2-3", "a-1-2", "4294967296-1-1", "0-1-'"} {
		if _, err := ParseGTIDPos(text); err == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}

func TestGTIDsGainTheirOpening(t *testing.T) {
	gtid := func(end uint32, rest string) []byte {
		return summed(MariaDBGTIDEvent, end, append(make([]byte, 12), rest...))
	}
	events, _, err := drain(t, append(opening(4), gtid(100, "\x01"), gtid(200, "\x00")), 1000, 0)
	var types []EventType
	for _, event := range events {
		types = append(types, event.Type)
	}
	if want := []EventType{MariaDBGTIDEvent, MariaDBGTIDEvent, QueryEvent}; err != nil || !slices.Equal(types, want) {
		t.Errorf("got %v, %v", types, err)
	}
	body, err := appendOpening(nil, append(make([]byte, 12), "\x42commitID\x07\x00\x00\x00\x02\x01\xab\xcdq"...))
	if err != nil || string(body[emptyQuerySize:]) != "XA START X'abcd',X'71',7" {
		t.Errorf("got %q, %v", body, err)
	}
}

func TestDamagedCompressionIsAnError(t *testing.T) {
	text := bytes.Repeat([]byte("abc"), 50)
	packed := bytes.NewBuffer([]byte{0x81, byte(len(text))})
	writer := zlib.NewWriter(packed)
	if _, err := writer.Write(text); err != nil || writer.Close() != nil {
		t.Fatal(err)
	}
	var f inflater
	for i := range packed.Len() {
		damaged := bytes.Clone(packed.Bytes())
		damaged[i] ^= 0x21
		for _, input := range [][]byte{damaged, packed.Bytes()[:i]} {
			if got, err := f.append(nil, input); err == nil && !bytes.Equal(got, text) {
				t.Errorf("byte %d: got %q", i, got)
			}
		}
		if got, err := f.append(nil, packed.Bytes()); err != nil || !bytes.Equal(got, text) {
			t.Fatalf("after damage to byte %d: got %q, %v", i, got, err)
		}
	}
}
