package config

import (
	"fmt"
	"io"
	"unique"
)

const mask = "xxxxx"

// Secret is a password. It prints, marshals and logs as a mask. The zero Secret
// is empty, and Secrets of equal text are equal.
type Secret struct {
	// fmt bypasses the methods of a value in an unexported field, but shows a
	// handle only as an address.
	text unique.Handle[string]
}

// NewSecret wraps text.
func NewSecret(text string) Secret {
	if text == "" {
		return Secret{}
	}
	return Secret{unique.Make(text)}
}

// Reveal returns the password itself.
func (s Secret) Reveal() string {
	if s == (Secret{}) {
		return ""
	}
	return s.text.Value()
}

// String returns the mask.
func (Secret) String() string { return mask }

// Format writes the mask, whatever the verb.
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, mask) }

// MarshalText returns the mask.
func (Secret) MarshalText() ([]byte, error) { return []byte(mask), nil }
