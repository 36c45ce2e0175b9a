package canal

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/formats/message"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

var (
	txn    = change.Txn{Micros: 1_700_000_000_123_456, Domain: "uuid", Sequence: 9}
	orders = &change.Table{Name: change.Name{Schema: "shop", Table: "orders"}, Key: []int{0}, Columns: []change.Column{
		{Name: "id", Type: change.Int, Unsigned: true}, {Name: `a"b`, Type: change.VarChar, Length: 9, Charset: "utf8mb4"}, {Name: "year", Type: change.Year},
	}}
)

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

func update(before, after change.Image) *change.Row {
	return &change.Row{Table: orders, Txn: &txn, Op: change.Update, Before: before, After: after}
}

func started(topic string) message.Encoder {
	e := NewFormat(topic).NewEncoder()
	e.Start(time.UnixMilli(1_700_000_001_000), nil)
	return e
}

func withPartitions(count int) *message.Buffer {
	return &message.Buffer{Partitions: func(context.Context, *change.Table) (int, error) { return count, nil }}
}

func TestAMessage(t *testing.T) {
	out := &message.Buffer{Lines: true}
	if err := started("").Row(t.Context(), out, update(image("7", "NULL", "0"), image("2147483648", "", "0"))); err != nil {
		t.Fatal(err)
	}
	const want = `{"data":[{"id":"2147483648","a\"b":"","year":"0000"}],"database":"shop","es":1700000000123,"gtid":"uuid:9","id":0,"isDdl":false,` +
		`"mysqlType":{"id":"int unsigned","a\"b":"varchar(9)","year":"year"},"old":[{"id":"7","a\"b":null}],"pkNames":["id"],"sql":"",` +
		`"sqlType":{"id":-5,"a\"b":12,"year":12},"table":"orders","ts":1700000001000,"type":"UPDATE"}` + "\n"
	if string(out.Text) != want {
		t.Errorf("got  %s\nwant %s", out.Text, want)
	}
}

func TestAGTIDIsSpeltAsByItsServer(t *testing.T) {
	for domain, want := range map[string]string{"": `"gtid":""`, "0-1": `"gtid":"0-1-9"`} {
		if got := string(appendOrigin(nil, `"shop"`, &change.Txn{Domain: domain, Sequence: 9})); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAChangeOfKeyIsSplitOnlyAcrossPartitions(t *testing.T) {
	// "shop".hashCode() is 3529462, and those of "1" and "3" are 49 and 51.
	for partitions, want := range map[int]string{1: "UPDATE 3529413 ", 2: "UPDATE 3529413 ", 3: "DELETE 3529415 INSERT 3529413 "} {
		out, got := withPartitions(partitions), ""
		if err := started("").Row(t.Context(), out, update(image("1", "a", "0"), image("3", "a", "0"))); err != nil {
			t.Fatal(err)
		}
		for _, record := range out.Records {
			_, kind, _ := strings.Cut(strings.TrimSuffix(string(record.Value), `"}`), `"type":"`)
			got += fmt.Sprint(kind, " ", record.Hash, " ")
		}
		if got != want {
			t.Errorf("over %d partitions: got %q, want %q", partitions, got, want)
		}
	}
}

func TestAValueThatIsNoTextNamesItsRow(t *testing.T) {
	err := started("").Row(t.Context(), withPartitions(1), update(image("1", "a", "0"), image("1", "\xff", "0")))
	if want := `table shop.orders, column a"b, key (id="1"): `; !strings.HasPrefix(fmt.Sprint(err), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestAStatementIsSaidOnceInATopic(t *testing.T) {
	const latin1 = 8
	a, b := change.Name{Schema: "shop", Table: "a"}, change.Name{Schema: "shop", Table: "b"}
	swap := sink.SchemaChange{Renames: []sink.Rename{{From: a, To: b}, {From: b, To: a}}, DDL: &change.DDL{
		Kind: change.RenameTables, Statement: []byte("RENAME TABLE a TO \xe9, b TO a, \xe9 TO b"), Session: change.Session{ClientCollation: latin1},
	}}
	for topic, want := range map[string]int{"{table}": 2, "all": 1} {
		out := withPartitions(1)
		if err := started(topic).SchemaChange(t.Context(), out, swap); err != nil {
			t.Fatal(err)
		}
		if got := strings.Count(string(out.Text), `"sql":"RENAME TABLE a TO é, b TO a, é TO b"`); got != want || len(out.Records) != want {
			t.Errorf("with topic %s: got %s, want %d messages", topic, out.Text, want)
		}
	}
}

func TestARowAllocatesNothing(t *testing.T) {
	e, out, text := started(""), withPartitions(3), make([]byte, 4096)
	row := update(image("1", "é", "2020"), image("3", "NULL", "2020"))
	allocations := testing.AllocsPerRun(100, func() {
		out.Reset(text)
		if err := e.Row(t.Context(), out, row); err != nil {
			t.Fatal(err)
		}
	})
	if allocations != 0 {
		t.Errorf("a row makes %v allocations", allocations)
	}
}
