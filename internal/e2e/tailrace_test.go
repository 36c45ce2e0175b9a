package e2e

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

const shownLogLines = 40

// tailrace is a configuration file, its data-dir, and the commands that act on them.
type tailrace struct {
	t                      *testing.T
	dir, listen, sourceURI string
	running                *testenv.Process // the latest `run`
	adjustRun              func(*exec.Cmd)  // if set, changes how `run` is started
}

// tailrace writes a configuration. It starts nothing.
func (l *lab) tailrace(top keys, feeds ...feed) *tailrace {
	l.t.Helper()
	return newTailrace(l.t, l.source.uri(), top, feeds)
}

// startReplicating runs a script at a MySQL source, and returns a running process that has caught up with it.
func (l *lab) startReplicating(script string) *tailrace {
	l.t.Helper()
	l.onSource(script)
	p := l.tailrace(nil, l.mysqlFeed())
	p.start()
	p.wait()
	return p
}

func newTailrace(t *testing.T, sourceURI string, top keys, feeds []feed) *tailrace {
	t.Helper()
	p := &tailrace{t: t, dir: t.TempDir(), listen: freeAddr(t), sourceURI: sourceURI}
	p.configure(top, feeds...)
	t.Cleanup(p.finish)
	return p
}

func (p *tailrace) configFile() string { return filepath.Join(p.dir, "tailrace.yaml") }
func (p *tailrace) dataDir() string    { return filepath.Join(p.dir, "data") }

// log and stdout return what all runs so far have written.
func (p *tailrace) log() string    { return p.read("log") }
func (p *tailrace) stdout() string { return p.read("stdout") }

func (p *tailrace) read(name string) string {
	p.t.Helper()
	text, err := os.ReadFile(filepath.Join(p.dir, name))
	if !errors.Is(err, os.ErrNotExist) {
		must(p.t, err)
	}
	return string(text)
}

func (p *tailrace) appendTo(name string) *os.File {
	p.t.Helper()
	file, err := os.OpenFile(filepath.Join(p.dir, name), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	must(p.t, err)
	return file
}

func (p *tailrace) finish() {
	if p.running != nil {
		if p.t.Failed() {
			p.t.Logf("status:\n%s", p.command("status").stdout)
		}
		p.running.Kill()
	}
	log := p.log()
	checkOutput(p.t, log)
	if p.t.Failed() {
		lines := strings.SplitAfter(log, "\n")
		p.t.Logf("the end of the log:\n%s", strings.Join(lines[max(0, len(lines)-shownLogLines):], ""))
	}
}

// checkOutput holds for every command of every test.
func checkOutput(t *testing.T, output string) {
	t.Helper()
	for _, forbidden := range []string{reader.password, writer.password, "panic:", "fatal error:", "DATA RACE"} {
		if at := strings.Index(output, forbidden); at >= 0 {
			t.Errorf("the output has %.4000s", output[at:])
		}
	}
}

func (p *tailrace) cmd(verb string, args ...string) *exec.Cmd {
	p.t.Helper()
	path, err := binary()
	must(p.t, err)
	cmd := exec.Command(path, append([]string{verb, "-c", p.configFile()}, args...)...)
	cmd.Dir = p.dir
	return cmd
}

// start begins `tailrace run` and returns at once.
func (p *tailrace) start(args ...string) {
	p.t.Helper()
	stdout, log := p.appendTo("stdout"), p.appendTo("log")
	defer stdout.Close()
	defer log.Close()
	cmd := p.cmd("run", args...)
	cmd.Stdout, cmd.Stderr = stdout, log
	if p.adjustRun != nil {
		p.adjustRun(cmd)
	}
	var err error
	p.running, err = testenv.StartProcess(cmd)
	must(p.t, err)
}

// kill is kill -9. It fails if the process has ended by itself.
func (p *tailrace) kill() {
	p.t.Helper()
	p.requireRunning()
	p.running.Kill()
}

func (p *tailrace) requireRunning() {
	p.t.Helper()
	select {
	case <-p.running.Exited():
		p.t.Fatalf("run has ended by itself, with status %d", p.exitStatus(p.running))
	default:
	}
}

// stop sends SIGTERM and requires a clean end.
func (p *tailrace) stop() {
	p.t.Helper()
	p.requireRunning()
	must(p.t, p.running.Stop())
}

func (p *tailrace) loseDataDir() {
	p.t.Helper()
	must(p.t, os.RemoveAll(p.dataDir()))
}

// catchUp is `run --exit-when-caught-up`, which must succeed.
func (p *tailrace) catchUp() {
	p.t.Helper()
	p.start("--exit-when-caught-up")
	if status := p.exitStatus(p.running); status != 0 {
		p.t.Fatalf("run --exit-when-caught-up ended with status %d", status)
	}
}

// wait is `tailrace wait`, which must succeed.
func (p *tailrace) wait() {
	p.t.Helper()
	p.command("wait", "--timeout="+patience.String()).require(0)
}

// exitStatus waits for the process's end.
func (p *tailrace) exitStatus(process *testenv.Process) int {
	p.t.Helper()
	// The margin lets `wait` reach its own time-out and say what it waited for.
	ctx, cancel := context.WithTimeout(context.Background(), *patience+10*time.Second)
	defer cancel()
	err := process.Wait(ctx)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	if err != nil {
		p.t.Fatalf("tailrace did not end: %v", err)
	}
	return 0
}

// outcome is how a command ended.
type outcome struct {
	t              *testing.T
	verb           string
	status         int
	stdout, stderr string
}

// command runs a command to its end.
func (p *tailrace) command(verb string, args ...string) outcome {
	p.t.Helper()
	var stdout, stderr strings.Builder
	cmd := p.cmd(verb, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	process, err := testenv.StartProcess(cmd)
	must(p.t, err)
	status := p.exitStatus(process)
	checkOutput(p.t, stdout.String()+stderr.String())
	return outcome{p.t, verb, status, stdout.String(), stderr.String()}
}

// require checks the exit status, and that stderr mentions each part.
func (o outcome) require(status int, parts ...string) outcome {
	o.t.Helper()
	if o.status != status {
		o.t.Fatalf("%s ended with status %d, want %d:\n%s", o.verb, o.status, status, o.stderr)
	}
	requireMentions(o.t, o.stderr, parts...)
	return o
}
