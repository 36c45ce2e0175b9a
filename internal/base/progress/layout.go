package progress

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/width"
)

const (
	minBar, maxBar = 10, 30
	// figuresWidth is the room for what follows a bar, as in " 25%  250k/1.00M rows  5.00k/s  2m30s left".
	figuresWidth = 44
)

// line is the reading for a log.
func (r reading) line() string {
	var parts []string
	switch {
	case r.Unit == "":
	case r.Total > 0:
		parts = append(parts, fmt.Sprintf("%d of %d %s (%d%%)", r.Done, r.Total, r.Unit, r.percent()))
	default:
		parts = append(parts, fmt.Sprintf("%d %s", r.Done, r.Unit))
	}
	return harmless(r.Name + ": " + strings.Join(append(parts, r.remarks()...), ", "))
}

func (r reading) percent() int { return int(100 * min(max(float64(r.Done)/float64(r.Total), 0), 1)) }

func (r reading) remarks() (parts []string) {
	if r.Unit != "" && r.rate > 0 {
		parts = append(parts, count(r.rate)+"/s")
		if left := r.left(); left > 0 {
			parts = append(parts, clock(left)+" left")
		}
	}
	if r.Note != "" {
		parts = append(parts, r.Note)
	}
	return parts
}

// bars lays the readings out in columns, in rows of at most the given width.
func bars(readings []reading, columns int) []string {
	nameWidth := 0
	for _, r := range readings {
		nameWidth = max(nameWidth, cells(harmless(r.Name)))
	}
	nameWidth = min(nameWidth, max(columns-figuresWidth-minBar-2, columns/4))
	barWidth := min(columns-nameWidth-figuresWidth-2, maxBar)
	rows := make([]string, len(readings))
	for i, r := range readings {
		name := clip(harmless(r.Name), nameWidth)
		parts := []string{name + strings.Repeat(" ", max(nameWidth-cells(name), 0))}
		switch {
		case r.Unit == "":
		case r.Total > 0:
			parts = append(parts, fmt.Sprintf("%s%3d%%", bar(r.percent(), barWidth), r.percent()),
				count(float64(r.Done))+"/"+count(float64(r.Total))+" "+r.Unit)
		default:
			parts = append(parts, count(float64(r.Done))+" "+r.Unit)
		}
		rows[i] = clip(harmless(strings.Join(append(parts, r.remarks()...), "  ")), columns)
	}
	return rows
}

// bar is empty where there is no room for one.
func bar(percent, length int) string {
	if length < minBar {
		return ""
	}
	full := length * percent / 100
	return strings.Repeat("█", full) + strings.Repeat("░", length-full) + " "
}

// count gives three digits of a number.
func count(n float64) string {
	unit, units := "", "kMGTPE"
	for ; n >= 999.5 && units != ""; n /= 1000 {
		unit, units = units[:1], units[1:]
	}
	switch {
	case n >= 99.95 || unit == "" && n == float64(int64(n)):
		return fmt.Sprintf("%.0f%s", n, unit)
	case n >= 9.995:
		return fmt.Sprintf("%.1f%s", n, unit)
	}
	return fmt.Sprintf("%.2f%s", n, unit)
}

func clock(d time.Duration) string {
	if d >= time.Hour {
		return strings.TrimSuffix(d.Round(time.Minute).String(), "0s")
	}
	return d.Round(time.Second).String()
}

// harmless keeps a name from moving the cursor or breaking a line.
func harmless(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// cells returns the width of text on a terminal.
func cells(text string) (n int) {
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.Is(unicode.Mn, r):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			n += 2
		default:
			n++
		}
	}
	return n
}

func clip(text string, limit int) string {
	if cells(text) <= limit {
		return text
	}
	used := 1 // by the ellipsis
	for i, r := range text {
		if used += cells(string(r)); used > limit {
			return text[:i] + "…"
		}
	}
	return text
}
