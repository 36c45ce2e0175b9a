package testenv

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const pollInterval = 25 * time.Millisecond

func cacheDir() (string, error) {
	base, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find the user's cache: %w", err)
	}
	dir := filepath.Join(base, "tailrace")
	return dir, os.MkdirAll(dir, 0o755)
}

// cached returns the cache's folder called name, first having build create it
// if need be. Of concurrent callers, in any process, only one builds.
//
// A conda environment holds its own path and cannot be renamed into place, so
// a marker written last is what tells a whole folder from an interrupted one.
func cached(ctx context.Context, name string, build func(dir string) error) (string, error) {
	root, err := cacheDir()
	if err != nil {
		return "", err
	}
	return cachedIn(ctx, root, name, build)
}

func cachedIn(ctx context.Context, root, name string, build func(dir string) error) (string, error) {
	dir := filepath.Join(root, name)
	marker := dir + ".complete"
	complete := func() bool { return exists(marker) && exists(dir) }
	if complete() {
		return dir, nil
	}

	lock, err := os.OpenFile(dir+".lock", os.O_CREATE|os.O_RDWR, 0o644)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := waitForLock(ctx, lock); err != nil {
		return "", fmt.Errorf("wait for another process to install %s: %w", name, err)
	}
	if complete() {
		return dir, nil
	}
	if err := errors.Join(os.RemoveAll(marker), os.RemoveAll(dir)); err != nil {
		return "", err
	}
	if err := build(dir); err != nil {
		return "", err
	}
	return dir, os.WriteFile(marker, nil, 0o644)
}

// tryLock takes an exclusive lock, which lasts until f is closed.
func tryLock(f *os.File) error {
	return syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
}

func waitForLock(ctx context.Context, f *os.File) error {
	for {
		if err := tryLock(f); !errors.Is(err, syscall.EWOULDBLOCK) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollInterval):
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
