//go:build !linux

package programpages

func resident() int { return 0 }

func release() {}
