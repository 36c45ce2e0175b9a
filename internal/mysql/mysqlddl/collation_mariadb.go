package mysqlddl

import (
	"cmp"
	"strings"
)

// MariaDB shares the IDs below 248 with MySQL, and numbers its own collations by rule.
const (
	firstLanguageID = 576
	firstNoPadID    = 1024 // plus the ID of the collation that pads
	firstUCA1400ID  = 2048

	uca1400 = "uca1400_"
)

var (
	languageCharsets   = [...]string{utf8mb3, utf8mb4, "ucs2", "utf16", "", "utf32"} // 32 IDs each
	languageCollations = [...]string{"_croatian_ci", "_myanmar_ci", "_thai_520_w2"}

	uca1400Charsets   = [...]string{utf8mb3, utf8mb4, "ucs2", "utf16", "utf32"} // 256 IDs each
	uca1400Tailorings = [...]string{                                            // 8 IDs each
		"", "icelandic_", "latvian_", "romanian_", "slovenian_", "polish_", "estonian_", "spanish_", "swedish_", "turkish_",
		"czech_", "danish_", "lithuanian_", "slovak_", "spanish2_", "roman_", "persian_", "esperanto_", "hungarian_",
		"sinhala_", "german2_", 23: "vietnamese_", "croatian_",
	}
)

// mariaDBCollation returns "" for an ID that no rule gives.
func mariaDBCollation(id int) string {
	switch {
	case id >= firstUCA1400ID:
		id -= firstUCA1400ID
		charset, tailoring := id>>8, id>>3&31
		if charset >= len(uca1400Charsets) || tailoring >= len(uca1400Tailorings) || tailoring > 0 && uca1400Tailorings[tailoring] == "" {
			return ""
		}
		return uca1400Charsets[charset] + "_" + uca1400 + uca1400Tailorings[tailoring] +
			[...]string{"", "nopad_"}[id>>2&1] + [...]string{"ai_ci", "ai_cs", "as_ci", "as_cs"}[id&3]
	case id >= firstNoPadID && id-firstNoPadID < len(collationNames):
		padded := collationNames[id-firstNoPadID]
		if cut := strings.LastIndexByte(padded, '_'); cut > 0 {
			return padded[:cut] + "_nopad" + padded[cut:]
		}
	case id >= firstLanguageID:
		charset, language := (id-firstLanguageID)/32, id%32
		if charset < len(languageCharsets) && languageCharsets[charset] != "" && language < len(languageCollations) {
			return languageCharsets[charset] + languageCollations[language]
		}
	}
	return ""
}

// inContext completes a collation that MariaDB lets a statement name without its character set.
func (o textOptions) inContext(inherited string) textOptions {
	switch charset := cmp.Or(o.charset, CharsetOf(inherited)); {
	case o.collation == "default":
		return textOptions{charset: charset}
	case !strings.HasPrefix(o.collation, uca1400):
		return o
	case charset == "":
		return textOptions{} // as unknown as what is inherited
	default:
		return textOptions{charset, charset + "_" + o.collation}
	}
}
