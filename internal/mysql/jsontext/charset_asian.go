package jsontext

import (
	"sync"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
	"vitess.io/vitess/go/mysql/collations/charset"
)

// ownDecoders has the character sets that Vitess has no collation for.
var ownDecoders = map[string]decodeFunc{
	"gbk":     pairDecoder(simplifiedchinese.GBK, amendGBK),
	"big5":    pairDecoder(traditionalchinese.Big5, amendBig5),
	"gb18030": charset.Charset_gb18030{}.DecodeRune,
	"tis620":  decodeTIS620,
}

// pairDecoder reads a set of ASCII and pairs of bytes through a table, which spares each value a stateful decoder.
// amend gives MySQL's character for a pair and the standard's, either of which may be 0 for none.
func pairDecoder(standard encoding.Encoding, amend func(pair int, r rune) rune) decodeFunc {
	table := sync.OnceValue(func() []uint16 {
		pairs, decoder := make([]uint16, 1<<16), standard.NewDecoder()
		var decoded [2 * utf8.UTFMax]byte
		for pair := 0x8100; pair < len(pairs); pair++ {
			length, _, err := decoder.Transform(decoded[:], []byte{byte(pair >> 8), byte(pair)}, true)
			r, width := utf8.DecodeRune(decoded[:length])
			if err != nil || width != length || r == utf8.RuneError {
				r = 0
			}
			pairs[pair] = uint16(amend(pair, r))
		}
		return pairs
	})
	return func(text []byte) (rune, int, bool) {
		if text[0] < utf8.RuneSelf || len(text) < 2 {
			return rune(text[0]), 1, text[0] < utf8.RuneSelf
		}
		r := rune(table()[int(text[0])<<8|int(text[1])])
		return r, 2, r != 0
	}
}

// amendGBK leaves out the pairs that got their characters in later standards than MySQL follows.
func amendGBK(pair int, r rune) rune {
	if pair >= 0xfe50 || pair == 0xa2e3 || pair == 0xa3a0 || pair == 0xa8bf || pair >= 0xa989 && pair <= 0xa995 {
		return 0
	}
	return r
}

// big5Runs has where MySQL's Big5 departs from the web's: the first and last pair, and the first character or 0.
var big5Runs = [][3]int{
	{0xa145, 0xa145, 0x2022}, {0xa14e, 0xa14e, 0xff64}, {0xa15a, 0xa15a, 0}, {0xa1c2, 0xa1c2, 0x203e}, {0xa1c3, 0xa1c3, 0},
	{0xa1c5, 0xa1c5, 0}, {0xa1e3, 0xa1e3, 0x223c}, {0xa1f2, 0xa1f2, 0x2641}, {0xa1f3, 0xa1f3, 0x2609}, {0xa1fe, 0xa240, 0},
	{0xa241, 0xa241, 0xff0f}, {0xa242, 0xa242, 0xff3c}, {0xa244, 0xa244, 0xa5}, {0xa246, 0xa247, 0xa2}, {0xa2cc, 0xa2cc, 0}, {0xa2ce, 0xa2ce, 0},
	// Kana, Cyrillic and numerals.
	{0xc6a1, 0xc6a1, 0x30fe}, {0xc6a2, 0xc6a3, 0x309d}, {0xc6a4, 0xc6a4, 0x3005}, {0xc6a5, 0xc6f7, 0x3041}, {0xc6f8, 0xc6fe, 0x30a1},
	{0xc740, 0xc77e, 0x30a8}, {0xc7a1, 0xc7b0, 0x30e7}, {0xc7b1, 0xc7b2, 0x414}, {0xc7b3, 0xc7b3, 0x401}, {0xc7b4, 0xc7ba, 0x416},
	{0xc7bb, 0xc7cd, 0x423}, {0xc7ce, 0xc7ce, 0x451}, {0xc7cf, 0xc7e8, 0x436}, {0xc7e9, 0xc7f2, 0x2460}, {0xc7f3, 0xc7fc, 0x2474},
	// Extensions that MySQL lacks.
	{0x8100, 0xa13f, 0}, {0xa3c0, 0xa43f, 0}, {0xc7fd, 0xc93f, 0}, {0xf9dd, 0xffff, 0},
}

func amendBig5(pair int, r rune) rune {
	for _, run := range big5Runs {
		switch first, last, character := run[0], run[1], run[2]; {
		case pair < first || pair > last:
		case character == 0:
			return 0
		default:
			return rune(character + pair - first)
		}
	}
	return r
}

func decodeTIS620(text []byte) (rune, int, bool) {
	const thaiOffset = 0x0e01 - 0xa1
	b := rune(text[0])
	if b < 0xa0 {
		return b, 1, true
	}
	return b + thaiOffset, 1, b >= 0xa1 && b <= 0xda || b >= 0xdf && b <= 0xfb
}
