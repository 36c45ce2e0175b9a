package debezium

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/formats/message"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// The expected texts in this package's tests are in the forms that Debezium 3.6.1 sent for like tables.

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func image(values ...string) (im change.Image) {
	for _, value := range values {
		if value == "NULL" {
			im = im.AppendNull()
		} else {
			im = im.AppendValue([]byte(value))
		}
	}
	return im
}

func newEncoder(schemas bool, messages config.Messages) *encoder {
	messages.Name = "feed"
	e := &encoder{format: NewFormat(Options{
		Messages: messages, Schemas: schemas, KeySchemas: schemas, Copies: true, Carries: func(name change.Name) bool { return name.Schema == "shop" },
	})}
	e.Start(time.Unix(2, 3_004_005), &message.Write{Group: sink.Group{Whole: true}})
	return e
}

func recordsOf(t *testing.T, e *encoder, rows ...change.Row) []message.Record {
	t.Helper()
	var out message.Buffer
	for i := range rows {
		must(t, e.Row(t.Context(), &out, &rows[i]))
	}
	return out.Records
}

func requireRecords(t *testing.T, records []message.Record, want ...string) {
	t.Helper()
	var got []string
	for _, r := range records {
		line := r.SideTopic + string(r.Key)
		for _, header := range r.Headers {
			line += " " + header.Name + "=" + string(header.Value)
		}
		got = append(got, line+" "+string(r.Value))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

var (
	orders = &change.Table{Name: change.Name{Schema: "shop", Table: `or"ders`}, Key: []int{1, 0}, Columns: []column{
		{Name: "id", Type: change.Int}, {Name: "region", Type: change.Char}, {Name: "day", Type: change.Date, Nullable: true},
	}}
	notes = &change.Table{Name: change.Name{Schema: "shop", Table: "notes"}, Key: []int{0}, Columns: []column{{Name: "id", Type: change.Int}}}
	txn   = &change.Txn{Micros: 1_000_002, Domain: "uuid", Sequence: 7, File: "binlog.000001", Offset: 100, ServerID: 9, Thread: 11}
)

func TestEnvelope(t *testing.T) {
	const (
		opening = `,"source":{"version":"3.6.1.Final","connector":"mysql","name":"feed","ts_ms":1000,`
		table   = `"db":"shop","sequence":null,"ts_us":1000002,"ts_ns":1000002000,"table":"or\"ders",`
		logged  = opening + `"snapshot":"false",` + table + `"server_id":9,"gtid":"uuid:7","file":"binlog.000001","pos":100,"row":0,"thread":11,`
		copied  = opening + `"snapshot":"incremental",` + table + `"server_id":0,"gtid":null,"file":"","pos":0,"row":0,"thread":null,`
		a, b, c = `{"id":1,"region":"eu","day":null}`, `{"id":1,"region":"eu","day":1}`, `{"id":1,"region":"EU","day":1}`

		key, newKey = `{"region":"eu","id":1}`, `{"region":"EU","id":1}`
	)
	value := func(before, after, source, op string) string {
		return ` {"before":` + before + `,"after":` + after + source + `"query":null},"transaction":null,"op":"` + op +
			`","ts_ms":2003,"ts_us":2003004,"ts_ns":2003004005}`
	}
	imageA, imageB, imageC := image("1", "eu", "NULL"), image("1", "eu", "1970-01-02"), image("1", "EU", "1970-01-02")
	e := newEncoder(false, config.Messages{})
	requireRecords(t, recordsOf(t, e,
		change.Row{Table: orders, Op: change.Read, Txn: &change.Txn{Micros: txn.Micros}, After: imageA},
		change.Row{Table: orders, Op: change.Insert, Txn: txn, Offset: 100, After: imageA},
		change.Row{Table: orders, Op: change.Update, Txn: txn, Offset: 100, Before: imageA, After: imageB},
		change.Row{Table: orders, Op: change.Update, Txn: txn, Offset: 100, Before: imageB, After: imageC},
		change.Row{Table: orders, Op: change.Delete, Txn: txn, Offset: 200, Index: 3, Before: imageC}),
		key+value("null", a, copied, "r"),
		key+value("null", a, logged, "c"),
		key+value(a, b, logged, "u"),
		key+" __debezium.newkey="+newKey+value(b, "null", logged, "d"),
		key+" __debezium.newkey="+newKey+" ",
		newKey+" __debezium.oldkey="+key+value("null", c, logged, "c"),
		newKey+value(c, "null", strings.Replace(logged, `100,"row":0`, `200,"row":3`, 1), "d"),
		newKey+" ")

	var out message.Buffer
	truncate := sink.SchemaChange{Replay: true, DDL: &change.DDL{Kind: change.TruncateTable, Txn: *txn, Effects: []change.Effect{{Name: orders.Name, Table: orders}}}}
	must(t, e.SchemaChange(t.Context(), &out, truncate))
	must(t, newEncoder(false, config.Messages{NoTruncates: true}).SchemaChange(t.Context(), &out, truncate))
	requireRecords(t, out.Records, value("null", "null", strings.NewReplacer("1000002", "1000000", ":11,", ":null,").Replace(logged), "t"))
}

func TestKeysAndTheirHeaders(t *testing.T) {
	table := &change.Table{Name: change.Name{Schema: "shop", Table: "odd-key"}, Key: []int{0, 1, 2}, Columns: []column{
		{Name: "v", Type: change.VarChar, Charset: "utf8mb4", Default: &change.Default{Text: "<"}},
		{Name: "de", Type: change.Decimal, Length: 6, Scale: 2}, {Name: "ts", Type: change.Instant, Scale: 2},
	}}
	before, after := image("é😀\n\"", "-1.50", "2020-01-02 03:04:05.10"), image("", "0.00", "2020-01-02 03:04:05.10")
	records := recordsOf(t, newEncoder(true, config.Messages{AvroNames: true, ContextHeaders: true}),
		change.Row{Table: table, Txn: txn, Op: change.Read, After: before},
		change.Row{Table: table, Txn: txn, Op: change.Update, Before: before, After: after})
	const key = `{"schema":{"type":"struct","fields":[{"type":"string","optional":false,"default":"<","field":"v"},` +
		`{"type":"bytes","optional":false,"name":"org.apache.kafka.connect.data.Decimal","version":1,` +
		`"parameters":{"scale":"2","connect.decimal.precision":"6"},"field":"de"},` +
		`{"type":"string","optional":false,"name":"io.debezium.time.ZonedTimestamp","version":1,"field":"ts"}],` +
		`"optional":false,"name":"feed.shop.odd_key.Key"},"payload":{"v":"é\uD83D\uDE00\n\"","de":"/2o=","ts":"2020-01-02T03:04:05.10Z"}}`
	if string(records[0].Key) != key || string(records[1].Key) != key {
		t.Errorf("got %s when copied and %s when streamed", records[0].Key, records[1].Key)
	}
	created := records[3]
	created.Key, created.Value, created.Headers = nil, nil, created.Headers[:4]
	requireRecords(t, []message.Record{created}, ` __debezium.oldkey={"v":"é😀`+"\n"+`\"","de":-1.50,"ts":"2020-01-02T03:04:05.10Z"}`+
		` __debezium.context.connectorLogicalName=feed __debezium.context.taskId=0 __debezium.context.connectorName=mysql `)
}

func TestChosenKeysTellNullFromEmpty(t *testing.T) {
	rule := config.KeyColumns{Table: regexp.MustCompile("shop"), Columns: []*regexp.Regexp{regexp.MustCompile("region")}}
	e := newEncoder(false, config.Messages{KeyColumns: []config.KeyColumns{rule}, Flatten: true})
	requireRecords(t, recordsOf(t, e, change.Row{Table: orders, Txn: txn, Op: change.Update, Before: image("1", "NULL", "NULL"), After: image("1", "", "NULL")}),
		`{"region":null} __debezium.newkey={"region":""} `, `{"region":""} __debezium.oldkey={"region":null} {"id":1,"region":"","day":null}`)
	if err := e.format.Check(t.Context(), notes); err == nil || !strings.Contains(err.Error(), "key-columns") {
		t.Errorf("got %v for a table without the column", err)
	}
}

func TestFlattenedDeletes(t *testing.T) {
	const rewritten, tombstone = `{"id":1} {"id":1,"__deleted":"true","__op":"d","__at":1000}`, `{"id":1} `
	for mode, want := range map[string][]string{
		config.DeletesTombstone: {tombstone}, config.DeletesToTombstone: {tombstone}, config.DeletesDrop: nil,
		config.DeletesRewrite: {rewritten}, config.DeletesRewriteWithTombstone: {rewritten, tombstone},
	} {
		e := newEncoder(false, config.Messages{Flatten: true, FlattenDeletes: mode, FlattenFields: []config.FlattenField{
			{Path: "op", Name: "__op"}, {Path: "source.ts_ms", Name: "__at"},
		}})
		requireRecords(t, recordsOf(t, e, change.Row{Table: notes, Txn: txn, Op: change.Delete, Before: image("1")}), want...)
	}
}

func TestErrorsNameTheRow(t *testing.T) {
	for want, after := range map[string]change.Image{
		`table shop.or"ders, column day, key (region="eu", id="1"): 2024-02-30 is no day of the calendar, so Debezium's format cannot hold it; correct`: image("1", "eu", "2024-02-30"),

		"2 values for 3 columns": image("1", "eu"),
		"more values":            image("1", "eu", "NULL", "x"),
	} {
		err := newEncoder(false, config.Messages{}).Row(t.Context(), new(message.Buffer), &change.Row{Table: orders, Txn: txn, Op: change.Insert, After: after})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestPlansAreBoundedAndFollowDefinitions(t *testing.T) {
	e := newEncoder(true, config.Messages{})
	format := e.format
	var names []change.Name
	for i := range 3000 {
		table := *orders
		table.Name.Table = strconv.Itoa(i)
		names = append(names, table.Name)
		must(t, format.Check(t.Context(), &table))
	}
	cached := func() (plans, size int) {
		for _, name := range names {
			if p := format.plans.Get(name); p != nil {
				plans, size = plans+1, size+p.size()
			}
		}
		return plans, size
	}
	if plans, size := cached(); size > maxCachedBytes || plans == 0 || plans == len(names) {
		t.Errorf("%d plans take %d bytes", plans, size)
	}
	format.Forget(names...)
	if plans, size := cached(); plans != 0 {
		t.Errorf("%d plans and %d bytes are left", plans, size)
	}

	altered := *orders
	altered.Key = []int{0}
	must(t, format.Check(t.Context(), orders))
	key := recordsOf(t, e, change.Row{Table: &altered, Txn: txn, Op: change.Insert, After: image("1", "eu", "NULL")})[0].Key
	if !strings.HasSuffix(string(key), `{"id":1}}`) || format.plans.Get(orders.Name).table != &altered {
		t.Errorf("got %s, or the old plan was kept", key)
	}
}

func TestRowsAllocateNothing(t *testing.T) {
	table := &change.Table{Key: []int{0}, Columns: []column{
		{Type: change.Int}, {Type: change.Decimal}, {Type: change.Double}, {Type: change.DateTime}, {Type: change.Bit, Length: 9},
		{Type: change.Text, Charset: "latin1"}, {Type: change.JSON}, {Type: change.Enum, Members: []string{"a"}}, {Type: change.Blob},
	}}
	rest := []string{"-1.50", double(1e9), "2024-01-02 03:04:05", "3", "caf\xe9", `{"a": 1e20}`, "1", "blob"}
	row := &change.Row{Table: table, Op: change.Update, Before: append(image("1"), image(rest...)...), After: append(image("2"), image(rest...)...)}
	for _, messages := range []config.Messages{
		{ContextHeaders: true, Transactions: true},
		{Decimals: config.DecimalsDouble, Binary: config.BinaryHex, Flatten: true, FlattenFields: []config.FlattenField{{Path: "source.gtid", Name: "g"}}},
	} {
		e, text, txns := newEncoder(true, messages), make([]byte, 0, 1<<16), [2]change.Txn{*txn, *txn}
		txns[1].Sequence++
		var out message.Buffer
		if allocations := testing.AllocsPerRun(100, func() {
			for i := range txns {
				row.Txn = &txns[i]
				out.Reset(text)
				must(t, e.Row(context.Background(), &out, row))
			}
		}); allocations != 0 {
			t.Errorf("got %v allocations", allocations)
		}
	}
}

// BenchmarkSysbench encodes the rows of oltp_write_only: two updates, a delete and an insert a transaction.
func BenchmarkSysbench(b *testing.B) {
	table := &change.Table{Name: change.Name{Schema: "sb", Table: "sbtest1"}, Key: []int{0}, Columns: []column{
		{Name: "id", Type: change.Int}, {Name: "k", Type: change.Int}, {Name: "c", Type: change.Char}, {Name: "pad", Type: change.Char},
	}}
	values := image("123456", "654321", strings.Repeat("01234567890-", 10)[:119], strings.Repeat("01234567890-", 5)[:59])
	var rows []change.Row
	for range 2 {
		txn := &change.Txn{Micros: 1_700_000_000_123_456, Domain: "3e11fa47-71ca-11e1-9e33-c80aa9429562", Sequence: 123456, File: "binlog.000002", ServerID: 1, Thread: 12}
		for _, op := range []change.Op{change.Update, change.Update, change.Delete, change.Insert} {
			rows = append(rows, change.Row{Table: table, Txn: txn, Op: op, Before: values, After: values, Offset: 123456789})
		}
	}
	for _, schemas := range []bool{false, true} {
		b.Run(fmt.Sprint("schemas=", schemas), func(b *testing.B) {
			e, text := newEncoder(schemas, config.Messages{ContextHeaders: true}), make([]byte, 0, 1<<16)
			var out message.Buffer
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				out.Reset(text)
				if err := e.Row(b.Context(), &out, &rows[i%len(rows)]); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
