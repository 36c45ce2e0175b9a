package sorter

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/tailrace-cdc/tailrace/internal/memquota"
)

// pathsOf returns the store's files whose names have a part, of which there must be one.
func pathsOf(t *testing.T, fs vfs.FS, part string) (paths []string) {
	t.Helper()
	files, err := fs.List(folder)
	must(t, err)
	for _, name := range slices.Sorted(slices.Values(files)) {
		if strings.Contains(name, part) {
			paths = append(paths, fs.PathJoin(folder, name))
		}
	}
	if len(paths) == 0 {
		t.Fatalf("none of %v has %q in its name", files, part)
	}
	return paths
}

func rewrite(t *testing.T, fs vfs.FS, path string, edit func([]byte) []byte) {
	t.Helper()
	file, err := fs.Open(path)
	must(t, err)
	content, err := io.ReadAll(file)
	must(t, errors.Join(err, file.Close()))
	file, err = fs.Create(path, vfs.WriteCategoryUnspecified)
	must(t, err)
	_, err = file.Write(edit(content))
	must(t, errors.Join(err, file.Close()))
}

func TestEachFileCutGrownOrLostIsHarmlessOrMendedByTheStart(t *testing.T) {
	told := toldDisk(t)
	for _, path := range pathsOf(t, told, "") {
		for harm, edit := range map[string]func([]byte) []byte{
			"emptied":       func([]byte) []byte { return nil },
			"halved":        func(b []byte) []byte { return b[:len(b)/2] },
			"a byte short":  func(b []byte) []byte { return b[:max(len(b)-1, 0)] },
			"grown":         func(b []byte) []byte { return append(b, "more"...) },
			"zeroed":        func(b []byte) []byte { return make([]byte, len(b)) },
			"names changed": func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("leveldb"), []byte("mevaldb")) },
			"lost":          nil,
		} {
			mem := told.CrashClone(vfs.CrashCloneCfg{})
			if edit == nil {
				must(t, mem.Remove(path))
			} else {
				rewrite(t, mem, path, edit)
			}
			store, err := openStore(mem, memquota.New(0))
			if err != nil {
				t.Errorf("%s %s: %v", path, harm, err)
				continue
			}
			must(t, store.Close())
			// Damage inside a table shows only when that is read.
			if first := readBack(t, mem, lastTS); first != nil {
				if second := readBack(t, mem, lastTS); !errors.Is(second, errNotRecovered) {
					t.Errorf("%s %s: %v; at the next start: %v", path, harm, first, second)
				}
			}
		}
	}
}

func TestRefusalsOfTheFileSystemAreNotDamage(t *testing.T) {
	told := toldDisk(t)
	for _, refusal := range []syscall.Errno{syscall.ENOSPC, syscall.EACCES, syscall.EAGAIN, syscall.EMFILE, syscall.EIO} {
		for failing, reached := int64(1), true; reached; failing++ {
			mem := told.CrashClone(vfs.CrashCloneCfg{})
			var calls atomic.Int64
			store, err := openStore(inject(mem, func(errorfs.Op) error {
				if calls.Add(1) == failing {
					return refusal
				}
				return nil
			}), memquota.New(0))
			if err == nil {
				_ = store.Close() // the failing call may be one of its own
			} else if !errors.Is(err, refusal) {
				t.Errorf("call %d failed with %q, and the error is %v", failing, refusal, err)
			}
			reached = calls.Load() >= failing
			requireRecovery(t, mem, lastTS, fmt.Sprintf("after call %d failed with %q", failing, refusal))
		}
	}
}

func TestLockedFilesAreLeftAlone(t *testing.T) {
	t.Chdir(t.TempDir())
	holder, err := openStore(vfs.Default, memquota.New(0))
	must(t, err)
	defer holder.Close()
	before := pathsOf(t, vfs.Default, "")
	if _, err := openStore(vfs.Default, memquota.New(0)); err == nil || !strings.Contains(err.Error(), "other process") {
		t.Errorf("a second opening gives %v", err)
	}
	if after := pathsOf(t, vfs.Default, ""); !slices.Equal(after, before) {
		t.Errorf("the files %v became %v", before, after)
	}
}

func TestNewerFormatOfPebbleIsRefusedUntouched(t *testing.T) {
	mem := toldDisk(t)
	marker, newer := pathsOf(t, mem, "marker.format-version.")[0], mem.PathJoin(folder, "marker.format-version.000099.999")
	must(t, mem.Rename(marker, newer))
	if _, err := openStore(mem, memquota.New(0)); err == nil || !strings.Contains(err.Error(), "run the release that wrote it") {
		t.Fatalf("got %v", err)
	}
	must(t, mem.Rename(newer, marker))
	must(t, readBack(t, mem, lastTS))
}

func TestDamageFoundByAReadSaysWhatMayBeLost(t *testing.T) {
	mem := toldDisk(t)
	for _, path := range pathsOf(t, mem, ".sst") {
		rewrite(t, mem, path, func(b []byte) []byte { return bytes.ReplaceAll(b, dataAt(lastTS-1), dataAt(0)) })
	}
	err := readBack(t, mem, lastTS)
	for _, part := range []string{"is damaged", "start again", "slot-follows: wal", "tailrace resync"} {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want %q in it", err, part)
		}
	}
}
