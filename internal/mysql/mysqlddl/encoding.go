package mysqlddl

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
	"vitess.io/vitess/go/mysql/collations/charset"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// undecodable stands in converted text for a character without a known equivalent. It is not valid UTF-8,
// so it fails a name or a member, but does no harm in a comment or a default.
const undecodable = 0xFF

// codec converts single characters. Where it gives an answer, it is the server's.
type codec interface {
	// DecodeRune reads the first character of text that is not empty.
	DecodeRune(text []byte) (r rune, width int, ok bool)
	// EncodeRune returns the number of bytes written, which is negative if there is no equivalent.
	EncodeRune(dst []byte, r rune) int
}

// wholeCodecs know all characters of their set. partialCodecs may lack some that the server has.
var (
	wholeCodecs = map[string]codec{
		"ascii":   singleByte{},
		"latin1":  charset.Charset_latin1{},
		utf8mb3:   charset.Charset_utf8mb3{},
		utf8mb4:   charset.Charset_utf8mb4{},
		"ucs2":    charset.Charset_ucs2{},
		"utf16":   charset.Charset_utf16{},
		"utf16le": charset.Charset_utf16le{},
		"utf32":   charset.Charset_utf32{},
	}
	partialCodecs = map[string]codec{
		"big5":     doubleByte{traditionalchinese.Big5, isBig5Ideograph},
		"cp1250":   singleByte{table: charmap.Windows1250},
		"cp1251":   singleByte{table: charmap.Windows1251},
		"cp1256":   singleByte{table: charmap.Windows1256, except: "\x8A\x8F\x98\x9A\x9F\xAA\xC0\xFF"},
		"cp1257":   singleByte{table: charmap.Windows1257},
		"cp850":    singleByte{table: charmap.CodePage850},
		"cp852":    singleByte{table: charmap.CodePage852},
		"cp866":    singleByte{table: charmap.CodePage866, except: "\xFC\xFD"},
		"cp932":    charset.Charset_cp932{},
		"eucjpms":  charset.Charset_eucjpms{},
		"euckr":    charset.Charset_euckr{},
		"gb18030":  charset.Charset_gb18030{},
		"gb2312":   charset.Charset_gb2312{},
		"gbk":      doubleByte{simplifiedchinese.GBK, isOriginalGBK},
		"greek":    singleByte{table: charmap.ISO8859_7, except: "\xA1\xA2\xA4\xA5\xAA"},
		"hebrew":   singleByte{table: charmap.ISO8859_8, except: "\xAF"},
		"koi8r":    singleByte{table: charmap.KOI8R},
		"koi8u":    singleByte{table: charmap.KOI8U, except: "\x95\xAE\xBE"},
		"latin2":   singleByte{table: charmap.ISO8859_2},
		"latin5":   singleByte{table: charmap.ISO8859_9},
		"latin7":   singleByte{table: charmap.ISO8859_13},
		"macroman": singleByte{table: charmap.Macintosh},
		"sjis":     charset.Charset_sjis{},
		"swe7":     singleByte{except: "@[\\]^`{|}~\x7F"},
		"tis620":   singleByte{table: charmap.Windows874, except: "\x80\x85\x91\x92\x93\x94\x95\x96\x97\xA0"},
		"ujis":     charset.Charset_ujis{},
	}
)

func codecOf(name string) codec {
	if c, ok := wholeCodecs[name]; ok {
		return c
	}
	if c, ok := partialCodecs[name]; ok {
		return c
	}
	return singleByte{}
}

// singleByte is ASCII, and the upper half of table if there is one.
type singleByte struct {
	table  *charmap.Charmap
	except string // bytes that the server maps differently
}

func (c singleByte) DecodeRune(text []byte) (rune, int, bool) {
	switch b := text[0]; {
	case strings.IndexByte(c.except, b) >= 0:
	case b < utf8.RuneSelf:
		return rune(b), 1, true
	case c.table != nil:
		r := c.table.DecodeByte(b)
		return r, 1, r != utf8.RuneError
	}
	return utf8.RuneError, 1, false
}

func (c singleByte) EncodeRune(dst []byte, r rune) int {
	b, ok := byte(r), r < utf8.RuneSelf
	if !ok && c.table != nil {
		b, ok = c.table.EncodeRune(r)
	}
	if !ok || strings.IndexByte(c.except, b) >= 0 {
		return -1
	}
	dst[0] = b
	return 1
}

// doubleByte is ASCII, and those pairs of bytes on which table and the server agree.
type doubleByte struct {
	table  encoding.Encoding
	agreed func(pair uint16) bool
}

// isOriginalGBK leaves out what GB 18030 added.
func isOriginalGBK(pair uint16) bool {
	added := pair >= 0xFE50 || 0xA989 <= pair && pair <= 0xA995
	return !added && pair != 0xA2E3 && pair != 0xA3A0 && pair != 0xA8BF
}

func isBig5Ideograph(pair uint16) bool {
	return 0xA440 <= pair && pair <= 0xC67E || 0xC940 <= pair && pair <= 0xF9D5
}

func (c doubleByte) DecodeRune(text []byte) (rune, int, bool) {
	if text[0] <= utf8.RuneSelf || len(text) < 2 || text[1] < 0x40 {
		return singleByte{}.DecodeRune(text)
	}
	decoded, err := c.table.NewDecoder().Bytes(text[:2])
	r, width := utf8.DecodeRune(decoded)
	return r, 2, err == nil && r != utf8.RuneError && width == len(decoded) && c.agreed(uint16(text[0])<<8|uint16(text[1]))
}

func (c doubleByte) EncodeRune(dst []byte, r rune) int {
	encoded, err := c.table.NewEncoder().Bytes(utf8.AppendRune(nil, r))
	if err != nil || len(encoded) == 0 {
		return -1
	}
	if back, _, ok := c.DecodeRune(encoded); !ok || back != r {
		return -1
	}
	return copy(dst, encoded)
}

// isUTF8 reports whether the server takes a client's names in this character set as they are.
func isUTF8(name string) bool { return name == utf8mb4 || name == utf8mb3 || name == binaryCharset }

func isASCII(text []byte) bool {
	for _, b := range text {
		if b >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// StatementText converts a logged statement to UTF-8. Bytes that stand for no known character leave it invalid.
func StatementText(statement []byte, session change.Session) string {
	return decodeStatement(statement, sessionCharset(session.ClientCollation))
}

// decodeStatement converts a client's text to UTF-8. That must precede lexing, as the second byte of a
// character may look like a backslash or a backquote.
func decodeStatement(text []byte, name string) string {
	if isUTF8(name) || isASCII(text) {
		return string(text)
	}
	c := codecOf(name)
	decoded := make([]byte, 0, len(text))
	for len(text) > 0 {
		if text[0] < utf8.RuneSelf {
			decoded, text = append(decoded, text[0]), text[1:]
			continue
		}
		r, width, ok := c.DecodeRune(text)
		if ok {
			decoded = utf8.AppendRune(decoded, r)
		} else {
			decoded, width = append(decoded, undecodable), unmappedWidth(text, name)
		}
		text = text[width:]
	}
	return string(decoded)
}

// unmappedWidth is 2 for a well-formed character whose second byte could be taken for ASCII, and else 1.
func unmappedWidth(text []byte, name string) int {
	if len(text) < 2 || text[1] < 0x40 || text[1] == 0x7F || text[1] == 0xFF {
		return 1
	}
	var paired bool
	switch lead, trail := text[0], text[1]; name {
	case "gbk", "gb18030":
		paired = 0x81 <= lead && lead <= 0xFE
	case "big5":
		paired = 0xA1 <= lead && lead <= 0xF9 && (trail < 0x7F || trail >= 0xA1)
	case "sjis", "cp932":
		paired = (0x81 <= lead && lead <= 0x9F || 0xE0 <= lead && lead <= 0xFC) && trail <= 0xFC
	}
	if paired {
		return 2
	}
	return 1
}

// DecodeText converts a stored string to UTF-8, and reports false if a character has no known equivalent.
// Binary strings stay as they are.
func DecodeText(stored []byte, name string) (string, bool) {
	if name == binaryCharset {
		return string(stored), true
	}
	c := codecOf(name)
	var text []byte
	for len(stored) > 0 {
		r, width, ok := c.DecodeRune(stored)
		if !ok {
			return "", false
		}
		text, stored = utf8.AppendRune(text, r), stored[width:]
	}
	return string(text), true
}

// EncodeText converts UTF-8 to a stored string, and reports false if the character set lacks a character.
func EncodeText(text, name string) ([]byte, bool) {
	stored, ok := encode(text, name)
	back, _ := DecodeText(stored, name)
	return stored, ok && back == text
}

// encode converts UTF-8 as the server does, with a question mark for each character that the set lacks.
func encode(text, name string) ([]byte, bool) {
	if name == binaryCharset {
		return []byte(text), true
	}
	if !utf8.ValidString(text) {
		return nil, false
	}
	c := codecOf(name)
	var stored []byte
	var buffer [utf8.UTFMax]byte
	for _, r := range text {
		width := c.EncodeRune(buffer[:], r)
		if width < 0 {
			if _, whole := wholeCodecs[name]; !whole {
				return nil, false
			}
			width = c.EncodeRune(buffer[:], '?')
		}
		stored = append(stored, buffer[:width]...)
	}
	return stored, true
}
