//go:build soak

package simulation

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const maxPassedOver = 5

// Each bug is built in through an overlay, so neither the product nor the working tree ever holds it.
func TestBreakagesAreCaught(t *testing.T) {
	firstFailure := regexp.MustCompile(`(?s)--- FAIL: TestManyHistories/(\d+).*?FAILURE: ([^\n]*)`)
	for _, b := range breakages {
		t.Run(b.invariant, func(t *testing.T) {
			path, text := b.apply(t)
			broken, overlay := filepath.Join(t.TempDir(), "broken.go"), filepath.Join(t.TempDir(), "overlay.json")
			mapping, err := json.Marshal(map[string]any{"Replace": map[string]string{path: broken}})
			if err := errors.Join(err, os.WriteFile(broken, []byte(text), 0o600), os.WriteFile(overlay, mapping, 0o600)); err != nil {
				t.Fatal(err)
			}
			// A history in which one of the product's own guards meets the bug first is no catch, and is passed over.
			for passedOver := []string{"none"}; len(passedOver) <= maxPassedOver; {
				output, err := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet", "off", "-tags", "soak", "-count", "1", "-failfast",
					"-run", `^TestManyHistories$/^\d?\d?\d$`, "-skip", "^TestManyHistories$/^("+strings.Join(passedOver, "|")+")$", ".").CombinedOutput()
				caught := firstFailure.FindSubmatch(output)
				if caught == nil {
					t.Fatalf("no history caught it: %v\n%.4000s", err, output)
				}
				if t.Logf("history %s: %.300s", caught[1], caught[2]); regexp.MustCompile(b.failure).Match(caught[2]) {
					return
				}
				passedOver = append(passedOver, string(caught[1]))
			}
			t.Error("all those histories failed for other reasons")
		})
	}
}
