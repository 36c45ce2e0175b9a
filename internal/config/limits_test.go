package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/base/allocation"
)

func repeated(count int, format string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestLargeFilesAreRead(t *testing.T) {
	patterns := mustLoad(t, edited(`["shop.*"]`, repeated(30_000, "\n      - warehouse_europe.customer_order_history_%06d")))
	equal(t, len(patterns.Changefeeds["reporting"].Tables.patterns), 30_000)

	for _, list := range []string{
		"[" + repeated(30_000, `"warehouse_europe.customer_order_history_%06d", `) + "]",
		"\n    - shop.*" + repeated(30_000, "\n    - \"!shop.order-history_%06d_*\""),
	} {
		if patterns := mustLoad(t, edited(`["shop.*"]`, list)).Changefeeds["reporting"].Tables.patterns; len(patterns) < 30_000 {
			t.Errorf("%.40q gives %d patterns", list, len(patterns))
		}
	}

	const feedInJSON = `"feed%d": {"source": "shop", "tables": ["a.b"], "sink": {"uri": "kafka://a"}},` + "\n"
	inJSON := mustLoad(t, `{"sources": {"shop": {"uri": "mysql://u@h"}}, "changefeeds": {`+repeated(maxKeysInMap, feedInJSON)+"}}")
	equal(t, len(inJSON.Changefeeds), maxKeysInMap)

	shared := "x-feed: &feed {source: shop, tables: [a.b, c.d], sink: {uri: \"kafka://a\"}}\n"
	changefeeds := mustLoad(t, shared+sample+repeated(maxKeysInMap-2, "  feed%d:\n    <<: *feed\n"))
	equal(t, len(changefeeds.Changefeeds), maxKeysInMap)
}

func TestLimits(t *testing.T) {
	nested := "x-0: &a0 [a, a, a, a, a, a, a, a]\n"
	for i := range 40 {
		nested += fmt.Sprintf("x-%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 7))
	}
	long := "x-long: &long " + strings.Repeat("a", 100_000) + "\n"
	for name, c := range map[string]struct{ text, want string }{
		"size":               {sample + strings.Repeat("#", maxFileSize), "larger than the 2MiB"},
		"brackets":           {sample + "x-a: " + strings.Repeat("[", 10_000), ":16: lists and maps are nested more than 32 deep"},
		"dashes":             {sample + "x-a:\n" + strings.Repeat("- ", 10_000) + "a", ":17: lists and maps are nested more than 32 deep"},
		"keys":               {sample + repeated(maxKeysInMap, "  feed%d: {}\n"), ":5014: a map has more than 5000 keys"},
		"keys in braces":     {sample + "x-a: {" + repeated(maxKeysInMap+1, "k%d: 1, ") + "}", ":16: a map has more than 5000 keys"},
		"bare keys":          {sample + "x-a: {" + repeated(maxKeysInMap+1, "k%d, ") + "}", ":16: more than 1000 keys and list items have no value"},
		"empty items":        {sample + "x-a:\n" + strings.Repeat("-\n", 20_000), ":1018: more than 1000 keys and list items have no value"},
		"empty keys":         {sample + "x-a:\n" + strings.Repeat("- a: # none\n  b:\n", 3000), "have no value"},
		"empty in braces":    {sample + "x-a: [" + strings.Repeat("{a, b: }, ", 3000) + "]", ":16: more than 1000 keys and list items have no value"},
		"long key":           {sample + "x-" + strings.Repeat("a", maxKeyPathSize) + ": [a]", ":16: this key and those above it are longer than 1024 bytes"},
		"long keys":          {sample + "x-a: " + strings.Repeat("{"+strings.Repeat("a", 400)+": ", 3) + "a}}}", ":16: this key and those above it"},
		"dashes in brackets": {sample + "x-a: [\n" + strings.Repeat("- ", 10_000) + "]", ":17: lists and maps are nested more than 32 deep"},
		"keys in brackets":   {sample + "x-a: [\n" + repeated(maxKeysInMap+1, " k%d: 1\n") + "]", ":5017: a map has more than 5000 keys"},
		"angles":             {sample + "x-a: a" + strings.Repeat("<", 10_000), ":16: more than 100 < follow each other"},
		"documents":          {sample + strings.Repeat("---\na\n", 1000), ":216: more than 100 lines start or end a YAML document"},
		"nested aliases":     {nested + sample, ":8: with its aliases written out, the file is larger than 8MiB"},
		"long alias":         {long + edited(`"shop.*"`, strings.Repeat("*long, ", 100)), ":9: with its aliases written out"},
	} {
		if _, err := load(t, c.text); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: want one problem, with %q; got %.300v", name, c.want, err)
		}
	}
}

func TestFileOfTinyPiecesIsRefusedInLittleMemory(t *testing.T) {
	for _, piece := range []string{"-\n", "a,", "a:\n", "[]", `""`, "&a ", "*a ", "? ", "#\n", " a\rb\r", "<", "\t\n"} {
		t.Run(piece, func(t *testing.T) {
			text := sample + "x-a:\n" + strings.Repeat(piece, (maxFileSize-1000)/len(piece))
			defer allocation.Watch(t, 0)()
			if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), "more than 200000 keys, values and punctuation marks") {
				t.Errorf("got %.300v", err)
			}
		})
	}
}

func TestTheListOfProblemsEnds(t *testing.T) {
	_, err := load(t, sample+repeated(1000, "key%d: 1\n"))
	lines := strings.Split(fmt.Sprint(err), "\n")
	equal(t, len(lines), maxProblems+1)
	equal(t, strings.HasSuffix(lines[maxProblems], "there are more problems than these 100"), true)
}
