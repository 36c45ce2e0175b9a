package avro

import (
	"fmt"
	"strings"
	"unicode/utf16"
)

func isLegal(unit uint16) bool {
	return unit >= 'a' && unit <= 'z' || unit >= 'A' && unit <= 'Z' || unit >= '0' && unit <= '9' || unit == '_'
}

// legalName replaces what Avro forbids in a name. Like Debezium, it counts characters as Java does.
func legalName(name string, replace func(unit uint16) string) string {
	var legal strings.Builder
	if name == "" || name[0] >= '0' && name[0] <= '9' {
		legal.WriteByte('_')
	}
	for _, unit := range utf16.Encode([]rune(name)) {
		if isLegal(unit) {
			legal.WriteByte(byte(unit))
		} else {
			legal.WriteString(replace(unit))
		}
	}
	return legal.String()
}

func underscore(uint16) string { return "_" }

func spelledOut(unit uint16) string { return fmt.Sprintf("_u%04x", unit) }

// legalFullName returns a record's namespace and name, joined by a dot.
func legalFullName(name string) string {
	parts := strings.Split(name, ".")
	for i, part := range parts {
		parts[i] = legalName(part, underscore)
	}
	return strings.Join(parts, ".")
}

// legalFieldNames keeps the names of a record's fields apart. A legal name never changes. Where underscores
// would make two alike, as with any two Chinese names of one length, the characters' numbers are used.
func legalFieldNames(names []string) []string {
	legal, uses, taken := make([]string, len(names)), map[string]int{}, map[string]bool{}
	for i, name := range names {
		legal[i] = legalName(name, underscore)
		uses[legal[i]]++
		taken[legal[i]] = true
	}
	for i, name := range names {
		if legal[i] == name || uses[legal[i]] == 1 {
			continue
		}
		for legal[i] = legalName(name, spelledOut); taken[legal[i]]; {
			legal[i] += "_"
		}
		taken[legal[i]] = true
	}
	return legal
}
