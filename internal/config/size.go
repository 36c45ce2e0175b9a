package config

import (
	"math"
	"regexp"
	"strconv"
	"strings"
)

const mebibyte = 1 << 20

var sizeSyntax = regexp.MustCompile(`^(\d+(?:\.\d+)?) *(?:([kmgt])i?)?b?$`)

// size reads a number of bytes. Every unit is a power of 1024, however it is spelt.
func (v value) size() (int64, bool) {
	text, ok := v.text()
	if !ok {
		return 0, false
	}
	if match := sizeSyntax.FindStringSubmatch(strings.ToLower(text)); match != nil {
		number, err := strconv.ParseFloat(match[1], 64)
		bytes := math.Ceil(math.Ldexp(number, 10*strings.Index(" kmgt", match[2])))
		if err == nil && bytes < 1<<62 {
			return int64(bytes), true
		}
	}
	v.fail("%s is not a size; write it like 512MiB or 2GiB", v.shown())
	return 0, false
}
