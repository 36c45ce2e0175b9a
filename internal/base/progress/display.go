// Package progress shows how far long work has come: as bars on a terminal, and as plain lines elsewhere.
// Work that ends quickly shows nothing.
package progress

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
)

const (
	frameInterval = 250 * time.Millisecond
	// Lines are for logs, so they come seldom: after this long, and then half as often each time.
	firstLineDelay  = 5 * time.Second
	maxLineInterval = 30 * time.Second

	// Without wrapping a bar takes one row, even if the terminal disagrees about its width.
	wrapOff, wrapOn = "\x1b[?7l", "\x1b[?7h"
	eraseRow        = "\x1b[A\x1b[2K" // the one above the cursor
)

// Task is the present state of one piece of work.
type Task struct {
	Name  string // tells it from the others, and must stay the same
	Unit  string // what is counted, such as "rows". Without one, only the name and the note are shown
	Done  int64
	Total int64 // may be an estimate; 0 if unknown
	Note  string
}

// Display is where progress is shown. It is safe for concurrent use.
type Display struct {
	line func(string) // nil on a terminal
	out  io.Writer
	size func() (columns, rows int)

	mu      sync.Mutex
	bars    []string // those on the screen
	midLine bool     // other output has left its line open, so no bars can be drawn
}

// New returns a display on a file, as a rule stderr.
func New(file *os.File) *Display {
	descriptor := int(file.Fd())
	if !term.IsTerminal(descriptor) || os.Getenv("TERM") == "dumb" {
		return Lines(func(line string) { fmt.Fprintln(file, line) })
	}
	return &Display{out: file, size: func() (int, int) {
		if columns, rows, err := term.GetSize(descriptor); err == nil && columns > 0 && rows > 0 {
			return columns, rows
		}
		return 80, 24
	}}
}

// Lines returns a display that gives each plain line to a function.
func Lines(emit func(line string)) *Display { return &Display{line: emit} }

// HasBars reports whether the display is a terminal.
func (d *Display) HasBars() bool { return d.line == nil }

// Watch shows what poll returns, again and again, until stop is called. That waits for a poll under way,
// whose context it ends, and takes the bars away. A display serves one Watch at a time.
func (d *Display) Watch(ctx context.Context, poll func(context.Context) []Task) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		if d.HasBars() {
			d.watchBars(ctx, poll)
		} else {
			d.watchLines(ctx, poll)
		}
	})
	return func() {
		cancel()
		watcher.Wait()
	}
}

func (d *Display) watchBars(ctx context.Context, poll func(context.Context) []Task) {
	defer d.draw(nil)
	var speeds speedometer
	for backoff.Sleep(ctx, frameInterval) == nil {
		readings := speeds.read(poll(ctx), time.Now())
		columns, rows := d.size()
		// A bar that has scrolled away could not be erased.
		d.draw(bars(readings[:min(len(readings), max(rows-1, 0))], columns-1))
	}
}

func (d *Display) watchLines(ctx context.Context, poll func(context.Context) []Task) {
	var speeds speedometer
	interval := firstLineDelay
	due := time.Now().Add(interval)
	for backoff.Sleep(ctx, time.Second) == nil {
		readings := speeds.read(poll(ctx), time.Now())
		if time.Now().Before(due) || ctx.Err() != nil {
			continue
		}
		for _, r := range readings {
			d.line(r.line())
		}
		interval = min(2*interval, maxLineInterval)
		due = time.Now().Add(interval)
	}
}

func (d *Display) draw(bars []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.replaceLocked(bars)
}

func (d *Display) replaceLocked(bars []string) {
	frame := strings.Repeat(eraseRow, len(d.bars))
	if d.bars = nil; len(bars) > 0 && !d.midLine {
		d.bars = bars
		frame += wrapOff + strings.Join(bars, "\n") + "\n" + wrapOn
	}
	if frame != "" {
		_, _ = io.WriteString(d.out, frame) // the work matters more than its display
	}
}

// Above returns a writer to w, whose text appears above the bars if both share a terminal.
func (d *Display) Above(w io.Writer) io.Writer {
	if !d.HasBars() {
		return w
	}
	return above{d, w}
}

type above struct {
	display *Display
	w       io.Writer
}

func (a above) Write(text []byte) (int, error) {
	d := a.display
	d.mu.Lock()
	defer d.mu.Unlock()
	bars := d.bars
	d.replaceLocked(nil)
	n, err := a.w.Write(text)
	if n > 0 {
		d.midLine = text[n-1] != '\n'
	}
	d.replaceLocked(bars)
	return n, err
}
