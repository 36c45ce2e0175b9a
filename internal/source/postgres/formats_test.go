package postgres

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/pgtypes"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

// sample returns a file that a release has written. Those never change: a new format gets a new folder.
func sample(t *testing.T, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", name))
	must(t, err)
	return bytes.TrimSpace(content)
}

func TestPositionsOfFormat1AreRead(t *testing.T) {
	const system = "7301234567890123456"
	lines := strings.Split(string(sample(t, "v1/positions.txt")), "\n")
	for i, want := range []point{{system, 0x16B374D848, 0}, {system, 0x1A2B3C4, bulletinPart(alterParts, 2)}} {
		if got, err := new(driver).Parse(change.SourcePosition(lines[i])); err != nil || got != want || string(want.Position()) != lines[i] {
			t.Errorf("%s reads as %+v, %v; and %+v is written as %s", lines[i], got, err, want, want.Position())
		}
	}
}

func TestPartsKeepTheirStoredNumbers(t *testing.T) {
	if got := [...]uint64{dropParts, renamePart, alterParts, createParts, firstRows}; got != [...]uint64{1, 2, 3, 4, 0xFFFFFFFF} {
		t.Errorf("positions inside a transaction would change their meaning: %d", got)
	}
}

func TestStorageOfFormat1IsRead(t *testing.T) {
	want := storage{
		Membership: 16410, Highest: 3, Versions: map[int16]uint32{1: 740, 3: 752}, Files: []file{{OID: 16400}, {OID: 16405, Node: 16420, Link: 741}},
		Spellings: map[int16][]string{3: {"16390:red"}}, Terms: "745", Truncated: 760,
	}
	table := &change.Table{Origin: &change.TableOrigin{Storage: string(sample(t, "v1/storage.json"))}}
	if got, err := storageOf(table); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
	if written := want.attachTo(table).Origin.Storage; written != table.Origin.Storage {
		t.Errorf("it is now written as %s", written)
	}
}

func TestBulletinOfFormat1IsRead(t *testing.T) {
	name, missing := change.Name{Schema: "shop", Table: "orders"}, "{red}"
	want := &bulletin{Version: 1, Complete: true, Gone: []uint32{16300}, Tables: []notice{{
		OID: 16400, Name: name, Membership: 16410, New: true, Was: change.Name{Schema: "shop", Table: "drafts"}, Repeated: true,
		Relation: &pgtypes.Relation{
			Database: "app", OID: 16400, Name: name, Identity: pgtypes.IdentityFull, Partitioned: true,
			Attributes: []pgtypes.Attribute{{Name: "hues", Generated: true, Virtual: true, Missing: &missing, Origin: change.ColumnOrigin{
				Type: "enum", Modifier: -1, Array: true, Domain: true, Delimiter: ';', MoneyScale: 2, Labels: []string{"red"}, NotNull: true,
				Default: "'{red}'", Serial: true, OID: 16389, DeclaredModifier: -1, Number: 3,
			}}},
			Key: []string{"hues"}, Indexes: []pgtypes.Index{{Name: "by_hues", Columns: []string{"hues"}, Unique: true}},
		},
		Facts: &facts{
			Highest: 3, Terms: "745", Unlisted: true,
			Columns: []columnFacts{{
				Name: "hues", Number: 3, Type: 16389, Modifier: -1, NotNull: true, Default: "'{red}'", Generated: "v", Missing: &missing,
				Version: 752, Spellings: []string{"16390:red"},
			}},
			Files: []fileFacts{{file: file{OID: 16405, Node: 16420, Link: 741}, Writer: 742, Born: true, Empty: true}},
		},
	}, {OID: 16500, Name: change.Name{Schema: "shop", Table: "log"}, Unfit: "it is unlogged"}}}
	content := sample(t, "v1/bulletin.json")
	if got, err := (&driver{log: zap.NewNop()}).decodeBulletin(content, 1); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
	if written, err := json.Marshal(want); err != nil || !bytes.Equal(written, content) {
		t.Errorf("it is now written as %s, %v", written, err)
	}
}

func TestDamagedStorageStopsItsTable(t *testing.T) {
	for _, damaged := range []string{`{"membership":`, `{}`} {
		f := newFixture(t, newest)
		f.run("CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE t0 PARTITION OF t DEFAULT; INSERT INTO t VALUES (1)")
		f.track("t")
		table := f.catalog[f.name("t")]
		table.Origin.Storage = damaged
		err := f.driver.Pull(t.Context(), table, source.KeyRange{Limit: 1}, func(change.Image) bool { return true })
		wantError(t, err, "is damaged", "tailrace resync")
		f.run("ALTER TABLE t ADD n int")
		f.want("fault t: the stored definition of "+table.Name.String()+" is damaged...", "alter table...")
	}
}
