package change

import "bytes"

// Unchanged stands, in the After of a [Row] that is Partial, for a value that an update left as it was and the log
// left out. It is known by its address. Its text is what Debezium sends in that case.
var Unchanged = []byte("__debezium_unavailable_value")

// unchangedMark is how an image holds Unchanged: a second spelling of the uvarint 0.
const unchangedMark = "\x80\x00"

// IsUnchanged reports whether a value of an image is [Unchanged].
func IsUnchanged(value []byte) bool {
	return len(value) == len(Unchanged) && &value[0] == &Unchanged[0]
}

// Append adds a value as Next returned it, be it NULL or Unchanged.
func (im Image) Append(value []byte) Image {
	switch {
	case value == nil:
		return im.AppendNull()
	case IsUnchanged(value):
		return append(im, unchangedMark...)
	}
	return im.AppendValue(value)
}

// Over returns a new image in which an older one of the same row supplies the Unchanged values.
func (im Image) Over(older Image) Image {
	whole := make(Image, 0, len(im))
	for len(im) > 0 {
		var value, old []byte
		value, im = im.Next()
		if old, older = older.Next(); IsUnchanged(value) {
			value = old
		}
		whole = whole.Append(value)
	}
	return whole
}

// Whole reports whether no value is Unchanged.
func (im Image) Whole() bool {
	for len(im) > 0 {
		var value []byte
		if value, im = im.Next(); IsUnchanged(value) {
			return false
		}
	}
	return true
}

// ChangesKey reports whether the row is an update that gives its key other bytes.
func (r *Row) ChangesKey() bool {
	return r.Op == Update && !bytes.Equal(r.Before.Project(nil, r.Table.Key), r.After.Project(nil, r.Table.Key))
}
