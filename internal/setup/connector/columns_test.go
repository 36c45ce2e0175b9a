package connector

import (
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

func TestColumnSettingsBecomeRules(t *testing.T) {
	users := &change.Table{Name: change.Name{Schema: "shop", Table: "users"}, Key: []int{0}, Columns: []change.Column{
		{Name: "id", Type: change.Int}, {Name: "Email", Type: change.VarChar}, {Name: "ssn", Type: change.Char}, {Name: "born", Type: change.Date},
	}}
	options := Options{Tables: []change.Name{users.Name}, Definitions: map[change.Name]*change.Table{users.Name: users}}
	const hash = "column.mask.hash.v2.SHA-256.with.salt.pepper"
	for _, c := range []struct {
		more         Properties
		want, blocks string
	}{
		{Properties{"column.exclude.list": `shop.users.ssn, shop\.users\.BORN`}, `exclude: ["ssn", "born"]`, ""},
		{Properties{"column.exclude.list": `shop.users.(ssn|born)`}, `exclude: ["ssn", "born"]`, ""},
		{Properties{"column.exclude.list": `.*\.ssn`}, `exclude: ["ssn"]`, "added later"},
		{Properties{"column.exclude.list": `shop.users.later`}, "", "added later"},
		{Properties{"column.exclude.list": `shop.users.id`}, `exclude: ["id"]`, "key alone"},
		{Properties{"column.include.list": `shop.users.(id|e.*)`, "table.include.list": `shop\.users`}, `include: ["id", "Email"]`, ""},
		{Properties{"column.include.list": `shop.users.id`}, `include: ["id"]`, "a new one would be sent"},
		{Properties{"column.mask.with.3.chars": "shop.users.ssn", hash: "shop.users.email,shop.users.ssn"}, "Email: hash\n          ssn: {constant: \"***\"}", ""},
		{Properties{hash: "shop.users.email"}, `hash-key: "${HASH_KEY}"`, ""},
		{Properties{hash: "shop.users.born"}, "", "is not text"},
		{Properties{"column.truncate.to.3.chars": "shop.users.ssn"}, "", "sent whole"},
	} {
		translation := Translate(minimal(c.more), options)
		text, blocks := string(translation.File.Text()), ""
		for _, gap := range translation.Gaps {
			if text += gap.Key; gap.Blocks {
				blocks += gap.Consequence
			}
		}
		if !strings.Contains(text, c.want) || strings.Contains(text, "pepper") || !strings.Contains(blocks, c.blocks) || (blocks == "") != (c.blocks == "") {
			t.Errorf("%v gives %v:\n%s", c.more, translation.Gaps, text)
		}
	}
}
