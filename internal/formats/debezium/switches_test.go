package debezium

import (
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
)

func TestSwitchedTypes(t *testing.T) {
	unsigned, decimal, blob := column{Type: change.BigInt, Unsigned: true}, column{Type: change.Decimal, Length: 6, Scale: 2}, column{Type: change.Blob}
	connect, shortYears := config.Messages{Times: config.TimesConnect}, config.Messages{TwoDigitYears: true}
	for _, test := range []struct {
		messages                  config.Messages
		column                    column
		stored, connectType, want string // an empty want stands for an error
	}{
		{config.Messages{UnsignedBigint: config.UnsignedWrap}, unsigned, "18446744073709551614", "int64", "-2"},
		{config.Messages{UnsignedBigint: config.UnsignedPrecise}, unsigned, "18446744073709551614", "bytes", `"AP/////////+"`},
		{config.Messages{Decimals: config.DecimalsDouble}, decimal, "-1.50", "double", "-1.5"},
		{config.Messages{Decimals: config.DecimalsString}, decimal, "-1.50", "string", `"-1.50"`},
		{config.Messages{Binary: config.BinaryBase64}, blob, "\xfb\xff", "string", `"+/8="`},
		{config.Messages{Binary: config.BinaryBase64URL}, blob, "\xfb\xff", "string", `"-_8="`},
		{config.Messages{Binary: config.BinaryHex}, blob, "\xfb\xff", "string", `"fbff"`},
		{config.Messages{}, column{Type: change.Date}, "0001-01-01", "int32", "-719162"},
		{shortYears, column{Type: change.Date}, "0001-01-01", "int32", "11323"},
		{shortYears, column{Type: change.Date}, "0100-01-01", "int32", "-683003"},
		{shortYears, column{Type: change.Date, Nullable: true}, "0000-00-00", "int32", "null"},
		{shortYears, column{Type: change.DateTime, Scale: 6}, "0099-12-31 23:59:59.500000", "int64", "946684799500000"},
		{connect, column{Type: change.DateTime, Scale: 6}, "1969-12-31 23:59:59.123456", "int64", "-877"},
		{connect, column{Type: change.Time, Scale: 6}, "00:00:01.000001", "int32", "1000"},
		{connect, column{Type: change.Time}, "-00:00:01", "int32", ""},
		{connect, column{Type: change.Time}, "24:00:01", "int32", ""},
	} {
		m, err := mapColumn(&test.column, &Options{Messages: test.messages})
		must(t, err)
		if got, err := m.write(nil, []byte(test.stored)); string(got) != test.want || (err != nil) != (test.want == "") || m.Type != test.connectType {
			t.Errorf("%q: got %s %s, %v; want %s %s", test.stored, m.Type, got, err, test.connectType, test.want)
		}
	}
}

func TestDefaults(t *testing.T) {
	type declared = change.Default
	for _, test := range []struct {
		column column
		value  declared
		want   string
	}{
		{column{Type: change.Int}, declared{Text: "-5"}, "-5"},
		{column{Type: change.Int}, declared{Text: "1e999999999"}, ""},
		{column{Type: change.Float}, declared{Text: "1e3"}, "1000.0"},
		{column{Type: change.Decimal, Length: 6, Scale: 2}, declared{Text: "-1.5"}, `"/2o="`},
		{column{Type: change.Bit, Length: 9}, declared{Text: "0101", Hex: true}, `"AQE="`},
		{column{Type: change.Char, Charset: "latin1"}, declared{Text: "é"}, `"é"`},
		{column{Type: change.VarBinary}, declared{Text: "ab"}, `"YWI="`},
		{column{Type: change.Set, Charset: "latin1", Members: []string{"x", "y"}}, declared{Text: "x,y"}, `"x,y"`},
		{column{Type: change.DateTime}, declared{Text: "2020-01-02"}, "1577923200000"},
		{column{Type: change.Date}, declared{Text: "2020-1-2"}, ""},
		{column{Type: change.Instant, Scale: 3}, declared{Text: "2020-01-02 03:04:05.5"}, `"2020-01-02T03:04:05.500Z"`},
		{column{Type: change.Instant}, declared{Now: true}, `"1970-01-01T00:00:00Z"`},
		{column{Type: change.Instant, Nullable: true}, declared{Now: true}, ""},
	} {
		test.column.Default = &test.value
		m, err := mapColumn(&test.column, &Options{})
		must(t, err)
		if got := defaultOf(&test.column, &m); got != test.want {
			t.Errorf("%s %+v: got %s, want %s", test.column.Type, test.value, got, test.want)
		}
	}
}

func TestNullStaysUnlessSwitched(t *testing.T) {
	table := &change.Table{Columns: []column{{Name: "i", Type: change.Int, Nullable: true, Default: &change.Default{Text: "5"}}}}
	for asDefault, want := range map[bool]string{false: ` {"i":null}`, true: ` {"i":5}`} {
		e := newEncoder(false, config.Messages{NullAsDefault: asDefault, Flatten: true})
		requireRecords(t, recordsOf(t, e, change.Row{Table: table, Txn: txn, Op: change.Insert, After: image("NULL")}), want)
	}
}

func TestCopiedRowsAreSpeltAsInASnapshot(t *testing.T) {
	table := &change.Table{Columns: []column{{Name: "j", Type: change.JSON}, {Name: "ts", Type: change.Instant, Scale: 3}}}
	values := image(`{"a": [1e20, "x, \" y"]}`, "2001-02-03 04:05:00.000")
	requireRecords(t, recordsOf(t, newEncoder(false, config.Messages{Flatten: true}),
		change.Row{Table: table, Txn: txn, Op: change.Read, After: values}, change.Row{Table: table, Txn: txn, Op: change.Insert, After: values}),
		` {"j":"{\"a\": [1e20, \"x, \\\" y\"]}","ts":"2001-02-03T04:05:00Z"}`, ` {"j":"{\"a\":[100000000000000000000,\"x, \\\" y\"]}","ts":"2001-02-03T04:05:00.000Z"}`)
}

// With schemas, the name is part of a key's bytes.
func TestSchemasAreNamedAfterTheTopic(t *testing.T) {
	table := &change.Table{Name: change.Name{Schema: "a-b", Table: "1st$ é"}, Key: []int{0}, Columns: []column{{Name: "d", Type: change.Double}}}
	records := recordsOf(t, newEncoder(true, config.Messages{}),
		change.Row{Table: table, Op: change.Insert, Txn: &change.Txn{}, After: image("\x01\x00\x00\x00\x00\x00\x00\x00")})
	const want = `{"schema":{"type":"struct","fields":[{"type":"double","optional":false,"field":"d"}],"optional":false,` +
		`"name":"feed.a-b.1st___.Key"},"payload":{"d":4.9E-324}}`
	if got := string(records[0].Key); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
