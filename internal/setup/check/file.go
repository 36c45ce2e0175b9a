package check

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/tailrace-cdc/tailrace/internal/config"
)

func checkDataDir(cfg *config.Config) *Section {
	s := &Section{Kind: "data-dir"}
	if err := mayWrite(cfg.DataDir, true); err != nil {
		s.add(Problem, err.Error(), "set data-dir to a folder that this user may write")
	}
	return s
}

// fileSink is a file or standard output.
type fileSink struct{}

func (fileSink) connect(_ context.Context, f *feed) bool {
	if path := f.config.Sink.URI.Path; path != "" {
		if err := mayWrite(path, false); err != nil {
			f.add(Problem, err.Error(), "give the sink the uri of a file that this user may write")
		}
	}
	return true
}

func (fileSink) checkTables(ctx context.Context, f *feed) { f.checkFormat(ctx) }

func (fileSink) close() {}

// mayWrite returns why a file or folder could be neither written nor created.
func mayWrite(path string, folder bool) error {
	const writeAccess = 2
	info, err := os.Stat(path)
	switch {
	case (errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)) && filepath.Dir(path) != path:
		return mayWrite(filepath.Dir(path), true)
	case err != nil:
		return err
	case folder && !info.IsDir():
		return fmt.Errorf("%s is not a folder", path)
	case !folder && info.IsDir():
		return fmt.Errorf("%s is a folder", path)
	}
	if err := syscall.Access(path, writeAccess); err != nil {
		return fmt.Errorf("%s cannot be written: %w", path, err)
	}
	return nil
}
