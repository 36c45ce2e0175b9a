// Package pagecache keeps files that are only appended to from filling the system's cache. That memory counts
// against a container's limit, and a page that was just freed costs a fraction of a new one.
//
// All of it is advice: nothing is made durable, and a failure shows in the next sync.
package pagecache

const (
	step = 4 << 20
	// kept is how much of a file's end stays cached, for whoever follows it.
	kept = 4 * step
)

// Trail follows the end of a file that is being appended to. Its zero value is ready.
type Trail struct {
	unflushed int
	flushed   int64 // the offset up to which writing back has begun
	dropped   int64
}

// Due counts bytes that were appended, and reports whether it is time for Advance.
func (t *Trail) Due(written int) bool {
	t.unflushed += written
	return t.unflushed >= step
}

// Advance begins to write back the file's new bytes, which shortens the next sync, and drops its older ones.
func (t *Trail) Advance(fd uintptr, size int64) {
	if t.flushed == 0 || size < t.flushed {
		t.flushed = max(size-int64(t.unflushed), 0)
		t.dropped = t.flushed
	}
	startWriteBack(fd, t.flushed, size-t.flushed)
	t.flushed, t.unflushed = size, 0
	if end := (size - kept) / step * step; end > t.dropped {
		drop(fd, t.dropped, end-t.dropped)
		t.dropped = end
	}
}

// Drop frees the pages of a file that has been synced.
func Drop(fd uintptr) { drop(fd, 0, 0) }
