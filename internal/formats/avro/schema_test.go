package avro

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/twmb/avro"
	"pgregory.net/rapid"
)

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t rapid.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func record(name string, fields ...string) string {
	return `{"type":"struct","name":"` + name + `","fields":[` + strings.Join(fields, ",") + `]}`
}

func TestFieldsAreShapedAsByConfluentsConverter(t *testing.T) {
	for connect, want := range map[string]string{
		`"type":"int64"`:                 `"long"`,
		`"type":"int16"`:                 `{"type":"int","connect.type":"int16"}`,
		`"type":"float","optional":true`: `["null","float"],"default":null`,
		`"type":"int32","default":7`:     `{"type":"int","connect.default":7},"default":7`,

		`"type":"string","optional":true,"default":"a"`: `[{"type":"string","connect.default":"a"},"null"],"default":"a"`,
		`"type":"bytes","default":"AP8="`:               `{"type":"bytes","connect.default":"\u0000ÿ"},"default":"\u0000ÿ"`,
		`"type":"array","items":{"type":"float"}`:       `{"type":"array","items":"float"}`,

		`"type":"int64","name":"io.debezium.time.MicroTime","version":1,"doc":"d"`: `{"type":"long","connect.doc":"d","connect.version":1,"connect.name":"io.debezium.time.MicroTime"}`,
		`"type":"int32","name":"org.apache.kafka.connect.data.Date","version":1`:   `{"type":"int","connect.version":1,"connect.name":"org.apache.kafka.connect.data.Date","logicalType":"date"}`,

		`"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","version":1,"parameters":{"scale":"2","connect.decimal.precision":"10"}`: `{"type":"bytes","scale":2,"precision":10,` +
			`"connect.version":1,"connect.parameters":{"scale":"2","connect.decimal.precision":"10"},"connect.name":"org.apache.kafka.connect.data.Decimal","logicalType":"decimal"}`,
		`"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"0"}`: `{"type":"bytes","scale":0,"precision":64,` +
			`"connect.parameters":{"scale":"0"},"connect.name":"org.apache.kafka.connect.data.Decimal","logicalType":"decimal"}`,
	} {
		got, err := translate([]byte(record("a.Key", `{"field":"f",`+connect+`}`)))
		must(t, err)
		equal(t, got.schema, `{"type":"record","name":"Key","namespace":"a","fields":[{"name":"f","type":`+want+`}],"connect.name":"a.Key"}`)
		_, err = avro.Parse(got.schema)
		must(t, err)
	}
}

func TestARecordIsDefinedOnce(t *testing.T) {
	const row = `"type":"struct","optional":true,"name":"my-shop.1.Value","fields":[{"field":"id","type":"int32"}]`
	got, err := translate([]byte(record("my-shop.1.Envelope", `{"field":"before",`+row+`}`, `{"field":"after",`+row+`}`)))
	must(t, err)
	equal(t, got.schema, `{"type":"record","name":"Envelope","namespace":"my_shop._1","fields":[`+
		`{"name":"before","type":["null",{"type":"record","name":"Value","fields":[{"name":"id","type":"int"}],"connect.name":"my_shop._1.Value"}],"default":null},`+
		`{"name":"after","type":["null","Value"],"default":null}],"connect.name":"my_shop._1.Envelope"}`)
}

func TestFieldNames(t *testing.T) {
	equal(t, legalFieldNames([]string{"id", "unit price", "2nd", "café", "a-b", "a_b", "名前", "住所", "x😀"}),
		[]string{"id", "unit_price", "_2nd", "caf_", "a_u002db", "a_b", "_u540d_u524d", "_u4f4f_u6240", "x__"})
	equal(t, legalFieldNames([]string{"-", "+", "_u002d"}), []string{"_u002d_", "_u002b", "_u002d"})
}

func TestAnyNamesGiveAValidSchema(t *testing.T) {
	name := rapid.StringOf(rapid.SampledFrom([]rune(`a_u02d1.- "\é名😀`)))
	rapid.Check(t, func(t *rapid.T) {
		s := connectSchema{Type: "struct", Name: name.Draw(t, "table") + ".Value"}
		columns := rapid.SliceOfDistinct(name, rapid.ID).Draw(t, "columns")
		for _, column := range columns {
			s.Fields = append(s.Fields, connectSchema{Type: "int32", Field: column})
		}
		text, err := json.Marshal(s)
		must(t, err)
		got, err := translate(text)
		must(t, err)
		parsed, err := avro.Parse(got.schema)
		must(t, err)
		equal(t, len(parsed.Root().Fields), len(columns))
	})
}
