package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestRules(t *testing.T) {
	text := sample + `    hash-key: 0123456789abcdef
    rules:
      - tables: shop.customers
        to: "{schema}_copy.` + "`a.b``c`" + `_{table}"
        merge: true
        ignore: [delete, drop]
        ddl: approve
        exclude: password
        where: country = 'DE'
        mask: {email: hash, card: {keep-last: 4}, note: null, city: {constant: x}, zip: {constant: ""}}
      - {tables: "shop.*", include: [id, name]}
`
	feed := mustLoad(t, text).Changefeeds["events"]
	equal(t, feed.HashKey.Reveal(), "0123456789abcdef")
	equal(t, feed.Rules, []Rule{{
		Tables: filter(t, "shop.customers"), To: Route{"{schema}_copy", "a.b`c_{table}"}, Merge: true,
		Ignore: []string{IgnoreDelete, IgnoreDrop}, ApproveDDL: true, Exclude: []string{"password"}, Where: "country = 'DE'",
		Masks: []Mask{
			{Column: "email", Kind: MaskHash}, {Column: "card", Kind: MaskKeepLast, Keep: 4}, {Column: "note", Kind: MaskNull},
			{Column: "city", Kind: MaskConstant, Constant: "x"}, {Column: "zip", Kind: MaskConstant},
		},
	}, {Tables: filter(t, "shop.*"), Include: []string{"id", "name"}}})
	equal(t, validate(compileSchema(t), text), nil)
}

func TestMistakesInRules(t *testing.T) {
	for keys, want := range map[string]string{
		"mask: {a: hash}":                        "needs a key",
		"mask: {a: hush}":                        `did you mean "hash"`,
		"mask: {a: keep-last}":                   "needs a value",
		"mask: {a: {keep-last: 0}}":              "from 1 to 1024",
		"mask: {a: {keep-last: 1, constant: x}}": "takes one of",
		"mask: {a: null, A: null}":               "given twice",
		"mask: {a: null}, exclude: A":            "masked, but not delivered",
		"mask: {a: null}, include: b":            "masked, but not delivered",
		"include: a, exclude: b":                 "cannot go with include",
		"include: []":                            "is empty",
		"ignore: inserts":                        "use one of delete, truncate, drop",
		"to: report":                             "needs a database and a table",
		"to: 'a.{tabel}'":                        "needs a database and a table",
		"to: mysql.user":                         "cannot take tables",
		"wher: a":                                `did you mean "where"`,
	} {
		_, err := load(t, sample+"    rules: [{tables: shop.t, "+keys+"}]")
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", keys, err, want)
		}
	}
	_, err := load(t, sample+"    hash-key: hunter2")
	if text := fmt.Sprint(err); !strings.Contains(text, "too short") || strings.Contains(text, "hunter2") {
		t.Errorf("a short key gives %v", err)
	}
}

func TestFirstRuleThatSaysSoDecides(t *testing.T) {
	feed := mustLoad(t, `
sources: {s: {uri: "postgres://u@h/d"}}
changefeeds:
  c:
    source: s
    tables: "public.*"
    sink: {uri: "mysql://u@h"}
    rules:
      - {tables: "public.*", merge: true}
      - {tables: public.exact, to: first.t, unstorable: stop}
      - {tables: "public.*", to: "second.{table}", unstorable: nearest}
`).Changefeeds["c"]
	equal(t, []string{feed.Routing("public", "exact").Schema, feed.Unstorable("public", "exact")}, []string{"first", UnstorableStop})
	equal(t, []string{feed.Routing("public", "other").Schema, feed.Unstorable("public", "other")}, []string{"second", UnstorableNearest})
}
