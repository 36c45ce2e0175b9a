//go:build linux

package programpages

import (
	"testing"
	"unicode"
)

func TestReleasedPagesComeBackWhenUsed(t *testing.T) {
	count := func() (letters int) {
		for r := range unicode.MaxRune {
			if unicode.IsLetter(r) {
				letters += len(string(unicode.ToUpper(r)))
			}
		}
		return letters
	}
	want, before := count(), resident()
	release()
	if after := resident(); after >= before {
		t.Errorf("%d bytes were resident, and %d are", before, after)
	}
	if got := count(); got != want {
		t.Errorf("got %d, want %d", got, want)
	}
}
