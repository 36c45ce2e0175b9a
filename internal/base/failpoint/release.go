//go:build !failpoints

package failpoint

// Hit marks a step at which a test may inject a fault.
func Hit(string) error { return nil }
