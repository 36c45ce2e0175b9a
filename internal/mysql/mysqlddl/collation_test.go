package mysqlddl

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"testing"
)

func TestCollationsAgainstServer(t *testing.T) {
	const query = `SELECT id, collation_name, character_set_name, maxlen, default_collate_name
		FROM information_schema.collations JOIN information_schema.character_sets USING (character_set_name)`
	for _, row := range queryRows(t, sharedServer(t), query) {
		id, err := strconv.ParseUint(row[0], 10, 16)
		must(t, err)
		charset, collation, _ := CollationByID(uint16(id))
		got := fmt.Sprint(id, " ", collation, " ", charset, " ", charsets[charset].maxWidth, " ", charsets[charset].defaultCollation)
		if "["+got+"]" != fmt.Sprint(row) {
			t.Errorf("got %s, want %s", got, row)
		}
	}
}

func TestCollationNames(t *testing.T) {
	for collation, want := range map[string]string{"UTF8_bin": "utf8mb3", "binary": "binary", "klingon_ci": "", "": ""} {
		if got := CharsetOf(collation); got != want {
			t.Errorf("CharsetOf(%q) = %q, want %q", collation, got, want)
		}
	}
	for _, id := range []uint16{0, 17, 65535} {
		if _, collation, ok := CollationByID(id); ok {
			t.Errorf("collation %d is %q", id, collation)
		}
	}
}

// Every character of one or two bytes must decode as on the server, if it decodes at all.
func TestDecodingAgainstServer(t *testing.T) {
	const query = `WITH RECURSIVE bytes (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM bytes WHERE n < 255),
		texts (s) AS (SELECT CHAR(n) FROM bytes UNION ALL SELECT CHAR(a.n, b.n) FROM bytes a, bytes b WHERE a.n > 128 AND b.n >= 64 AND %t)
		SELECT HEX(s), CONVERT(CONVERT(s USING %s) USING utf8mb4) FROM texts`
	for name, charset := range charsets {
		if name == binaryCharset || fixedWidths[name] > 0 {
			continue
		}
		var wrong []string
		for _, row := range queryRows(t, sharedServer(t), fmt.Sprintf(query, charset.maxWidth > 1, name)) {
			stored, err := hex.DecodeString(row[0])
			must(t, err)
			// The server refuses a name or member that it cannot convert.
			if got, ok := DecodeText(stored, name); ok && got != row[1] && row[1] != "" {
				wrong = append(wrong, fmt.Sprintf("%s: %q, want %q", row[0], got, row[1]))
			}
		}
		if len(wrong) > 0 {
			t.Errorf("%s: %d characters differ, such as %v", name, len(wrong), wrong[:min(len(wrong), 20)])
		}
	}
}
