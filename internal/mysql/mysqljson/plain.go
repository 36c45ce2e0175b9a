package mysqljson

import "github.com/tailrace-cdc/tailrace/internal/change"

// IsPlain reports whether the server rebuilds a [change.JSON] value exactly by parsing it as it is.
func IsPlain(value []byte) bool {
	if len(value) == 0 || value[0] == change.TypedJSON {
		return false
	}
	length, parsable, err := scanValue(value)
	return err == nil && parsable && length == len(value)
}

// Holds returns why the server cannot keep a document that is given as text, or nil if it can.
func Holds(text []byte) error {
	_, _, err := scanValue(text)
	return err
}
