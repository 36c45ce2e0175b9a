package mysqljson

import (
	"bytes"
	"strconv"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// MayEqual reports whether the server may take two [change.JSON] values for equal, as it does 1 and 1.0.
// It errs towards true.
func MayEqual(a, b []byte) bool {
	a, aRead := asText(a)
	b, bRead := asText(b)
	if !aRead || !bRead {
		return true
	}
	for {
		same := 0
		for same < min(len(a), len(b)) && a[same] == b[same] {
			same++
		}
		if same == len(a) && same == len(b) {
			return true
		}
		start := len(bytes.TrimRight(a[:same], numberBytes))
		var x, y []byte
		x, a = cutNumber(a[start:])
		y, b = cutNumber(b[start:])
		first, errFirst := strconv.ParseFloat(string(x), 64)
		second, errSecond := strconv.ParseFloat(string(y), 64)
		if errFirst != nil || errSecond != nil || first != second || bytes.Equal(x, y) {
			return false
		}
	}
}

const numberBytes = "0123456789+-.eE"

func cutNumber(text []byte) (number, rest []byte) {
	rest = bytes.TrimLeft(text, numberBytes)
	return text[:len(text)-len(rest)], rest
}

func asText(value []byte) ([]byte, bool) {
	if len(value) == 0 || value[0] != change.TypedJSON {
		return value, true
	}
	text, err := AppendText(nil, value)
	return text, err == nil
}
