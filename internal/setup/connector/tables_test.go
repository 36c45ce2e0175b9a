package connector

import (
	"flag"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
)

func names(texts ...string) (names []change.Name) {
	for _, text := range texts {
		schema, table, _ := strings.Cut(text, ".")
		names = append(names, change.Name{Schema: schema, Table: table})
	}
	return names
}

func TestListsBecomePatterns(t *testing.T) {
	shop := names("shop.orders", "shop.orders_12", "shop.Secrets", "shop.log_7", "shop.log_keep", "hr.pay")
	for _, c := range []struct {
		lists  Properties
		tables []change.Name
		want   string
		blocks bool
	}{
		{Properties{}, nil, "*.*", false},
		{Properties{"database.include.list": "shop, hr"}, nil, "shop.* hr.*", false},
		{Properties{"table.whitelist": `shop.orders,^shop\.(a|bc)$`}, nil, "shop.orders shop.a shop.bc", false},
		{Properties{"table.include.list": `shop.*`}, nil, "shop*.*", false},
		{Properties{"table.include.list": `shop.*,hr\.pay`, "database.include.list": "shop"}, nil, "shop.*", false},
		{Properties{"table.include.list": `.*\.t[12],my db\..+`, "database.include.list": "s_.,my db"}, nil, "s_?.t1 `my db`.t1 s_?.t2 `my db`.t2 `my db`.*", false},
		{Properties{"table.include.list": `shop\.orders_\d+`}, nil, "", true},
		{Properties{"table.include.list": `shop\.orders_\d+`}, shop, "shop.orders_12", false},
		{Properties{"table.include.list": `SHOP\.orders`}, shop, "SHOP.orders shop.orders", false},
		{Properties{"table.include.list": `shop\.(?!log).*`}, shop, "*.*", true},
		{Properties{"table.include.list": `${env:TABLES}`}, shop, "*.*", true},
		{Properties{"database.exclude.list": "hr"}, shop, "*.* !hr.*", false},
		{Properties{"database.exclude.list": "hr"}, nil, "*.* !hr.*", true},
		{Properties{"table.exclude.list": `shop\.secrets`}, shop, "*.* !shop.secrets !shop.Secrets", true},
		{Properties{"table.exclude.list": `shop\.orders_\d+`}, shop, "*.* !shop.orders_*", false},
		{Properties{"table.exclude.list": `shop\.log_\d+,hr.*`}, shop, "shop.orders shop.orders_12 shop.Secrets shop.log_keep", false},
	} {
		c.lists["topic.prefix"] = "p"
		file := Translate(c.lists, Options{Tables: c.tables}).File
		if got := strings.Join(file.Tables, " "); got != c.want || file.Withheld != c.blocks {
			t.Errorf("%v gives %q, withheld %t; want %q, %t", c.lists, got, file.Withheld, c.want, c.blocks)
		}
	}
}

// The patterns take exactly the connector's tables of those that exist, and none of those to come that it would not.
func TestPatternsNeverTakeMoreThanTheLists(t *testing.T) {
	piece := rapid.SampledFrom([]string{"a", "b", "1", ".", ".*", ".+", "[ab]", `\d+`, "a?", "(a|bb)", "[a-z]*", `\w`, "[^.]+", "b{2}"})
	part := rapid.Map(rapid.SliceOfN(piece, 1, 3), func(pieces []string) string { return strings.Join(pieces, "") })
	qualified := rapid.Custom(func(t *rapid.T) string {
		return part.Draw(t, "schema") + rapid.SampledFrom([]string{`\.`, ".", "[.]", ""}).Draw(t, "dot") + part.Draw(t, "table")
	})
	var all []change.Name
	words := []string{"a", "b", "1", "ab", "bb", "a1", "abb", "b11"}
	for _, schema := range words {
		for _, table := range words {
			all = append(all, change.Name{Schema: schema, Table: table})
		}
	}
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		properties := Properties{"topic.prefix": "p"}
		list := func(key string, entry *rapid.Generator[string]) nameList {
			properties[key] = strings.Join(rapid.SliceOfN(entry, 0, 2).Draw(t, key), ",")
			expressions, err := parseExpressions(properties[key], entry == qualified)
			if err != nil {
				t.Fatal(err)
			}
			return nameList{key, expressions}
		}
		s := selection{list("database.include.list", part), list("table.include.list", qualified), list("database.exclude.list", part), list("table.exclude.list", qualified)}
		existing := all[:rapid.IntRange(1, len(all)).Draw(t, "existing")]
		file := Translate(properties, Options{Tables: existing}).File
		filter, _ := config.NewTableFilter(file.Tables)
		for _, name := range all {
			if got, want := filter.Match(name.Schema, name.Table), s.takes(name); got != want && (got || slices.Contains(existing, name)) {
				t.Fatalf("%v takes %s: %t", file.Tables, name, got)
			}
		}
	})
}
