//go:build soak

package mysql

import (
	"os"
	"os/exec"
	"testing"
)

// TestOtherVersions runs all other tests again, against each other release of MySQL.
func TestOtherVersions(t *testing.T) {
	for _, release := range []string{"8.0", "9"} {
		t.Run(release, func(t *testing.T) {
			output, err := exec.CommandContext(t.Context(), os.Args[0], "-mysql="+release, "-test.skip=^TestOtherVersions$").CombinedOutput()
			if err != nil {
				t.Errorf("%v\n%s", err, output)
			}
		})
	}
}
