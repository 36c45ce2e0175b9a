package mysqljson

import (
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestCompactText(t *testing.T) {
	for value, want := range map[string]string{
		`{"a b": [1, 2.5, -0.0, 100.0, 0.001], "c": "x, \" 1e15"}`: `{"a b":[1,2.5,-0.0,100.0,0.001],"c":"x, \" 1e15"}`,
		`[1e21, 10000000.0, -12345678.5, 18446744073709551615]`:    `[1000000000000000000000,10000000,-12345678.5,18446744073709551615]`,
		`0.0001`:                                           `0.000100000000000000004792173602385929598312941379845142364501953125`,
		`-0.0000000000000012345678901234568`:               `-0.000000000000001234567890123456778492492974891237610033276300529336833022853170405142009258270263671875`,
		`[0.00010, 1E21, 1e999]`:                           `[0.00010,1E21,1e999]`,
		`"\u001f\\u001f\u000b"`:                            `"\u001F\\u001f\u000B"`,
		"\x00\x0c\x02\x1fa":                                `"\u001Fa"`,
		"\x00\x0f\x0f\x02\x00\xff":                         `"AP8="`,
		"\x00\x0f\x0b\x08\x20\xa1\x07\x0a\x00\x00\x00\x00": `"00:00:10.5"`,
		"\x00\x0f\x0b\x08\x00\x00\x00\x0a\x00\x00\x00\x00": `"00:00:10"`,
	} {
		dst, input := make([]byte, 0, 256), []byte(value)
		if got, err := AppendCompactText(dst, input); err != nil || string(got) != want {
			t.Errorf("%q gives %s, %v; want %s", value, got, err, want)
		}
		if count := testing.AllocsPerRun(3, func() { _, _ = AppendCompactText(dst, input) }); count > 0 && !strings.Contains(value, "1e999") {
			t.Errorf("%q takes %v allocations", value, count)
		}
	}
}

func TestCompactTextHasTheExactValueOfADouble(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		number := math.Ldexp(random.NormFloat64(), random.IntN(2090)-1074)
		if !needsAllDigits(number) {
			continue
		}
		got, err := AppendCompactText(nil, AppendDouble(nil, number))
		want := strings.TrimSuffix(strings.TrimRight(new(big.Rat).SetFloat64(number).FloatString(1074), "0"), ".")
		if err != nil || string(got) != want {
			t.Fatalf("%g gives %s, %v; want %s", number, got, err, want)
		}
	}
}

func TestCompactTextGrowsWithinBounds(t *testing.T) {
	value := "[" + strings.Repeat("5e-324, ", 20000) + "5e-324]"
	got, err := AppendCompactText(nil, []byte(value))
	if err != nil || len(got) > maxExpanded+len(value) || !strings.HasSuffix(string(got), ",5e-324]") {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
}
