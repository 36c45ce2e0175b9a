//go:build !linux

package pagecache

func startWriteBack(uintptr, int64, int64) {}

func drop(uintptr, int64, int64) {}
