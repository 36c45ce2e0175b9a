package debezium

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"math"
	"math/big"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/jsontext"
)

type column = change.Column

func floats(numbers ...float32) string {
	var stored []byte
	for _, number := range numbers {
		stored = binary.LittleEndian.AppendUint32(stored, math.Float32bits(number))
	}
	return string(stored)
}

func double(number float64) string {
	return string(binary.LittleEndian.AppendUint64(nil, math.Float64bits(number)))
}

func convert(c column, stored string) (string, error) {
	m, err := mapColumn(&c, &Options{})
	if err != nil {
		return "", err
	}
	text, err := m.write([]byte("before"), []byte(stored))
	return strings.TrimPrefix(string(text), "before"), err
}

func TestTypes(t *testing.T) {
	named := func(connectType, name, parameters string) string {
		if parameters != "" {
			parameters = `,"parameters":{` + parameters + `}`
		}
		return `{"type":"` + connectType + `","optional":false,"name":"` + name + `","version":1` + parameters + `}`
	}
	plain := func(connectType string) string { return `{"type":"` + connectType + `","optional":false}` }
	point := "\x01\x01\x00\x00\x00" + double(1) + double(-2.5)
	const pointWKB = `"wkb":"AQEAAAAAAAAAAADwPwAAAAAAAATA"`
	type values map[string]string

	for _, test := range []struct {
		column column
		schema string
		values values
	}{
		{column{Type: change.TinyInt, Length: 1}, plain("int16"), values{"-128": "-128", "0": "0"}},
		{column{Type: change.TinyInt, Unsigned: true}, plain("int16"), values{"255": "255"}},
		{column{Type: change.SmallInt}, plain("int16"), values{"-32768": "-32768"}},
		{column{Type: change.SmallInt, Unsigned: true}, plain("int32"), values{"65535": "65535"}},
		{column{Type: change.MediumInt, Unsigned: true}, plain("int32"), values{"16777215": "16777215"}},
		{column{Type: change.Int}, plain("int32"), values{"-2147483648": "-2147483648"}},
		{column{Type: change.Int, Unsigned: true}, plain("int64"), values{"4294967295": "4294967295"}},
		{column{Type: change.BigInt, Unsigned: true}, plain("int64"), values{"18446744073709551615": "18446744073709551615"}},
		{column{Type: change.Year}, named("int32", "io.debezium.time.Year", ""), values{"0": "0", "2155": "2155"}},
		{column{Type: change.Bit, Length: 1}, plain("boolean"), values{"0": "false", "1": "true"}},
		{column{Type: change.Bit, Length: 9}, named("bytes", "io.debezium.data.Bits", `"length":"9"`), values{"258": `"AgE="`, "0": `"AAA="`}},
		{column{Type: change.Bit, Length: 64}, named("bytes", "io.debezium.data.Bits", `"length":"64"`), values{"18446744073709551615": `"//////////8="`}},
		{column{Type: change.Enum, Members: []string{"a", `é"`}}, named("string", "io.debezium.data.Enum", `"allowed":"a,é\""`),
			values{"0": `""`, "1": `"a"`, "2": `"é\""`}},
		{column{Type: change.Set, Members: []string{"a", "b", "c"}}, named("string", "io.debezium.data.EnumSet", `"allowed":"a,b,c"`),
			values{"0": `""`, "2": `"b"`, "5": `"a,c"`}},
		{column{Type: change.Decimal, Length: 10, Scale: 2},
			named("bytes", "org.apache.kafka.connect.data.Decimal", `"scale":"2","connect.decimal.precision":"10"`),
			values{"0.00": `"AA=="`, "1.27": `"fw=="`, "1.28": `"AIA="`, "-1.28": `"gA=="`, "-1.29": `"/38="`, "-0.01": `"/w=="`, "123.45": `"MDk="`}},
		{column{Type: change.Float}, plain("float"), values{floats(0.1): "0.1", floats(3): "3.0", floats(math.MaxFloat32): "3.4028235E38"}},
		{column{Type: change.Float, Length: 5, Scale: 2}, plain("double"), values{floats(0.1): "0.10000000149011612"}},
		{column{Type: change.Double}, plain("double"), values{
			double(math.Copysign(0, -1)): "-0.0", double(0.001): "0.001", double(0.0001): "1.0E-4", double(9999999): "9999999.0",
			double(1e7): "1.0E7", double(-1.5e100): "-1.5E100"}},
		{column{Type: change.Date}, named("int32", "io.debezium.time.Date", ""),
			values{"1969-12-31": "-1", "2000-02-29": "11016", "0001-01-01": "-719162", "9999-12-31": "2932896", "0000-00-00": "0"}},
		{column{Type: change.Date, Nullable: true}, named("int32", "io.debezium.time.Date", ""), values{"0000-00-00": "null", "1970-01-01": "0"}},
		{column{Type: change.DateTime}, named("int64", "io.debezium.time.Timestamp", ""), values{"2001-09-09 01:46:40": "1000000000000", "0000-00-00 00:00:00": "0"}},
		{column{Type: change.DateTime, Scale: 3}, named("int64", "io.debezium.time.Timestamp", ""), values{"1969-12-31 23:59:59.999": "-1"}},
		{column{Type: change.DateTime, Scale: 4, Nullable: true}, named("int64", "io.debezium.time.MicroTimestamp", ""),
			values{"9999-12-31 23:59:59.9999": "253402300799999900", "0000-00-00 00:00:00.0000": "null"}},
		{column{Type: change.Instant, Scale: 2}, named("string", "io.debezium.time.ZonedTimestamp", ""),
			values{"2038-01-19 03:14:07.50": `"2038-01-19T03:14:07.50Z"`, "0000-00-00 00:00:00.00": `"1970-01-01T00:00:00Z"`}},
		{column{Type: change.Instant, Nullable: true}, named("string", "io.debezium.time.ZonedTimestamp", ""), values{"0000-00-00 00:00:00": "null"}},
		{column{Type: change.Time}, named("int64", "io.debezium.time.MicroTime", ""),
			values{"-838:59:59": "-3020399000000", "00:00:01.5": "1500000", "-00:00:00.000001": "-1"}},
		{column{Type: change.VarChar, Charset: "utf8mb4"}, plain("string"), values{"": `""`, "\"\\\n\x00\x1f😀\uFFFD/": `"\"\\\n\u0000\u001F\uD83D\uDE00` + "\uFFFD" + `/"`}},
		{column{Type: change.Char, Charset: "latin1"}, plain("string"), values{"caf\xe9 \x80\"\x81": `"café €\"` + "\u0081" + `"`}},
		{column{Type: change.Text, Charset: "utf16"}, plain("string"), values{"\x00a\xd8\x34\xdd\x1e\x20\x20\x00\x00": `"a\uD834\uDD1E†\u0000"`}},
		{column{Type: change.Text, Charset: "utf32"}, plain("string"), values{"\x00\x01\xf6\x00": `"\uD83D\uDE00"`}},
		{column{Type: change.Text, Charset: "gbk"}, plain("string"), values{"a\x95\x5c'": `"a昞'"`}},
		{column{Type: change.Binary, Length: 3}, plain("bytes"), values{"a\x00\x00": `"YQAA"`}},
		{column{Type: change.VarBinary}, plain("bytes"), values{"": `""`}},
		{column{Type: change.Blob}, plain("bytes"), values{"\xff\xfe": `"//4="`}},
		{column{Type: change.JSON}, named("string", "io.debezium.data.Json", ""), values{`{"a": [1]}`: `"{\"a\":[1]}"`, "\x00\x0c\x02hi": `"\"hi\""`}},
		{column{Type: change.Geometry, Shape: "point"},
			`{"type":"struct","fields":[{"type":"double","optional":false,"field":"x"},{"type":"double","optional":false,"field":"y"},` +
				`{"type":"bytes","optional":true,"field":"wkb"},{"type":"int32","optional":true,"field":"srid"}],` +
				`"optional":false,"name":"io.debezium.data.geometry.Point","version":1,"doc":"Geometry (POINT)"}`,
			values{"\xe6\x10\x00\x00" + point: `{"x":1.0,"y":-2.5,` + pointWKB + `,"srid":4326}`}},
		{column{Type: change.Geometry, Shape: "geometry"},
			`{"type":"struct","fields":[{"type":"bytes","optional":false,"field":"wkb"},{"type":"int32","optional":true,"field":"srid"}],` +
				`"optional":true,"name":"io.debezium.data.geometry.Geometry","version":1,"doc":"Geometry"}`,
			values{"\x00\x00\x00\x00" + point: `{` + pointWKB + `,"srid":null}`}},
		{column{Type: change.Vector}, `{"type":"array","items":` + plain("float") + `,"optional":false,"name":"io.debezium.data.FloatVector","version":1}`,
			values{floats(1, -0.25): "[1.0,-0.25]"}},
	} {
		field, err := mapColumn(&test.column, &Options{})
		must(t, err)
		if got := field.String(); got != test.schema {
			t.Errorf("%s: got schema %s, want %s", test.column.Type, got, test.schema)
		}
		for stored, want := range test.values {
			if got, err := convert(test.column, stored); got != want || err != nil {
				t.Errorf("%s %q: got %s, %v; want %s", test.column.Type, stored, got, err, want)
			}
		}
	}
}

func TestValuesWithoutAFaithfulForm(t *testing.T) {
	for _, test := range []struct {
		column column
		stored string
		want   string
	}{
		{column{Type: change.Date, Nullable: true}, "2024-00-10", "no day of the calendar"},
		{column{Type: change.Date}, "2024-10-00", "no day of the calendar"},
		{column{Type: change.Date}, "2023-02-29", "no day of the calendar"},
		{column{Type: change.DateTime}, "0000-00-00 10:00:00", "no day of the calendar"},
		{column{Type: change.Text, Charset: "utf8mb4"}, "ok\xed\xa0\x80", "no Unicode character at byte 2"},
		{column{Type: change.Text, Charset: "ascii"}, "\x80", "no Unicode character"},
		{column{Type: change.Text, Charset: "gbk"}, "\xa1\x40", "no Unicode character"},
		{column{Type: change.Text, Charset: "ucs2"}, "\xd8\x00", "no Unicode character"},
		{column{Type: change.Text, Charset: "klingon"}, "", "cannot be converted"},
		{column{Type: change.Enum, Members: []string{"a"}}, "2", "member"},
		{column{Type: change.Set, Members: []string{"a"}}, "2", "SET"},
		{column{Type: change.Vector}, floats(float32(math.Inf(1))), "cannot hold"},
		{column{Type: "interval"}, "", "no form"},
	} {
		if got, err := convert(test.column, test.stored); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s %q: got %s, %v; want an error with %q", test.column.Type, test.stored, got, err, test.want)
		}
	}
}

func TestAnyBytesGiveJSONOrAnError(t *testing.T) {
	types := []change.Type{change.Int, change.Bit, change.Enum, change.Set, change.Decimal, change.Float, change.Double, change.Date,
		change.DateTime, change.Instant, change.Time, change.Text, change.Blob, change.Geometry, change.Vector, change.JSON}
	charsets := []string{"utf8mb4", "latin1", "utf16", "utf16le", "ucs2", "utf32", "gbk", "gb2312", "sjis", "cp932", "ujis", "eucjpms", "euckr"}
	stored := rapid.OneOf(
		rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }),
		rapid.StringMatching(`[-0-9.:]{0,12}`),
		rapid.StringMatching(`2024[-"]01[-"]02[ "]03[:"]04[:"]05([."][0-9"]{0,7})?`))
	rapid.Check(t, func(t *rapid.T) {
		value := stored.Draw(t, "value")
		for _, columnType := range types {
			for _, charset := range charsets {
				c := column{Type: columnType, Charset: charset, Length: 20, Shape: "point", Members: []string{"a", "b"}}
				if got, err := convert(c, value); err == nil && !json.Valid([]byte(got)) {
					t.Fatalf("%s in %s gave %s", columnType, charset, got)
				}
			}
		}
	})
}

func TestStringsReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.StringMatching(`(?s)([ -~]{0,20}.?){0,6}`).Draw(t, "text")
		text, err := jsontext.AppendUTF8(nil, []byte(want))
		var got string
		if err != nil || json.Unmarshal(text, &got) != nil || got != want {
			t.Fatalf("got %s, %v", text, err)
		}
	})
}

func TestDecimalsReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		stored := rapid.StringMatching(`-?[0-9]{1,35}(\.[0-9]{1,30})?|-?9{1,65}`).Draw(t, "decimal")
		text, err := convert(column{Type: change.Decimal}, stored)
		unscaled, decodeErr := base64.StdEncoding.DecodeString(strings.Trim(text, `"`))
		if err != nil || decodeErr != nil {
			t.Fatal(err, decodeErr)
		}
		got := new(big.Int).SetBytes(unscaled)
		magnitude := got.BitLen()
		if unscaled[0] >= 0x80 {
			got.Sub(got, new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))))
			magnitude = new(big.Int).Not(got).BitLen()
		}
		if want, _ := new(big.Int).SetString(strings.Replace(stored, ".", "", 1), 10); got.Cmp(want) != 0 || len(unscaled) != magnitude/8+1 {
			t.Fatalf("got %v in %d bytes", got, len(unscaled))
		}
	})
}

func TestIdentifiersAreStrings(t *testing.T) {
	for columnType, text := range map[change.Type]string{
		change.UUID: "123e4567-e89b-12d3-a456-426614174000", change.Inet4: "192.0.2.1", change.Inet6: "2001:db8::1",
	} {
		if got, err := convert(column{Type: columnType}, text); err != nil || got != `"`+text+`"` {
			t.Errorf("%s: got %s, %v", columnType, got, err)
		}
	}
}
