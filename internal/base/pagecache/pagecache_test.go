package pagecache

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func TestTrailKeepsOnlyTheEndAndChangesNoByte(t *testing.T) {
	path := filepath.Join(t.TempDir(), "appended")
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()

	var trail Trail
	var want []byte
	for i := 0; len(want) < kept+3*step; i++ {
		piece := bytes.Repeat([]byte{byte(i)}, step/3+1)
		if _, err := file.Write(piece); err != nil {
			t.Fatal(err)
		}
		if want = append(want, piece...); trail.Due(len(piece)) {
			trail.Advance(file.Fd(), int64(len(want)))
		}
	}
	if cached := int64(len(want)) - trail.dropped; cached < kept || cached > kept+2*step {
		t.Errorf("the last %d bytes are kept, want about %d", cached, kept)
	}
	Drop(file.Fd())
	if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
		t.Errorf("read %d bytes of %d, or other ones: %v", len(got), len(want), err)
	}
}

func TestTrailFollowsAFileThatWasCutShort(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "rotated"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()

	trail := Trail{flushed: 10 * kept, dropped: 9 * kept}
	trail.Due(step)
	trail.Advance(file.Fd(), step)
	if want := (Trail{flushed: step}); trail != want {
		t.Errorf("got %+v, want %+v", trail, want)
	}
}
