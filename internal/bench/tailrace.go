package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

const (
	memoryQuota = 256 << 20 // the default
	memoryBound = memoryQuota*3/2 + 64<<20
)

const configTemplate = `data-dir: %q
listen: 127.0.0.1:%d
memory-quota: %d
sources:
  main: {uri: %q}
changefeeds:
  %s:
    source: main
    tables: "%s.*"
    start: %q
    consistency: %s
    sink: {uri: %q, %s}
`

// feed holds the settings in which jobs differ. Empty ones take their defaults.
type feed struct {
	source             string // a URI
	start, consistency string
	sink, sinkOptions  string
}

// tailrace is a configuration with one changefeed, and its data-dir.
type tailrace struct {
	binary, config string
	profile        string // empty unless wanted
}

func (s *stage) newTailrace(name string, f feed) (*tailrace, error) {
	port, err := testenv.FreePort()
	if err != nil {
		return nil, err
	}
	t := &tailrace{binary: s.binary, config: s.path(name + ".yaml")}
	if s.profileDir != "" {
		t.profile = filepath.Join(s.profileDir, name+".pprof")
	}
	config := fmt.Appendf(nil, configTemplate, s.path(name+"-data"), port, memoryQuota, cmp.Or(f.source, s.source.URI()), name, database,
		cmp.Or(f.start, "snapshot"), cmp.Or(f.consistency, "table"), f.sink, f.sinkOptions)
	return t, os.WriteFile(t.config, config, 0o644)
}

// newFollower returns a changefeed that has stored the source's present position.
func (s *stage) newFollower(ctx context.Context, name string, f feed) (*tailrace, error) {
	f.start = cmp.Or(f.start, "now")
	t, err := s.newTailrace(name, f)
	if err != nil {
		return nil, err
	}
	ctx, cancel := s.limit(ctx)
	defer cancel()
	return t, runQuietly(ctx, t.command("run", "--exit-when-caught-up"))
}

// catchUp measures a whole run, with its start and its exit.
func (t *tailrace) catchUp(ctx context.Context) (usage, error) {
	return runMeasured(ctx, t.profiledRun("--exit-when-caught-up"))
}

// whileRunning calls work once a new process has caught up, and then stops that process.
func (t *tailrace) whileRunning(ctx context.Context, work func(pid int) error) (peak int64, err error) {
	c, err := startChild(t.profiledRun())
	if err != nil {
		return 0, err
	}
	for _, step := range []func() error{
		func() error { return runQuietly(ctx, t.command("wait", "--timeout=1m")) },
		func() error { return work(c.PID()) },
		func() error { return runQuietly(ctx, t.command("wait", "--timeout=1m")) },
		func() (err error) { peak, err = peakMemory(c.PID()); return err },
		c.Stop,
	} {
		if err := step(); err != nil {
			return 0, c.abort(err)
		}
	}
	return peak, nil
}

func (t *tailrace) profiledRun(args ...string) *exec.Cmd {
	if t.profile != "" {
		args = append(args, "--cpu-profile", t.profile)
	}
	return t.command("run", args...)
}

func (t *tailrace) command(verb string, args ...string) *exec.Cmd {
	return exec.Command(t.binary, append([]string{verb, "-c", t.config}, args...)...)
}
