package engine

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

func TestValuesAreReadableAndLossless(t *testing.T) {
	members := []string{"a", "b", "c"}
	for _, c := range []struct {
		column       change.Column
		stored, want string
	}{
		{change.Column{Type: change.Int}, "-5", `-5`},
		{change.Column{Type: change.BigInt}, "9007199254740993", `"9007199254740993"`},
		{change.Column{Type: change.Decimal}, "-0.50", `"-0.50"`},
		{change.Column{Type: change.Float}, "\xcd\xcc\xcc\x3d", `0.1`},
		{change.Column{Type: change.Float}, "\x00\x00\xc0\x7f", `{"hex":"0000c07f"}`},
		{change.Column{Type: change.Double}, "\x00\x00\x00\x00\x00\x00\x00\x80", `-0`},
		{change.Column{Type: change.Enum, Members: members}, "2", `"b"`},
		{change.Column{Type: change.Enum, Members: members}, "0", `0`},
		{change.Column{Type: change.Set, Members: members}, "5", `["a","c"]`},
		{change.Column{Type: change.Set, Members: members}, "8", `8`},
		{change.Column{Type: change.DateTime}, "0000-00-00 00:00:00", `"0000-00-00 00:00:00"`},
		{change.Column{Type: change.Text, Charset: "utf8mb4"}, "", `""`},
		{change.Column{Type: change.Text, Charset: "utf8mb4"}, "é\n<\x00", `"é\n<\u0000"`},
		{change.Column{Type: change.Text, Charset: "utf8mb4"}, "a\xff", `{"hex":"61ff","charset":"utf8mb4","text":"a�"}`},
		{change.Column{Type: change.Text, Charset: "latin1"}, "plain", `"plain"`},
		{change.Column{Type: change.Text, Charset: "latin1"}, "\xc3\xa9", `{"hex":"c3a9","charset":"latin1","text":"Ã©"}`},
		{change.Column{Type: change.Text, Charset: "utf16"}, "\x00a", `{"hex":"0061","charset":"utf16","text":"a"}`},
		{change.Column{Type: change.Blob}, "a", `{"hex":"61"}`},
		{change.Column{Type: change.JSON}, `{"n": 1.0}`, `"{\"n\": 1.0}"`},
		{change.Column{Type: change.JSON}, "\x00\x05\x07\x00", `{"hex":"050700","text":"7"}`},
	} {
		c.column.Name = "z"
		table := &change.Table{Columns: []change.Column{c.column, {Name: `a"`, Type: c.column.Type}}}
		got, err := marshalPlainly(namedValues{table: table, image: change.Image{}.AppendValue([]byte(c.stored)).AppendNull()})
		if want := `{"z":` + c.want + `,"a\"":null}`; err != nil || string(got) != want {
			t.Errorf("%s %q gives %s, %v; want %s", c.column.Type, c.stored, got, err, want)
		}
	}
}

func TestTornLetterDoesNotSpoilTheNext(t *testing.T) {
	file := &deadLetterFile{path: filepath.Join(t.TempDir(), "letters")}
	must(t, os.WriteFile(file.path, []byte(`{"skipped_at":"20`), 0o600))
	must(t, file.append(deadLetter{Cause: "first"}))
	must(t, file.append(deadLetter{Cause: "second"}))
	text, err := os.ReadFile(file.path)
	must(t, err)
	lines := strings.Split(string(text), "\n")
	if len(lines) != 4 || !json.Valid([]byte(lines[1])) || !json.Valid([]byte(lines[2])) {
		t.Errorf("the file holds:\n%s", text)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
