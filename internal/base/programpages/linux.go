//go:build linux

package programpages

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// resident returns the bytes of mapped files that are resident, or 0 if that is unknown.
func resident() int {
	var size, all, ofFiles int
	text, _ := os.ReadFile("/proc/self/statm")
	_, _ = fmt.Sscan(string(text), &size, &all, &ofFiles)
	return ofFiles * os.Getpagesize()
}

// release unmaps the pages of the executable's read-only parts. A part that a loader or debugger has written to
// would lose those writes, and is left alone.
func release() {
	executable, err := os.Executable()
	if err != nil {
		return
	}
	text, _ := os.ReadFile("/proc/self/smaps")
	var start, end uintptr
	var readOnly bool
	for line := range strings.Lines(string(text)) {
		switch fields := strings.Fields(line); {
		case len(fields) < 2:
		case !strings.HasSuffix(fields[0], ":"):
			_, err := fmt.Sscanf(fields[0], "%x-%x", &start, &end)
			path := strings.TrimSuffix(strings.TrimSuffix(line, "\n"), " (deleted)")
			readOnly = err == nil && strings.HasPrefix(fields[1], "r-") && strings.HasSuffix(path, " "+executable)
		case readOnly && fields[0] == "Anonymous:":
			readOnly = fields[1] == "0"
		case readOnly && fields[0] == "Swap:" && fields[1] == "0":
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED) // it is only advice
		}
	}
}
