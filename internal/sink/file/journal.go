package file

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
	"github.com/tailrace-cdc/tailrace/internal/sink/checkpointset"
)

const (
	journalTitle   = "tailrace checkpoints "
	journalVersion = 1
	sealPrefix     = "seal "
	// journalSlack is how far a journal may grow beyond twice its first group before it is rewritten.
	journalSlack = 1 << 20
)

var journalHeader = fmt.Sprintf("%s%d\n", journalTitle, journalVersion)

// journal is the file of a changefeed's checkpoints:
//
//	tailrace checkpoints 1
//	KEY <tab> VALUE      any number of entries; an empty value removes the key
//	seal CRC32           in hexadecimal, of the lines since the last seal; more such groups follow
//
// The first group holds everything and arrives by a rename. So only a later one can be torn, and only the last.
type journal struct {
	path string
	// durable is what the file holds, or, after a failed write, will hold once it is rewritten.
	durable checkpointset.Set
	behind  bool // the last write failed

	file       *os.File // nil if the next write must rewrite the journal
	size, base int64    // of the file, and of its first group
}

// update is what changed between two syncs.
type update struct {
	mark        *sink.Mark
	checkpoints []sink.Checkpoint
	removed     []change.Name
}

func readJournal(path string) (*journal, error) {
	j := &journal{path: path}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return j, nil
	}
	if err == nil {
		err = errors.Join(j.replay(bufio.NewReader(file)), file.Close())
	}
	if err != nil {
		return nil, fmt.Errorf("read the checkpoints in %s: %w", path, err)
	}
	return j, nil
}

var errDamaged = errors.New("the file is damaged; restore it, or remove it to start the changefeed afresh")

func (j *journal) replay(reader *bufio.Reader) error {
	header, err := reader.ReadString('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if header != journalHeader {
		var version int
		if _, err := fmt.Sscanf(header, journalTitle+"%d\n", &version); err == nil && version > journalVersion {
			return fmt.Errorf("the file has format %d and this Tailrace reads format %d; run the release that wrote it, or a later one", version, journalVersion)
		}
		return errDamaged
	}
	for first := true; ; first = false {
		entries, intact, err := readGroup(reader)
		if err != nil {
			return err
		}
		if !intact {
			if _, err := reader.Peek(1); first || err == nil {
				return errDamaged
			}
			return nil
		}
		for _, entry := range entries {
			if err := j.durable.Replay(entry); err != nil {
				return err
			}
		}
	}
}

func readGroup(reader *bufio.Reader) (entries []checkpointset.Entry, intact bool, err error) {
	var checksum uint32
	for {
		line, err := reader.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil, false, nil
		}
		if err != nil {
			return nil, false, err
		}
		if bytes.HasPrefix(line, []byte(sealPrefix)) {
			return entries, string(line) == seal(checksum), nil
		}
		checksum = crc32.Update(checksum, crc32.IEEETable, line)
		key, value, _ := bytes.Cut(line[:len(line)-1], []byte{'\t'})
		if len(value) == 0 {
			value = nil
		}
		entries = append(entries, checkpointset.Entry{Key: string(key), Value: value})
	}
}

func seal(checksum uint32) string { return fmt.Sprintf("%s%08x\n", sealPrefix, checksum) }

// write makes an update durable, all or none. If it fails, the next write makes up for it.
func (j *journal) write(u update) error {
	if !j.behind && u.mark == j.durable.Mark && len(u.checkpoints)+len(u.removed) == 0 {
		return nil
	}
	var err error
	if j.file == nil || j.size > 2*j.base+journalSlack {
		j.remember(u)
		err = j.rewrite()
	} else {
		err = j.appendGroup(u.entries(&j.durable))
		j.remember(u)
	}
	if j.behind = err != nil; j.behind {
		return errors.Join(err, j.close())
	}
	return nil
}

func (j *journal) remember(u update) {
	j.durable.Mark = u.mark
	for _, checkpoint := range u.checkpoints {
		j.durable.Put(checkpoint)
	}
	for _, name := range u.removed {
		j.durable.Remove(name)
	}
}

// entries yields what a file that holds base needs, a table at a time.
func (u update) entries(base *checkpointset.Set) iter.Seq[[]checkpointset.Entry] {
	return func(yield func([]checkpointset.Entry) bool) {
		if u.mark != base.Mark && !yield([]checkpointset.Entry{checkpointset.MarkEntry(*u.mark)}) {
			return
		}
		for _, checkpoint := range u.checkpoints {
			if !yield(base.PutEntries(checkpoint)) {
				return
			}
		}
		for _, name := range u.removed {
			if !yield(checkpointset.RemoveEntries(name)) {
				return
			}
		}
	}
}

func (j *journal) appendGroup(tables iter.Seq[[]checkpointset.Entry]) error {
	buffered := bufio.NewWriter(j.file)
	var checksum uint32
	for entries := range tables {
		for _, entry := range entries {
			line := slices.Concat([]byte(entry.Key), []byte{'\t'}, entry.Value, []byte{'\n'})
			checksum = crc32.Update(checksum, crc32.IEEETable, line)
			j.size += int64(len(line))
			if _, err := buffered.Write(line); err != nil {
				return err
			}
		}
	}
	if _, err := buffered.WriteString(seal(checksum)); err != nil {
		return err
	}
	if err := buffered.Flush(); err != nil {
		return err
	}
	return j.file.Sync()
}

func (j *journal) rewrite() error {
	dir, draft := filepath.Dir(j.path), j.path+".new"
	err := errors.Join(j.close(), makeDir(dir))
	if err != nil {
		return err
	}
	if j.file, err = os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o640); err != nil {
		return err
	}
	if _, err := j.file.WriteString(journalHeader); err != nil {
		return err
	}
	stored := j.durable.Stored()
	everything := update{mark: stored.Mark, checkpoints: stored.Checkpoints}
	j.size = 0
	if err := j.appendGroup(everything.entries(&checkpointset.Set{})); err != nil {
		return err
	}
	j.base = j.size
	if err := os.Rename(draft, j.path); err != nil {
		return err
	}
	return syncDir(dir)
}

func (j *journal) close() error {
	if j.file == nil {
		return nil
	}
	file := j.file
	j.file = nil
	return file.Close()
}
