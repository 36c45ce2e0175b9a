package e2e

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

const mainPackage = "github.com/tailrace-cdc/tailrace/cmd/tailrace"

var givenBinary = flag.String("binary", "", "test this `FILE` instead of building tailrace")

// atExit releases what tests share.
var atExit struct {
	sync.Mutex
	closers []func() error
}

func closeAtExit(closer func() error) {
	atExit.Lock()
	defer atExit.Unlock()
	atExit.closers = append(atExit.closers, closer)
}

// share returns a function that gives all tests the same server, started on first use.
func share[Server io.Closer](start func() (Server, error)) func(*testing.T) Server {
	once := sync.OnceValues(func() (Server, error) {
		server, err := start()
		if err == nil {
			closeAtExit(server.Close)
		}
		return server, err
	})
	return func(t *testing.T) Server {
		t.Helper()
		server, err := once()
		must(t, err)
		return server
	}
}

func TestMain(m *testing.M) {
	status := m.Run()
	for _, closer := range atExit.closers {
		if err := closer(); err != nil {
			fmt.Fprintln(os.Stderr, "e2e:", err)
			status = 1
		}
	}
	os.Exit(status)
}

// binary builds tailrace as it is released: without the race detector, which would multiply its memory.
var binary = sync.OnceValues(func() (string, error) {
	if *givenBinary != "" {
		return filepath.Abs(*givenBinary)
	}
	return build()
})

func build(flags ...string) (string, error) {
	dir, err := os.MkdirTemp("", "tailrace-e2e-")
	if err != nil {
		return "", err
	}
	closeAtExit(func() error { return os.RemoveAll(dir) })
	path := filepath.Join(dir, "tailrace")
	_, err = goTool(slices.Concat([]string{"build", "-o", path}, flags, []string{mainPackage})...)
	return path, errors.Join(err, dependOnSources())
}

// dependOnSources reads the product's folders, so that `go test` drops its cached result when they change.
func dependOnSources() error {
	dirs, err := goTool("list", "-deps", "-f", "{{if and .Module .Module.Main}}{{.Dir}}\n{{.Module.Dir}}{{end}}", mainPackage)
	if err != nil {
		return err
	}
	for dir := range strings.Lines(dirs) {
		if _, err := os.ReadDir(strings.TrimSuffix(dir, "\n")); err != nil {
			return err
		}
	}
	return nil
}

func goTool(args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command("go", args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0"), &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", args[0], err, &stderr)
	}
	return string(output), nil
}
