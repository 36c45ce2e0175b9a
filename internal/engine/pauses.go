package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
)

const (
	pauseFileName    = "pauses.json"
	pauseFileVersion = 1
)

// Pause is what the operator has paused of one changefeed.
type Pause struct {
	All    bool          `json:"all,omitempty"`
	Tables []change.Name `json:"tables,omitempty"` // never changed in place
}

// None reports whether nothing is paused.
func (p Pause) None() bool { return !p.All && len(p.Tables) == 0 }

func (p Pause) without(drop func(change.Name) bool) Pause {
	p.Tables = slices.DeleteFunc(slices.Clone(p.Tables), drop)
	return p
}

type pauseFile struct {
	Version     int              `json:"version"`
	Changefeeds map[string]Pause `json:"changefeeds"`
}

// pauseBook keeps the pauses through restarts.
type pauseBook struct {
	files   vfs.FS
	dir     string
	cluster Cluster // if there is one, it keeps them, and no file does

	// mu is held from a change until the changefeed has heard of it, so that the two agree.
	mu          sync.Mutex
	changefeeds map[string]Pause
}

func openPauseBook(files vfs.FS, dir string) (*pauseBook, error) {
	b := &pauseBook{files: files, dir: dir, changefeeds: map[string]Pause{}}
	file, err := files.Open(b.path())
	if errors.Is(err, fs.ErrNotExist) {
		return b, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read the pauses: %w", err)
	}
	content, err := io.ReadAll(file)
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, fmt.Errorf("read the pauses: %w", err)
	}
	var stored pauseFile
	err = json.Unmarshal(content, &stored)
	if stored.Version > pauseFileVersion {
		return nil, fmt.Errorf("%s has format %d and this Tailrace reads format %d; run the release that wrote it, or a later one",
			b.path(), stored.Version, pauseFileVersion)
	}
	if err != nil || stored.Version != pauseFileVersion {
		return nil, fmt.Errorf("%s is damaged; remove it, which resumes all that is paused", b.path())
	}
	maps.Copy(b.changefeeds, stored.Changefeeds)
	return b, nil
}

func (b *pauseBook) shareWith(cluster Cluster) error {
	if b.cluster = cluster; cluster != nil && len(b.changefeeds) > 0 {
		return fmt.Errorf("%w: %s holds pauses, of which the other nodes would not know; remove it, which resumes them, and pause again in the cluster",
			ErrConfiguration, b.path())
	}
	return nil
}

func (b *pauseBook) path() string { return b.files.PathJoin(b.dir, pauseFileName) }

func (b *pauseBook) of(changefeed string) Pause {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.changefeeds[changefeed]
}

// set stores a changefeed's pause. The caller holds mu.
func (b *pauseBook) set(changefeed string, p Pause) error {
	if b.cluster != nil { // even if it seems to be no change, since an earlier write may have gone through unseen
		if err := b.cluster.StorePause(changefeed, p); err != nil {
			return fmt.Errorf("store the pauses: %w", err)
		}
		b.changefeeds[changefeed] = p
		return nil
	}
	all := maps.Clone(b.changefeeds)
	all[changefeed] = p
	return b.replace(all)
}

// keepOnly forgets the pauses of changefeeds and tables that are not configured. The caller holds mu.
func (b *pauseBook) keepOnly(configured map[string]*config.Changefeed) error {
	kept := map[string]Pause{}
	for name, p := range b.changefeeds {
		if cfg := configured[name]; cfg != nil {
			kept[name] = p.without(func(table change.Name) bool { return !cfg.Tables.Covers(table) })
		}
	}
	if b.cluster == nil {
		return b.replace(kept)
	}
	var err error
	for name, before := range b.changefeeds {
		if p, runs := kept[name]; !runs {
			delete(b.changefeeds, name) // they stay stored, for its next node
		} else if len(p.Tables) != len(before.Tables) {
			err = errors.Join(err, b.set(name, p))
		}
	}
	return err
}

func (b *pauseBook) replace(all map[string]Pause) error {
	maps.DeleteFunc(all, func(_ string, p Pause) bool { return p.None() })
	if reflect.DeepEqual(all, b.changefeeds) {
		return nil
	}
	content, err := json.Marshal(pauseFile{pauseFileVersion, all})
	if err == nil {
		err = b.writeAtomically(append(content, '\n'))
	}
	if err != nil {
		return fmt.Errorf("store the pauses: %w", err)
	}
	b.changefeeds = all
	return nil
}

func (b *pauseBook) writeAtomically(content []byte) error {
	draft := b.path() + ".new"
	file, err := b.files.Create(draft, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := b.files.Rename(draft, b.path()); err != nil {
		return err
	}
	return syncDir(b.files, b.dir)
}

func syncDir(files vfs.FS, path string) error {
	dir, err := files.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
