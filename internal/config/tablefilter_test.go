package config

import (
	"path"
	"testing"

	"pgregory.net/rapid"
)

func filter(t *testing.T, patterns ...string) TableFilter {
	t.Helper()
	f, err := NewTableFilter(patterns)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestTableFilter(t *testing.T) {
	patterns := []string{"!shop.tmp_*", "shop.*", "eu-?.orders", "!eu-9.*", "`a.b`.`c*``d`", "`x y`*.t"}
	f := filter(t, patterns...)
	equal(t, f.Patterns(), patterns)
	for _, c := range []struct {
		schema, table   string
		match, mayMatch bool
	}{
		{"shop", "orders", true, true},
		{"shop", "a.b/c\n", true, true},
		{"shop", "tmp_1", false, true},
		{"Shop", "orders", false, false},
		{"shop2", "orders", false, false},
		{"eu-é", "orders", true, true},
		{"eu-10", "orders", false, false},
		{"eu-9", "orders", false, false},
		{"a.b", "c*`d", true, true},
		{"a.b", "cc`d", false, true},
		{"x yz", "t", true, true},
	} {
		if match, may := f.Match(c.schema, c.table), f.MayMatchSchema(c.schema); match != c.match || may != c.mayMatch {
			t.Errorf("got %t and %t for %+v", match, may, c)
		}
	}
}

func TestSystemSchemasNeverMatch(t *testing.T) {
	for _, schema := range []string{"mysql", "sys", "information_schema", "performance_schema", "tailrace"} {
		if f := filter(t, "*.*", schema+".t"); f.Match(schema, "t") || f.MayMatchSchema(schema) {
			t.Errorf("%s matches", schema)
		}
	}
}

func TestBadPatterns(t *testing.T) {
	for _, text := range []string{"", "shop", "shop.", ".t", "a.b.c", "`a.b", "a.*, b.*", "a.%", "“a.*”", "!a.b"} {
		if _, err := NewTableFilter([]string{text}); err == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}

func TestWildcardsAgreeWithPathMatch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		wildcards := rapid.StringMatching(`[ab*?]{1,6}`).Draw(t, "pattern")
		name := rapid.StringMatching(`[ab]{1,6}`).Draw(t, "name")
		f, err := NewTableFilter([]string{"db." + wildcards})
		want, _ := path.Match(wildcards, name)
		if err != nil || f.Match("db", name) != want {
			t.Fatalf("want %t; error %v", want, err)
		}
	})
}

func TestBeyond(t *testing.T) {
	beyond, within := filter(t, "shop.a", "shop.b*", "shop.tmp_1", "blog.*", "!shop.bad").Beyond(filter(t, "shop.*", "!shop.tmp_*"))
	equal(t, beyond, []string{"shop.tmp_1", "blog.*"})
	equal(t, within, []string{"shop.a", "shop.b*"})
}
