package mysqljson

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/mysql/sqlescape"
)

var awkwardWords = []string{
	"", "a", "b", "ab", "last", "1", "a.b", "a b", "[0]", "*", "$", `q"q`, `back\slash`, `\`, "o'clock",
	"é", "😀", "\x00", "\n\t\x1f\x7f", "2.50", "\u2028", "a-b",
}

// generator makes SQL expressions.
type generator struct{ *rand.Rand }

func newGenerator() generator { return generator{rand.New(rand.NewPCG(*seed, 0))} }

func quote(text string) string { return string(sqlescape.AppendString(nil, []byte(text))) }

func (g generator) word() string { return awkwardWords[g.IntN(len(awkwardWords))] }

func (g generator) digits(count int) string {
	digits := make([]byte, count)
	for i := range digits {
		digits[i] = "0000123456789"[g.IntN(13)]
	}
	return string(digits)
}

func (g generator) double() string {
	number := math.Float64frombits(g.Uint64())
	switch g.IntN(4) {
	case 0:
		return fmt.Sprintf("%se%d", g.digits(1+g.IntN(17)), g.IntN(70)-40)
	case 1:
		number = g.NormFloat64() * math.Pow10(g.IntN(40)-20)
	case 2:
		number = float64(g.IntN(1e6)) / 100
	}
	if math.IsNaN(number) || math.IsInf(number, 0) {
		number = 0
	}
	return strconv.FormatFloat(number, 'e', -1, 64)
}

func (g generator) scalar(typed bool) string {
	kinds, sign := 4, []string{"", "-"}[g.IntN(2)]
	if typed {
		kinds = 10
	}
	switch g.IntN(kinds) {
	case 0:
		return []string{"NULL", "TRUE", "FALSE"}[g.IntN(3)]
	case 1:
		return fmt.Sprintf("CAST('%s%d' AS JSON)", sign, g.Int64()>>g.IntN(64))
	case 2:
		return g.double()
	case 3:
		return quote(g.word() + g.word())
	case 4:
		return fmt.Sprintf("CAST(%d AS %s)", g.Uint64()>>g.IntN(64), []string{"SIGNED", "UNSIGNED"}[g.IntN(2)])
	case 5:
		return sign + g.digits(1+g.IntN(35)) + "." + g.digits(g.IntN(31))
	case 6:
		return fmt.Sprintf("DATE'%04d-%02d-%02d'", g.IntN(10000), g.IntN(13), g.IntN(32))
	case 7:
		return fmt.Sprintf("TIME'%s%d:%d:%d.%s'", sign, g.IntN(630), g.IntN(60), g.IntN(60), g.digits(6))
	case 8:
		return fmt.Sprintf("TIMESTAMP'%04d-%d-%d %d:59:01.%s'", g.IntN(10000), g.IntN(13), g.IntN(32), g.IntN(24), g.digits(6))
	default:
		return "x'" + g.digits(2*g.IntN(130)) + "'"
	}
}

func (g generator) value(depth int, typed bool) string {
	if depth == 0 || g.IntN(2) == 0 {
		return g.scalar(typed)
	}
	return g.container(depth, typed)
}

func (g generator) container(depth int, typed bool) string {
	isObject, members := g.IntN(2) == 0, make([]string, g.IntN(6))
	for i := range members {
		if members[i] = g.value(depth-1, typed); isObject {
			members[i] = quote(g.word()) + "," + members[i]
		}
	}
	if isObject {
		return "JSON_OBJECT(" + strings.Join(members, ",") + ")"
	}
	return "JSON_ARRAY(" + strings.Join(members, ",") + ")"
}

// path mostly leads to something in the decoded document, and otherwise to just beside it.
func (g generator) path(document any) string {
	var member any
	var leg string
	switch container := document.(type) {
	case map[string]any:
		key := g.word()
		for tries := g.IntN(60); tries > 0 && container[key] == nil; tries-- {
			key = g.word()
		}
		member, leg = container[key], "."+string(appendQuoted(nil, []byte(key)))
	case []any:
		index := g.IntN(len(container) + 2)
		if leg = fmt.Sprintf("[%d]", index); g.IntN(3) == 0 {
			leg, index = fmt.Sprintf("[last-%d]", index), len(container)-1-index
		}
		if index >= 0 && index < len(container) {
			member = container[index]
		}
	default:
		return []string{"", "", "", "", "", "", "[0]", "[last]"}[g.IntN(8)]
	}
	if _, isArray := document.([]any); !isArray && g.IntN(10) == 0 {
		leg = "[0]" + leg
	}
	if g.IntN(4) == 0 {
		return leg
	}
	return leg + g.path(member)
}
