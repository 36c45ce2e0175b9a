package mysqljson

import (
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// roundTrip follows a document through the stream and through a copy, and returns its value in the stream.
func (s *session) roundTrip(expression string) []byte {
	s.t.Helper()
	document, text := s.store(expression)
	value := appended(s.t, AppendValue, document)
	wantSame(s.t, "the printed text", string(appended(s.t, AppendText, value)), text)

	streamed, streamedText := s.store(string(appended(s.t, AppendSQL, value)))
	wantSame(s.t, "the streamed text", streamedText, text)
	wantSame(s.t, "the streamed types", innerTypes(s.t, streamed), innerTypes(s.t, document))

	if value[0] == change.TypedJSON {
		_, copiedText := s.store(string(appended(s.t, AppendSQL, []byte(text))))
		wantSame(s.t, "the copied text", copiedText, text)
	}
	return value
}

func nested(depth int, inner string) string {
	return strings.Repeat("JSON_ARRAY(", depth) + inner + strings.Repeat(")", depth)
}

func TestPlainDocumentsBecomeText(t *testing.T) {
	s := newSession(t)
	for _, expression := range []string{
		`'null'`, `'true'`, `'""'`, `'{}'`, `'[]'`, `'1.0'`, `'-0.0'`, `'"null"'`, `CAST(0.9999999999999999e0 AS JSON)`,
		`'[32767, 32768, -32768, -32769, 2147483648, 4294967295, 4294967296, -9223372036854775808, 18446744073709551615]'`,
		`JSON_ARRAY(0e0, -0e0, 1e14, 1e15, 1e21, 1e23, 1e-15, 9e-16, 1.5e-7, 5e-324, 1.7976931348623157e308, 999999999999999e0,
			1234567890123456e0, 1234567890123456.8e0, 1.2345678901234567e-15, CAST('4294967296' AS JSON), -2147483649, TRUE, NULL)`,
		`JSON_OBJECT('', 1e-300, 'a"b', 'c\\d', '\0\n', '\b\f\r\t\Z</>', '😀', 'é', 'ends\\', JSON_ARRAY('2.50\\', JSON_OBJECT()))`,
		`JSON_OBJECT('pad', REPEAT('x', 70000), 'i', -70000, 'u', 70000, 's', -5, 't', TRUE, 'd', 1e-300)`,
		nested(maxDepth, "1"), nested(maxDepth, "1e-300"),
	} {
		if value := s.roundTrip(expression); value[0] == change.TypedJSON {
			t.Errorf("%.80s is kept in binary", expression)
		}
	}
	wantSame(t, "an empty document", string(appended(t, AppendValue, nil)), "null")
}

func TestInnerTypesSurvive(t *testing.T) {
	s := newSession(t)
	s.exec(`CREATE TABLE typed (ts TIMESTAMP(3), zero TIMESTAMP NULL, y YEAR, b9 BIT(9), b64 BIT(64), fixed BINARY(3), none BINARY(0),
			var VARBINARY(9), tiny TINYBLOB, plain BLOB, medium MEDIUMBLOB, huge LONGBLOB, blank BLOB, money DECIMAL(30,10), u INT UNSIGNED);
		INSERT INTO typed VALUES ('2038-01-19 03:14:07.999', 0, 2020, 257, 18446744073709551615, x'27', '',
			x'005C', x'FF', REPEAT(x'FE27', 200), 'm', REPEAT('h', 70000), '', -0.5, 7)`)
	for _, scalar := range []string{
		"ts", "zero", "y", "b9", "b64", "fixed", "none", "var", "tiny", "plain", "medium", "huge", "blank", "money", "u",
		"2.50", "0.00", "5.", "4294967296", "18446744073709551616", strings.Repeat("9", 65), "0." + strings.Repeat("1", 60),
		"DATE'0000-00-00'", "DATE'2021-02-31'", "TIMESTAMP'9999-12-31 23:59:59.999999'",
		"TIME'-00:00:00.000001'", "TIME'31:59:59'", "TIME'100:00:00'", "TIME'-630:59:59'",
		"x''", "x'" + strings.Repeat("7A", base64LineBytes) + "'", "x'" + strings.Repeat("00", 70000) + "'",
	} {
		for _, expression := range []string{"CAST(" + scalar + " AS JSON)", "JSON_OBJECT('k', JSON_ARRAY(" + scalar + ", 'a'), 'l', JSON_ARRAY(1))"} {
			if value := s.roundTrip(expression + " FROM typed"); value[0] != change.TypedJSON {
				t.Errorf("%.80s became the text %.80s", expression, value)
			}
		}
	}
	s.roundTrip(nested(maxDepth, "ts") + " FROM typed")
}

func TestRandomDoubles(t *testing.T) {
	s, g := newSession(t), newGenerator()
	for range 10 {
		numbers := make([]string, 2000)
		for i := range numbers {
			// An array of its own lets each number take its own way to the server.
			numbers[i] = nested(1, g.double())
		}
		s.roundTrip(nested(1, strings.Join(numbers, ",")))
	}
}

func TestRandomDocuments(t *testing.T) {
	s, g := newSession(t), newGenerator()
	for i := range 300 {
		s.roundTrip(g.container(4, i%2 == 0))
	}
}

func TestOnlyContainersWithInexactNumbersAreTakenApart(t *testing.T) {
	for text, want := range map[string]string{
		`{"a": [1, 2.5, "2.50"]}`:         `CAST('{"a": [1, 2.5, "2.50"]}' AS JSON)`,
		`{"a": [1], "b": 2.50}`:           `JSON_OBJECT('a',CAST('[1]' AS JSON),'b',2.50)`,
		` [ 0.9999999999999999 , null ] `: `JSON_ARRAY(0.9999999999999999e0,null)`,
	} {
		wantSame(t, text, string(appended(t, AppendSQL, []byte(text))), want)
	}
}

func TestWhatCannotBeRebuiltIsRefused(t *testing.T) {
	for value, want := range map[string]string{
		"":                              "malformed",
		"[2.50); DROP TABLE t; -- ]":    "malformed",
		"[2.50 1]":                      "malformed",
		"[2.50,]":                       "malformed",
		"[2.50}":                        "malformed",
		"{2.50: 1}":                     "malformed",
		"2.50 x":                        "malformed",
		`"open\"`:                       "malformed",
		"0." + strings.Repeat("1", 90):  "more digits",
		strings.Repeat("[", maxDepth+1): "nested",
		"\x00\x0f\xfd\x01a":             "SQL type 253",
		"\x00\x0f\x07\x08\x01\x00\x00\x00\x00\x00\x00\x00": "TIMESTAMP",
		"\x00\x0f\x0b\x08\x00\x00\x00\x00\x00\x30\x00\x00": "768 hours",
	} {
		out, err := AppendSQL([]byte("kept"), []byte(value))
		if err == nil || !strings.Contains(err.Error(), want) || string(out) != "kept" {
			t.Errorf("%q: got %q and %v, want an error with %q", value, out, err, want)
		}
	}
}

func TestNothingIsAllocated(t *testing.T) {
	s := newSession(t)
	plain, text := s.store(`JSON_OBJECT('a', JSON_ARRAY(1, 0.25e0, 1.2345678901234567e-15, 1e-300), 'b', REPEAT('x', 200))`)
	before, diffs := s.update(`JSON_SET(j, '$.a[last]', 2, '$.b', 'y')`)
	typed, _ := s.store(`JSON_ARRAY(2.50, NOW(), x'00', JSON_ARRAY(1e-300))`)
	typedValue, textValue, buffer := appended(t, AppendValue, typed), []byte(text), make([]byte, 0, 4096)
	for name, call := range map[string]func() ([]byte, error){
		"AppendValue":     func() ([]byte, error) { return AppendValue(buffer, plain) },
		"AppendText":      func() ([]byte, error) { return AppendText(buffer, typedValue) },
		"AppendSQL":       func() ([]byte, error) { return AppendSQL(buffer, textValue) },
		"typed AppendSQL": func() ([]byte, error) { return AppendSQL(buffer, typedValue) },
		"AppendPatched":   func() ([]byte, error) { return AppendPatched(buffer, before, diffs) },
	} {
		var err error
		if count := testing.AllocsPerRun(10, func() { _, err = call() }); count != 0 || err != nil {
			t.Errorf("%s allocates %v times, with error %v", name, count, err)
		}
	}
}
