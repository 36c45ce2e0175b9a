package mysqlddl

import (
	"fmt"
	"strings"
)

const (
	binaryCharset = "binary" // also the name of its one collation
	utf8mb3       = "utf8mb3"
	utf8mb4       = "utf8mb4"

	utf8mb4GeneralID = 45
)

// CollationByID names a collation that the binlog gives by number, and its character set.
func CollationByID(id uint16) (charset, collation string, ok bool) {
	if int(id) < len(collationNames) {
		collation = collationNames[id]
	} else {
		collation = mariaDBCollation(int(id))
	}
	return CharsetOf(collation), collation, collation != ""
}

// CharsetOf returns a collation's character set, with utf8 as utf8mb3, or "" if that is unknown.
func CharsetOf(collation string) string {
	charset, _, _ := strings.Cut(canonical(collation), "_")
	if _, known := charsets[charset]; !known {
		return ""
	}
	return charset
}

// canonical returns the name under which the server shows a character set or collation.
func canonical(name string) string {
	name = strings.ToLower(name)
	if name == "utf8" || strings.HasPrefix(name, "utf8_") {
		return utf8mb3 + name[len("utf8"):]
	}
	return name
}

func binaryCollation(charset string) string {
	if charset == binaryCharset {
		return binaryCharset
	}
	return charset + "_bin"
}

// textOptions is a declared character set and collation. Either may be empty.
type textOptions struct{ charset, collation string }

// resolve returns the collation that the options stand for, which is inherited if they are empty.
func (o textOptions) resolve(inherited string, s *Settings) (string, error) {
	if s.MariaDB {
		o = o.inContext(inherited)
	}
	switch {
	case o.collation != "":
		if CharsetOf(o.collation) == "" {
			return "", fmt.Errorf("unknown collation %q", o.collation)
		}
		return o.collation, nil
	case o.charset == "":
		return inherited, nil
	case o.charset == utf8mb4 && s.UTF8MB4Collation != 0:
		return loggedCollation(s.UTF8MB4Collation)
	case o.charset == utf8mb4 && (s.before(80000) || s.MariaDB):
		return loggedCollation(utf8mb4GeneralID)
	}
	charset, known := charsets[o.charset]
	if !known {
		return "", fmt.Errorf("unknown character set %q", o.charset)
	}
	return charset.defaultCollation, nil
}

func loggedCollation(id uint16) (string, error) {
	_, collation, known := CollationByID(id)
	if !known {
		return "", fmt.Errorf("unknown collation number %d", id)
	}
	return collation, nil
}
