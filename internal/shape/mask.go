package shape

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlddl"
)

// maskFunc appends to an image what stands for a value, which may be NULL or unchanged.
type maskFunc func(dst change.Image, value []byte) change.Image

func (r *Rules) compileMask(m config.Mask, table *change.Table, column *change.Column) (maskFunc, error) {
	unique, prefix := uniqueIndexOn(table, column.Name)
	m, err := forOrigin(m, column)
	switch {
	case err != nil:
		return nil, err
	case m.Kind == config.MaskNull && (!column.Nullable || column.Origin != nil && column.Origin.NotNull):
		return nil, errors.New("it is NOT NULL; use a constant or hash, or exclude it")
	case m.Kind == config.MaskNull:
		return func(dst change.Image, _ []byte) change.Image { return dst.AppendNull() }, nil
	case m.Kind == config.MaskHash && unique != "" && isShortForHash(column, prefix):
		return nil, fmt.Errorf("index %s is unique, and has too little of the column for a hash to stay so, which takes %d characters or %d bytes; widen it, or exclude it",
			unique, hashCharacters, hashBytes)
	case m.Kind == config.MaskHash:
		return r.keys.hashMask(column)
	case unique != "":
		return nil, fmt.Errorf("index %s is unique, and the masked values would not be; use hash, or exclude it", unique)
	case m.Kind == config.MaskKeepLast:
		return keepLastMask(column, m.Keep)
	}
	constant, err := storedConstant(column, m.Constant)
	return func(dst change.Image, _ []byte) change.Image { return dst.AppendValue(constant) }, err
}

// uniqueIndexOn returns the unique index that has the least of a column, and how much, where 0 is all of it.
func uniqueIndexOn(table *change.Table, column string) (name string, prefix int) {
	for _, index := range table.Indexes {
		for _, part := range index.Parts {
			if index.Unique && same(part.Column, column) && (name == "" || part.Prefix > 0 && (prefix == 0 || part.Prefix < prefix)) {
				name, prefix = index.Name, part.Prefix
			}
		}
	}
	return name, prefix
}

func isText(column *change.Column) bool {
	return column.Type == change.Char || column.Type == change.VarChar || column.Type == change.Text
}

func isBytes(column *change.Column) bool {
	return column.Type == change.Binary || column.Type == change.VarBinary || column.Type == change.Blob
}

func isUTF8(column *change.Column) bool { return strings.HasPrefix(column.Charset, "utf8") }

// ofValues returns a mask that leaves NULL, and a value that the log has left out, as they are.
func ofValues(mask maskFunc) maskFunc {
	return func(dst change.Image, value []byte) change.Image {
		if value == nil || change.IsUnchanged(value) {
			return dst.Append(value)
		}
		return mask(dst, value)
	}
}

// keepLastMask hides all of a value that has no more characters than are to be kept.
func keepLastMask(column *change.Column, keep int) (maskFunc, error) {
	if !isText(column) {
		return nil, fmt.Errorf("it is of type %s, not text; use another mask", column.Type)
	}
	return ofValues(func(dst change.Image, value []byte) change.Image {
		text, known := string(value), true
		if !isUTF8(column) {
			text, known = mysqlddl.DecodeText(value, column.Charset)
		}
		if !known { // no character set has a shorter character than the asterisk
			text = "*"
		}
		stars, kept := utf8.RuneCountInString(text), len(text)
		if stars > keep {
			for range keep {
				_, width := utf8.DecodeLastRuneInString(text[:kept])
				stars, kept = stars-1, kept-width
			}
		}
		return appendText(dst, column, strings.Repeat("*", stars)+text[kept:])
	}), nil
}

// appendText takes only ASCII, and characters that came from the column.
func appendText(dst change.Image, column *change.Column, text string) change.Image {
	if isUTF8(column) {
		return dst.AppendValue([]byte(text))
	}
	stored, _ := mysqlddl.EncodeText(text, column.Charset)
	return dst.AppendValue(stored)
}
