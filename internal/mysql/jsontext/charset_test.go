package jsontext

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// TestCharacterSetsAgreeWithMySQL compares every character of up to two bytes, of three in the EUC sets,
// and of four in GB 18030's first and last ranges.
func TestCharacterSetsAgreeWithMySQL(t *testing.T) {
	server, err := testenv.StartMySQL(t.Context(), testenv.TargetOptions())
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	query := func(text string, scan func(a, b string)) {
		rows, err := server.DB.QueryContext(t.Context(), text)
		must(t, err)
		defer rows.Close()
		for rows.Next() {
			var a, b string
			must(t, rows.Scan(&a, &b))
			scan(a, b)
		}
		must(t, rows.Err())
	}
	widths := make(map[string]string)
	query("SELECT character_set_name, maxlen FROM information_schema.character_sets WHERE character_set_name NOT IN ('binary', 'utf32')",
		func(name, width string) { widths[name] = width })

	var refused []string
	for charset, width := range widths {
		appendText, err := TextAppender(charset)
		if err != nil {
			refused = append(refused, charset)
			continue
		}
		candidates := "SELECT CHAR(n) FROM bytes"
		switch charset {
		case "ucs2", "utf16", "utf16le":
			candidates = "SELECT CONCAT(CHAR(a.n), CHAR(b.n)) FROM bytes a, bytes b"
		case "gb18030":
			candidates += ` UNION ALL SELECT CHAR(a.n, b.n) FROM bytes a, bytes b WHERE a.n > 127
				UNION ALL SELECT CHAR(a.n, b.n, c.n, d.n) FROM bytes a, bytes b, bytes c, bytes d
				WHERE a.n IN (0x81, 0x82, 0x83, 0x84, 0x90, 0xe3) AND b.n BETWEEN 48 AND 57 AND c.n BETWEEN 129 AND 254 AND d.n BETWEEN 48 AND 57`
		case "ujis", "eucjpms":
			candidates += " UNION ALL SELECT CHAR(0x8f, a.n, b.n) FROM bytes a, bytes b WHERE a.n > 160 AND b.n > 160"
			fallthrough
		default:
			if width != "1" {
				candidates += " UNION ALL SELECT CHAR(a.n, b.n) FROM bytes a, bytes b WHERE a.n > 127"
			}
		}
		compared, differences := 0, 0
		query(fmt.Sprintf(`WITH RECURSIVE bytes (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM bytes WHERE n < 255), candidates (c) AS (%s)
			SELECT c, IFNULL(CAST(CONVERT(CONVERT(c USING %[2]s) USING utf8mb4) AS BINARY), '?') FROM candidates WHERE CHAR_LENGTH(CONVERT(c USING %[2]s)) = 1`,
			candidates, charset), func(stored, want string) {
			compared++
			var got string
			text, err := appendText(nil, []byte(stored))
			if err == nil {
				must(t, json.Unmarshal(text, &got))
			}
			isReplaced := want == "" || want == "?" && !slices.Contains([]string{"?", "\x00?", "?\x00"}, stored) || !utf8.ValidString(want) ||
				want == "\uFFFD" && (charset == "big5" || charset == "tis620")
			if isReplaced != (err != nil) || !isReplaced && got != want {
				if differences++; differences <= 3 {
					t.Errorf("%s %X: got %+q, %v; MySQL has %+q", charset, stored, got, err, want)
				}
			}
		})
		if compared < 128 || differences > 0 {
			t.Errorf("%s: %d of %d characters differ", charset, differences, compared)
		}
	}
	if len(refused) > 0 {
		t.Errorf("got refusals for %v", refused)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
