package avro

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/formats/avro/avrotest"
	"github.com/tailrace-cdc/tailrace/internal/formats/message"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// rig is a format, as configured by the lines of a sink, and one of its encoders.
type rig struct {
	t        testing.TB
	settings config.Sink
	encoder  message.Encoder
	out      message.Buffer
}

func newRig(t testing.TB, sinkKeys string) *rig {
	t.Helper()
	cfg, err := config.Parse("test", []byte(`{sources: {s: {uri: "mysql://u@db"}}, changefeeds: {shop: {source: s, tables: "db.*",
		sink: {uri: "kafka://broker", format: avro, `+sinkKeys+`}}}}`))
	must(t, err)
	changefeed := cfg.Changefeeds["shop"]
	r := &rig{t: t, settings: changefeed.Sink, encoder: NewFormat(changefeed).NewEncoder()}
	r.encoder.Start(time.Unix(1, 0), &message.Write{})
	return r
}

func serve(t testing.TB, handler http.Handler) (sinkKeys string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return fmt.Sprintf("registry: %q", server.URL)
}

func tableOf(name string, key change.Column, others ...change.Column) *change.Table {
	key.Name = "id"
	return &change.Table{Name: change.Name{Schema: "db", Table: name}, Columns: append([]change.Column{key}, others...), Key: []int{0}}
}

var integer = change.Column{Type: change.Int}

func rowOf(table *change.Table, values ...string) *change.Row {
	row := &change.Row{Table: table, Op: change.Insert, Txn: &change.Txn{File: "binlog.1"}}
	for _, value := range values {
		row.After = row.After.AppendValue([]byte(value))
	}
	return row
}

func (r *rig) tryInsert(table *change.Table, values ...string) error {
	r.out.Reset(nil)
	return r.encoder.Row(r.t.Context(), &r.out, rowOf(table, values...))
}

func (r *rig) insert(table *change.Table, values ...string) message.Record {
	r.t.Helper()
	must(r.t, r.tryInsert(table, values...))
	return r.out.Records[0]
}

func idOf(encoded []byte) int { return int(binary.BigEndian.Uint32(encoded[1:])) }

func requireError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(err), part) {
			t.Errorf("%q is missing from %v", part, err)
		}
	}
}

func TestSubjects(t *testing.T) {
	for strategy, subjects := range map[string][2]string{
		"topic":        {"shop.db.a_b-key", "shop.db.a_b-value"},
		"record":       {"shop.db.a_b.Key", "shop.db.a_b.Envelope"},
		"topic-record": {"shop.db.a_b-shop.db.a_b.Key", "shop.db.a_b-shop.db.a_b.Envelope"},
	} {
		registry := avrotest.NewRegistry()
		uri := strings.TrimPrefix(serve(t, registry), "registry:")
		record := newRig(t, "registry: {uri:"+uri+", subjects: "+strategy+"}").insert(tableOf("a/b", integer), "-3")
		for i, encoded := range [][]byte{record.Key, record.Value} {
			registered, _ := registry.GetSchema(subjects[i], 1)
			equal(t, encoded[:5], []byte{0, 0, 0, 0, byte(registered.ID)})
		}
		equal(t, record.Key[5:], []byte{5})
	}
}

func TestAKeyKeepsItsIDWhileItsBytesKeepTheirMeaning(t *testing.T) {
	registry := avrotest.NewRegistry()
	registry.SeedSchema("shop.db.t-key", 1, 41, sr.Schema{
		Schema: `{"type":"record","name":"Key","namespace":"shop.db.t","fields":[{"name":"id","type":{"type":"int","connect.default":0},"default":0}]}`,
	})
	must(t, registry.SetCompat("shop.db.t-key", sr.CompatNone))
	must(t, registry.SetCompat("shop.db.t-value", sr.CompatNone))
	r := newRig(t, serve(t, registry))
	keyID := func(column change.Column, value string) int { return idOf(r.insert(tableOf("t", column), value).Key) }
	equal(t, keyID(integer, "1"), 41)

	enum := keyID(change.Column{Type: change.Enum, Members: []string{"a"}}, "1")
	equal(t, keyID(change.Column{Type: change.Enum, Members: []string{"a", "b"}}, "1"), enum)

	ids := map[int]bool{41: true, enum: true}
	for _, id := range []int{
		keyID(change.Column{Type: change.Date}, "2020-01-01"),
		keyID(change.Column{Type: change.Decimal, Length: 5, Scale: 1}, "1.0"),
		keyID(change.Column{Type: change.Decimal, Length: 5, Scale: 2}, "1.00"),
	} {
		ids[id] = true
	}
	equal(t, len(ids), 5)
}

func TestAKeyThatIsAnArrayGetsTheSchemaOfItsElements(t *testing.T) {
	registry := avrotest.NewRegistry()
	must(t, registry.SetCompat("shop.db.t-key", sr.CompatNone))
	must(t, registry.SetCompat("shop.db.t-value", sr.CompatNone))
	r := newRig(t, serve(t, registry))
	keyID := func(scale int32) int {
		const header, precision = 4, 5
		origin := &change.ColumnOrigin{Type: "numeric", Modifier: header + precision<<16 + scale, Array: true, NotNull: true}
		return idOf(r.insert(tableOf("t", change.Column{Type: change.JSON, Origin: origin}), "[1]").Key)
	}
	tenths := keyID(1)
	if keyID(2) == tenths {
		t.Error("hundredths are written under the schema of tenths")
	}
	equal(t, keyID(1), tenths)
}

func TestAnIncompatibleSchemaStopsOnlyItsTable(t *testing.T) {
	registry := avrotest.NewRegistry()
	r := newRig(t, serve(t, registry))
	first := idOf(r.insert(tableOf("t", integer), "1").Value)
	second := idOf(r.insert(tableOf("t", integer, change.Column{Name: "n", Type: change.Int, Nullable: true}), "1", "2").Value)
	equal(t, first != second, true)

	retyped := tableOf("t", integer, change.Column{Name: "n", Type: change.VarChar})
	requireError(t, r.tryInsert(retyped, "1", "x"), "table db.t: subject shop.db.t-value", "status 409", "incompatible", "compatibility to NONE")
	r.insert(tableOf("other", integer), "1")

	must(t, registry.SetCompat("shop.db.t-value", sr.CompatNone))
	value := r.insert(retyped, "1", "x").Value
	latest, _ := registry.GetSchema("shop.db.t-value", 3)
	var envelope map[string]any
	_, err := avro.MustParse(latest.Schema.Schema).Decode(value[5:], &envelope)
	must(t, err)
	equal(t, []any{idOf(value), envelope["after"]}, []any{latest.ID, map[string]any{"id": int32(1), "n": "x"}})
}

func TestAnOutageStopsOnlyNewSchemas(t *testing.T) {
	registry := avrotest.NewRegistry()
	r := newRig(t, serve(t, registry))
	known, added := tableOf("known", integer), tableOf("added", integer)
	r.insert(known, "1")
	registry.Down.Store(true)
	r.encoder.(*encoder).format.codecs.Delete(slot{table: known.Name}) // as if evicted
	r.insert(known, "2")
	requireError(t, r.tryInsert(added, "1"), "status 503: <html> Service Unavailable </html>; check that the registry is healthy")
	registry.Down.Store(false)
	r.insert(added, "1")
}

func TestRegisteredSchemasNeedNoRightToWrite(t *testing.T) {
	registry := avrotest.NewRegistry()
	keys := serve(t, registry)
	want := newRig(t, keys).insert(tableOf("t", integer), "1")
	registry.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		writes := r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/versions")
		if writes {
			http.Error(w, `{"error_code":40301,"message":"User is denied operation Write"}`, http.StatusForbidden)
		}
		return writes
	})
	r := newRig(t, keys)
	equal(t, r.insert(tableOf("t", integer), "1").Value, want.Value)
	requireError(t, r.tryInsert(tableOf("new", integer), "1"), "User is denied operation Write", "read and write the subject")
}

func TestLoginAndTLS(t *testing.T) {
	const password = "hunter2 @:/%"
	t.Setenv("PASSWORD", password)
	files, err := testenv.NewCertificates(t.TempDir())
	must(t, err)
	own := config.TLS{CA: files.CA, Cert: files.ServerCert, Key: files.ServerKey}
	registry := avrotest.NewRegistry(srfake.WithAuth("Basic " + base64.StdEncoding.EncodeToString([]byte("me:"+password))))
	server := httptest.NewUnstartedServer(http.StripPrefix("/apis/ccompat/v7", registry))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert}
	server.TLS.Certificates, err = own.Certificates()
	must(t, err)
	server.TLS.ClientCAs, err = own.Authorities()
	must(t, err)
	server.StartTLS()
	t.Cleanup(server.Close)

	// Nothing listens at the first address any more.
	stopped := httptest.NewServer(nil)
	stopped.Close()
	right := fmt.Sprintf(`registry: {uri: "https://me:${PASSWORD}@%s,%s/apis/ccompat/v7/", tls: {ca: %q, cert: %q, key: %q}}`,
		stopped.Listener.Addr(), server.Listener.Addr(), files.CA, files.ClientCert, files.ClientKey)
	r := newRig(t, right)
	must(t, CheckRegistry(t.Context(), r.settings.Registry))
	r.insert(tableOf("t", integer), "1")

	for _, c := range []struct{ old, replacement, want string }{
		{"me:", "you:", "check the user and the password"},
		{"/apis/ccompat/v7/", "", "port and path"},
		{fmt.Sprintf("ca: %q,", files.CA), "", "set ca"},
		{"," + server.Listener.Addr().String(), "", "check that it is running"},
	} {
		r := newRig(t, strings.Replace(right, c.old, c.replacement, 1))
		for _, err := range []error{CheckRegistry(t.Context(), r.settings.Registry), r.tryInsert(tableOf("t", integer), "1")} {
			requireError(t, err, c.want)
			equal(t, strings.Contains(fmt.Sprintf("%+v %+v", err, r.settings), "hunter2"), false)
		}
	}
}

func TestAFlattenedDeleteIsNull(t *testing.T) {
	r := newRig(t, serve(t, avrotest.NewRegistry())+", messages: {flatten: true}")
	row := rowOf(tableOf("t", integer), "1")
	row.Op, row.Before, row.After = change.Delete, row.After, nil
	r.encodeAgain(nil, row)
	equal(t, [][]byte{r.out.Records[0].Key[5:], r.out.Records[0].Value}, [][]byte{{2}, nil})
}

func TestAnAnswerWithoutAnIDIsRefused(t *testing.T) {
	r := newRig(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "null") })))
	requireError(t, r.tryInsert(tableOf("t", integer), "1"), "no schema ID")
}

func typicalRow() *change.Row {
	table := tableOf("t", integer, change.Column{Name: "name", Type: change.VarChar}, change.Column{Name: "price", Type: change.Decimal, Length: 9, Scale: 2},
		change.Column{Name: "at", Type: change.DateTime}, change.Column{Name: "weight", Type: change.Double}, change.Column{Name: "note", Type: change.Text})
	return rowOf(table, "123456", strings.Repeat("name ", 20), "-19.99", "2024-05-06 07:08:09", "\x9a\x99\x99\x99\x99\x99\xb9\x3f", "a \"quoted\" é\n")
}

func (r *rig) encodeAgain(text []byte, row *change.Row) {
	r.out.Reset(text)
	must(r.t, r.encoder.Row(r.t.Context(), &r.out, row))
}

func TestARowAllocatesNothing(t *testing.T) {
	r, row, text := newRig(t, serve(t, avrotest.NewRegistry())), typicalRow(), make([]byte, 4096)
	equal(t, testing.AllocsPerRun(100, func() { r.encodeAgain(text, row) }), 0)
}

func BenchmarkRow(b *testing.B) {
	r, row, text := newRig(b, serve(b, avrotest.NewRegistry())), typicalRow(), make([]byte, 8192)
	for name, e := range map[string]message.Encoder{"avro": r.encoder, "json": r.encoder.(*encoder).json} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				r.out.Reset(text)
				if err := e.Row(b.Context(), &r.out, row); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(len(r.out.Text)), "bytes/row")
		})
	}
}
