package mysqljson

import "testing"

func TestMayEqual(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{`1`, `1.0`}: true,
		{`{"a": [1.50, 0]}`, `{"a": [1.5, -0.0]}`}: true,
		{`[1e2, "x"]`, `[100, "x"]`}:               true,
		{`[1.0, "x"]`, `[1, "y"]`}:                 false,
		{`[1.0, 2]`, `[1, 3]`}:                     false,
		{`[1]`, `[1, 1]`}:                          false,
		{`[10]`, `[1]`}:                            false,
		{`true`, `1`}:                              false,
	} {
		if got := MayEqual([]byte(pair[0]), []byte(pair[1])); got != want {
			t.Errorf("%s: got %t", pair, got)
		}
	}
}
