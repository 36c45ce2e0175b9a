package avro

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/avro"
	"pgregory.net/rapid"
)

// everyKind has Go's JSON tags and the Avro library's, so that both can write it.
type everyKind struct {
	Flag    bool      `json:"flag" avro:"flag"`
	Int     int32     `json:"int" avro:"int"`
	Long    *int64    `json:"long" avro:"long"`
	Float   float32   `json:"float" avro:"float"`
	Double  float64   `json:"double" avro:"double"`
	Bytes   []byte    `json:"bytes" avro:"bytes"`
	Text    *string   `json:"<é>" avro:"___"`
	Numbers []float32 `json:"numbers" avro:"numbers"`
	Nested  *struct {
		Texts []string `json:"texts" avro:"texts"`
	} `json:"nested" avro:"nested"`
}

var everyKindSchema = record("Value",
	`{"field":"flag","type":"boolean"}`, `{"field":"int","type":"int32"}`, `{"field":"long","type":"int64","optional":true}`,
	`{"field":"float","type":"float"}`, `{"field":"double","type":"double"}`, `{"field":"bytes","type":"bytes"}`,
	`{"field":"<é>","type":"string","optional":true,"default":"null comes second"}`, `{"field":"numbers","type":"array","items":{"type":"float"}}`,
	`{"field":"nested","type":"struct","optional":true,"fields":[{"field":"texts","type":"array","items":{"type":"string"}}]}`)

func TestTranscodingGivesTheLibrarysBytes(t *testing.T) {
	translated, err := translate([]byte(everyKindSchema))
	must(t, err)
	schema := avro.MustParse(translated.schema)
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.Make[everyKind]().Draw(t, "value")
		text, err := json.Marshal(value)
		must(t, err)
		want, err := schema.Encode(value)
		must(t, err)
		got, rest, err := translated.root.transcode([]byte{}, text)
		must(t, err)
		equal(t, got, want)
		equal(t, len(rest), 0)
	})
}

func TestValuesThatDoNotFitAreRefused(t *testing.T) {
	for _, c := range []struct{ connectType, text, want string }{
		{"int64", `{"f":9223372036854775808}`, "field f: 9223372036854775808 is too large for Avro's long; set unsigned-bigint: precise"},
		{"int32", `{"f":2147483648}`, "does not match"},
		{"int32", `{"f":null}`, "NULL"},
		{"int32", `{"g":1}`, "does not match"},
		{"int32", `{"f":1,"g":1}`, "does not match"},
		{"string", `{"f":"\ud83d"}`, "not a JSON string"},
	} {
		translated, err := translate([]byte(record("Value", `{"field":"f","type":"`+c.connectType+`"}`)))
		must(t, err)
		if _, _, err := translated.root.transcode(nil, []byte(c.text)); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %q", c.text, err, c.want)
		}
	}
}

func FuzzTranscode(f *testing.F) {
	translated, err := translate([]byte(everyKindSchema))
	must(f, err)
	schema := avro.MustParse(translated.schema)
	const whole = `{"flag":true,"int":-1,"long":null,"float":1.0E7,"double":0.1,"bytes":"AP8=","<é>":"\ud83d\ude00\n","numbers":[1,2],"nested":{"texts":[]}}`
	for end := range len(whole) + 1 {
		f.Add([]byte(whole[:end]))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		encoded, _, err := translated.root.transcode(nil, text)
		if err != nil {
			equal(t, string(text) == whole, false)
			return
		}
		rest, err := schema.Decode(encoded, new(everyKind))
		must(t, err)
		equal(t, len(rest), 0)
	})
}
