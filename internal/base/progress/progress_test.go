package progress

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/base/bubble"
)

// steady is work that does a thousand rows a second.
func steady() func(context.Context) []Task {
	began := time.Now()
	return func(context.Context) []Task {
		return []Task{{Name: "shop.orders", Unit: "rows", Done: time.Since(began).Milliseconds(), Total: 100_000}}
	}
}

func TestLinesComeEverMoreSeldom(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		var lines []string
		stop := Lines(func(line string) { lines = append(lines, line) }).Watch(t.Context(), steady())
		time.Sleep(70 * time.Second)
		stop()
		want := []string{
			"shop.orders: 5000 of 100000 rows (5%), 1.00k/s, 1m35s left",
			"shop.orders: 15000 of 100000 rows (15%), 1.00k/s, 1m25s left",
			"shop.orders: 35000 of 100000 rows (35%), 1.00k/s, 1m5s left",
			"shop.orders: 65000 of 100000 rows (65%), 1.00k/s, 35s left",
		}
		if !slices.Equal(lines, want) {
			t.Errorf("got:\n%s", strings.Join(lines, "\n"))
		}
	})
}

// screen returns what a terminal shows after the output.
func screen(output string) string {
	parts := strings.Split(strings.NewReplacer(wrapOff, "", wrapOn, "").Replace(output), eraseRow)
	shown := parts[0]
	for _, part := range parts[1:] {
		shown = shown[:strings.LastIndex(strings.TrimSuffix(shown, "\n"), "\n")+1] + part
	}
	return shown
}

func TestBarsStayBelowOtherOutputAndLeaveNothing(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		var output strings.Builder
		d := &Display{out: &output, size: func() (int, int) { return 80, 24 }}
		stop := d.Watch(t.Context(), steady())
		fmt.Fprint(d.Above(&output), "a line ")
		time.Sleep(10 * time.Second)
		fmt.Fprintln(d.Above(&output), "in two writes")
		time.Sleep(15*time.Second + frameInterval/2)
		fmt.Fprintln(d.Above(&output), "another")
		const text = "a line in two writes\nanother\n"
		d.mu.Lock()
		if got := screen(output.String()); got != text+"shop.orders  █████░░░░░░░░░░░░░░░░░  25%  25.0k/100k rows  1.00k/s  1m15s left\n" {
			t.Errorf("during the work:\n%s", got)
		}
		d.mu.Unlock()
		stop()
		if got := screen(output.String()); got != text {
			t.Errorf("after the work:\n%s", got)
		}
	})
}

func TestBarsFitAnyWidthWhateverTheNames(t *testing.T) {
	readings := []reading{
		{Task{Name: strings.Repeat("注文", 40), Unit: "rows", Done: 5e17, Total: 9e18}, 0.001},
		{Task{Name: "a\n\x1b[2Jb", Unit: "rows", Done: 12, Total: 10, Note: "\r"}, 3},
		{Task{Name: "unknown total", Unit: "rows", Done: 7}, 1},
		{Task{Name: "only a note", Note: strings.Repeat("long ", 50)}, 0},
	}
	for columns := 1; columns < 200; columns++ {
		for _, row := range bars(readings, columns) {
			if cells(row) > columns || strings.ContainsAny(row, "\n\r\x1b") || strings.Contains(row, "left") {
				t.Fatalf("at %d columns: %q", columns, row)
			}
		}
	}
}

func TestWorkThatStartsOverHasNoNegativeRate(t *testing.T) {
	var speeds speedometer
	var last reading
	for second, done := range []int64{100, 900, 0, 50} {
		last = speeds.read([]Task{{Name: "t", Done: done, Total: 1000}}, time.Unix(int64(second), 0))[0]
	}
	if last.rate != 50 || last.left() != 19*time.Second {
		t.Errorf("rate %v, %s left", last.rate, last.left())
	}
}
