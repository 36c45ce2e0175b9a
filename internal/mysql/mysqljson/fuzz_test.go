package mysqljson

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"testing"
)

// sampleDocument is {"a": [1, "x", 2.50]}, with a decimal.
const sampleDocument = "\x00\x01\x00\x21\x00\x0b\x00\x01\x00\x02\x0c\x00a" +
	"\x03\x00\x15\x00\x05\x01\x00\x0c\x0d\x00\x0f\x0f\x00\x01x\xf6\x04\x03\x02\x82\x32"

// mostGrowth exceeds the ratio of any value's SQL to its bytes.
const mostGrowth = 100

// arrays nests arrays whose members all share one value.
func arrays(depth, members int) []byte {
	data := []byte{0, 0, 4, 0}
	for range depth - 1 {
		header := 4 + 3*members
		outer := binary.LittleEndian.AppendUint16(nil, uint16(members))
		outer = binary.LittleEndian.AppendUint16(outer, uint16(header+len(data)))
		for range members {
			outer = binary.LittleEndian.AppendUint16(append(outer, smallArray), uint16(header))
		}
		data = append(outer, data...)
	}
	return append([]byte{smallArray}, data...)
}

func TestDamagedDocumentsAreRefused(t *testing.T) {
	wantSame(t, "the sample", string(appended(t, AppendText, []byte("\x00"+sampleDocument))), `{"a": [1, "x", 2.50]}`)
	for length := 1; length < len(sampleDocument); length++ {
		if _, err := AppendValue(nil, []byte(sampleDocument[:length])); !errors.Is(err, errDamaged) {
			t.Errorf("cut to %d bytes: got %v", length, err)
		}
	}
	if _, err := AppendValue(nil, arrays(60, 2)); !errors.Is(err, errDamaged) {
		t.Errorf("shared members: got %v", err)
	}
	if _, err := AppendValue(nil, arrays(maxDepth+1, 1)); !errors.Is(err, errTooDeep) {
		t.Errorf("deep nesting: got %v", err)
	}
}

// checkValue requires of an accepted value that, unless typed, it is JSON, and that nothing made from it is out of proportion.
func checkValue(t *testing.T, value []byte, inputSize int) {
	text, err := AppendText(nil, value)
	if err == nil && !json.Valid(text) && value[0] != 0 {
		t.Errorf("%q is not JSON", text)
	}
	expression, _ := AppendSQL(nil, value)
	if size := max(len(value), len(text), len(expression)); size > mostGrowth*(inputSize+1) {
		t.Errorf("%d bytes grew to %d", inputSize, size)
	}
}

func FuzzAppendValue(f *testing.F) {
	f.Add([]byte(sampleDocument))
	f.Add(arrays(5, 1))
	f.Add([]byte("\x0f\x0b\x08\x00\x00\x00\x00\x00\x03\x00\x00"))
	f.Fuzz(func(t *testing.T, document []byte) {
		if value, err := AppendValue(nil, document); err == nil {
			checkValue(t, value, len(document))
		}
	})
}

func FuzzAppendPatched(f *testing.F) {
	f.Add([]byte(sampleDocument), []byte("\x02\x09$.a[last]\x01\x07$.\"b\\n\"\x02\x04\x01\x00\x09$[0].a[0]\x03\x05\x07\x00"))
	f.Add(arrays(3, 1), []byte("\x01\x07$[0][5]\x03\x0c\x01x"))
	f.Fuzz(func(t *testing.T, before, diffs []byte) {
		if value, err := AppendPatched(nil, before, diffs); err == nil {
			checkValue(t, value, len(before)+len(diffs))
		}
	})
}

func FuzzAppendSQL(f *testing.F) {
	f.Add([]byte(`{"a\"": [2.50, 1e-300, "x\\", true, {}], "b": -4294967296}`))
	f.Fuzz(func(t *testing.T, value []byte) {
		if expression, err := AppendSQL(nil, value); err == nil && len(expression) > mostGrowth*len(value) {
			t.Errorf("%d bytes grew to %d", len(value), len(expression))
		}
	})
}
