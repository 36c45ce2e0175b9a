package mysqlddl

import (
	"encoding/hex"
	"fmt"
	"math/big"
	"strings"
)

// fixedWidths has the character sets to whose unit the server pads a member that is given as bytes.
var fixedWidths = map[string]int{"ucs2": 2, "utf16": 2, "utf16le": 2, "utf32": 4}

// members returns an ENUM's or SET's members as the server stores them, but in UTF-8.
func (b *builder) members(literals []token, charset string) ([]string, error) {
	var members []string
	for i, literal := range literals {
		member, ok := literal.text, true
		if !b.shown || literal.kind != tokenString {
			member, ok = storedMember(literal, charset, b.settings)
		}
		if !ok {
			return nil, fmt.Errorf("member %d cannot be converted between %s and UTF-8", i+1, charset)
		}
		if charset != binaryCharset {
			member = strings.TrimRight(member, " ")
		}
		members = append(members, member)
	}
	return members, nil
}

// storedMember follows a literal from the client's character set through the connection's to the column's.
func storedMember(literal token, charset string, s *Settings) (string, bool) {
	stored, ok := literalBytes(literal, s)
	if !ok {
		return "", false
	}
	if connection := s.connectionCharset(); literal.kind == tokenString && connection != binaryCharset && charset != binaryCharset {
		text, ok := DecodeText(stored, connection)
		if !ok {
			return "", false
		}
		if stored, ok = encode(text, charset); !ok {
			return "", false
		}
	}
	if unit := fixedWidths[charset]; unit > 0 && len(stored)%unit != 0 {
		stored = append(make([]byte, unit-len(stored)%unit), stored...)
	}
	return DecodeText(stored, charset)
}

// literalBytes returns a literal's value, which for a string is in the connection's character set.
func literalBytes(literal token, s *Settings) ([]byte, bool) {
	switch digits := literal.text; {
	case literal.kind == tokenHex:
		value, err := hex.DecodeString(strings.Repeat("0", len(digits)%2) + digits)
		return value, err == nil
	case literal.kind == tokenBits:
		value, ok := new(big.Int).SetString("0"+digits, 2)
		if !ok {
			return nil, false
		}
		return value.FillBytes(make([]byte, (len(digits)+7)/8)), true
	case s.clientCharset() == binaryCharset || s.connectionCharset() == binaryCharset:
		return encode(literal.text, s.clientCharset())
	default:
		return encode(literal.text, s.connectionCharset())
	}
}

// reinterpretMembers applies CONVERT TO, which keeps the members' bytes instead of converting them.
func reinterpretMembers(members []string, from, to string) ([]string, error) {
	if from == to {
		return members, nil
	}
	var converted []string
	for i, member := range members {
		stored, ok := encode(member, from)
		if ok {
			member, ok = DecodeText(stored, to)
		}
		if !ok {
			return nil, fmt.Errorf("the server keeps the %s bytes of member %d, which cannot be read as %s", from, i+1, to)
		}
		converted = append(converted, member)
	}
	return converted, nil
}
