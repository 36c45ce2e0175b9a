package mysqljson

import (
	"bytes"
	"encoding/json"
	"errors"
	"strconv"
)

var errBadPath = errors.New("malformed path")

// step is one leg of a path as the server logs it: .key, ."key", [3], [last] or [last-3].
type step struct {
	isKey   bool
	key     []byte
	index   int
	fromEnd bool
}

// place returns the index in an array of the given length. It may lie outside the array.
func (s step) place(length int) int {
	if s.fromEnd {
		return length - 1 - s.index
	}
	return s.index
}

// nextStep takes the first step off a path that is not empty.
func nextStep(path []byte) (s step, rest []byte, err error) {
	switch {
	case path[0] == '[':
		return indexStep(path[1:])
	case bytes.HasPrefix(path, []byte(`."`)):
		return quotedStep(path[1:])
	case path[0] == '.':
		end := bytes.IndexAny(path[1:], ".[") + 1
		if end == 0 {
			end = len(path)
		}
		return step{isKey: true, key: path[1:end]}, path[end:], nil
	default:
		return step{}, nil, errBadPath
	}
}

func indexStep(path []byte) (s step, rest []byte, err error) {
	digits, rest, closed := bytes.Cut(path, []byte("]"))
	if !closed {
		return step{}, nil, errBadPath
	}
	if string(digits) == "last" {
		return step{fromEnd: true}, rest, nil
	}
	digits, s.fromEnd = bytes.CutPrefix(digits, []byte("last-"))
	index, err := strconv.ParseUint(string(digits), 10, 32)
	if err != nil {
		return step{}, nil, errBadPath
	}
	s.index = int(min(index, 1<<31-1))
	return s, rest, nil
}

func quotedStep(path []byte) (s step, rest []byte, err error) {
	length, err := scanString(path)
	if err != nil {
		return step{}, nil, errBadPath
	}
	key := path[1 : length-1]
	if bytes.IndexByte(key, '\\') >= 0 {
		var unescaped string
		if json.Unmarshal(path[:length], &unescaped) != nil {
			return step{}, nil, errBadPath
		}
		key = []byte(unescaped)
	}
	return step{isKey: true, key: key}, path[length:], nil
}
