//go:build soak

package sqltext

import (
	"os"
	"os/exec"
	"testing"
)

// TestMariaDB repeats the tests of values that both kinds of server have. Those of the others are the sink's.
func TestMariaDB(t *testing.T) {
	const shared = "^Test(ValuesAreStoredAndCompared|RandomFloats|FloatsWithAScale|EveryCharacterSet|ZeroDateIsNotNull)$"
	if output, err := exec.CommandContext(t.Context(), os.Args[0], "-mysql=mariadb", "-test.run="+shared).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}
