package diskspace

import "github.com/cockroachdb/pebble/v2/vfs"

// countedFile counts the bytes by which writes lengthen a file. Writes to one file must not overlap in time.
type countedFile struct {
	vfs.File
	view     *countedFS
	size     int64
	position int64 // of the next Read or Write
}

func (f *countedFile) Read(p []byte) (int, error) {
	n, err := f.File.Read(p)
	f.position += int64(n)
	return n, err
}

func (f *countedFile) Write(p []byte) (int, error) {
	n, err := f.write(p, f.position, func(rest []byte, _ int64) (int, error) { return f.File.Write(rest) })
	f.position += int64(n)
	return n, err
}

func (f *countedFile) WriteAt(p []byte, offset int64) (int, error) {
	return f.write(p, offset, f.File.WriteAt)
}

func (f *countedFile) write(p []byte, offset int64, put func([]byte, int64) (int, error)) (int, error) {
	admitted := max(0, offset+int64(len(p))-f.size)
	if admitted > 0 {
		if err := f.view.policy.admit(admitted); err != nil {
			return 0, err
		}
	}
	written := 0
	err := f.view.policy.attempt(func() error {
		n, err := put(p[written:], offset+int64(written))
		written += n
		return err
	})
	size := f.size
	if written > 0 {
		size = max(size, offset+int64(written))
	}
	if err != nil {
		// A WriteAt that fails midway may not say how far it got.
		if info, statErr := f.Stat(); statErr == nil {
			size = info.Size()
		}
	}
	f.view.space.used.Add(size - f.size - admitted)
	f.size = size
	return written, err
}

func (f *countedFile) Sync() error { return f.view.policy.attempt(f.File.Sync) }

func (f *countedFile) SyncData() error { return f.view.policy.attempt(f.File.SyncData) }

func (f *countedFile) SyncTo(length int64) (fullSync bool, err error) {
	err = f.view.policy.attempt(func() (err error) {
		fullSync, err = f.File.SyncTo(length)
		return err
	})
	return fullSync, err
}
