package engine

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
)

func TestPausesSurviveAPowerCutUnlessRemoved(t *testing.T) {
	disk := vfs.NewCrashableMem()
	book, err := openPauseBook(disk, "/")
	must(t, err)
	kept, removed := change.Name{Schema: "db", Table: "kept"}, change.Name{Schema: "db", Table: "removed"}
	must(t, book.set("gone", Pause{All: true}))
	must(t, book.set("feed", Pause{Tables: []change.Name{removed, kept}}))
	filter, err := config.NewTableFilter([]string{"db.kept"})
	must(t, err)
	must(t, book.keepOnly(map[string]*config.Changefeed{"feed": {Tables: filter}}))

	book, err = openPauseBook(disk.CrashClone(vfs.CrashCloneCfg{}), "/")
	must(t, err)
	if want := map[string]Pause{"feed": {Tables: []change.Name{kept}}}; !reflect.DeepEqual(book.changefeeds, want) {
		t.Errorf("the pauses are %+v, want %+v", book.changefeeds, want)
	}
}

func TestUnreadablePausesAreNotTakenForNone(t *testing.T) {
	for content, want := range map[string]string{
		``:                                "is damaged",
		`{}`:                              "is damaged",
		`{"version":1,"changefeeds":[]}`:  "is damaged",
		`{"version":2,"changefeeds":[1]}`: "has format 2",
	} {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, pauseFileName), []byte(content), 0o600))
		if _, err := openPauseBook(vfs.Default, dir); !strings.Contains(message(err), want) {
			t.Errorf("%s gives %v, want %q", content, err, want)
		}
	}
}
