package shape

import (
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlddl"
)

// history takes tables through statements as a changefeed does.
type history struct {
	t        *testing.T
	rules    *Rules
	tables   catalog
	lineages map[change.Name]*Lineage
}

func newHistory(t *testing.T, rules string) *history {
	table := define(t, "id int NOT NULL, email varchar(40), ssn varchar(40), note varchar(40), PRIMARY KEY (id), KEY both_of (note, ssn)")
	h := &history{t, rulesOf(t, rules), catalog{table.Name: table.WithoutCreate()}, map[change.Name]*Lineage{}}
	h.tables[named("")] = &change.Table{Name: named(""), Charset: "utf8mb4", Collation: "utf8mb4_0900_ai_ci"}
	h.lineages[table.Name] = h.rules.Accept(table, h.rules.Described(table, nil, NoPast), false)
	return h
}

// run returns what the sink gets of a statement, or "-" for nothing, or why a table starts over.
func (h *history) run(statement string) (outcome string) {
	h.t.Helper()
	ddl, err := mysqlddl.Interpret([]byte(statement), mysqlddl.Settings{Session: change.Session{Database: "db"}}, h.tables)
	if err != nil {
		h.t.Fatalf("%s: %v", statement, err)
	}
	followed := h.rules.Follow(ddl, func(name change.Name) Past { return Past{h.tables[name] != nil, h.tables[name], h.lineages[name]} })
	if outcome = string(followed.DDL.Statement); followed.Muted {
		outcome = "-"
	}
	for _, effect := range ddl.Effects {
		sequel := followed.Sequels[effect.Name]
		h.tables[effect.Name], h.lineages[effect.Name] = effect.Table, sequel.Lineage
		switch {
		case effect.Table == nil:
			delete(h.tables, effect.Name)
		case sequel.StartsOver:
			outcome = "starts over: " + h.rules.Doubt(effect.Table, sequel.Lineage)
		default:
			h.lineages[effect.Name] = h.rules.Accept(effect.Table, sequel.Lineage, false)
		}
	}
	return outcome
}

func TestStatementsAreShaped(t *testing.T) {
	const (
		hiding    = "{tables: db.t, mask: {email: hash}, exclude: [ssn]}"
		excluding = "{tables: db.t, exclude: [ssn]}"
		including = "{tables: db.t, include: [id, email, ssn, note]}"
		filtering = "{tables: db.t, where: note <> ''}"
		unlike    = "{tables: db.t, mask: {email: {keep-last: 4}, note: hash}, exclude: [ssn]}"
		computed  = "{tables: db.t, where: g > 1}"
		addG      = "ALTER TABLE t ADD g INT AS (LENGTH(note)) STORED; "
		again     = "starts over: "
	)
	for _, c := range []struct{ rules, statements, want string }{
		{hiding, "ALTER TABLE t ADD a INT AFTER ssn", "ALTER TABLE t ADD a INT AFTER `email`"},
		{hiding, "ALTER TABLE t ADD (a INT DEFAULT 1, b INT AS (ssn + 1)), ADD KEY (b)", "ALTER TABLE t ADD a INT DEFAULT 1"},
		{hiding, "ALTER TABLE t MODIFY email VARCHAR(50) DEFAULT 'hush' COMMENT 'c' /* hush */", "ALTER TABLE t MODIFY email VARCHAR(50) COMMENT 'c'"},
		{hiding, "ALTER TABLE t ALTER ssn SET DEFAULT 'hush', ADD CHECK (ssn <> 'hush')", "-"},
		{hiding, "DROP INDEX both_of ON t", "-"},
		{hiding, "CREATE INDEX e ON t (email)", "CREATE INDEX e ON t (email)"},
		{hiding, "ALTER TABLE t ADD /*!80000 a INT /*!80023 INVISIBLE */, MODIFY ssn VARCHAR(9)", "ALTER TABLE t ADD /*!80000 a INT /*!80023 INVISIBLE */"},
		{hiding, "ALTER TABLE t DROP ssn", again}, // the index that is left on note is new to the sink
		{hiding, "ALTER TABLE t MODIFY email VARCHAR(30)", again},
		{hiding, "ALTER TABLE t CONVERT TO CHARACTER SET latin1", again},
		{hiding, "ALTER TABLE t DROP email; ALTER TABLE t ADD email VARCHAR(40)", "ALTER TABLE t ADD email VARCHAR(40)"},
		{hiding, "ALTER TABLE t DROP email; ALTER TABLE t ADD email VARCHAR(40) DEFAULT 'hush'", again},
		{hiding, "ALTER TABLE t CHANGE ssn s VARCHAR(40)", again + "column `ssn`, which the rules hide, is now called `s`"},
		{hiding, "ALTER TABLE t RENAME COLUMN ssn TO s; ALTER TABLE t RENAME COLUMN s TO z", again + "column `ssn`, which the rules hide, is now called `z`"},
		{hiding, "RENAME TABLE t TO u; RENAME TABLE u TO v; ALTER TABLE v MODIFY ssn VARCHAR(50)", "-"},
		{hiding, "CREATE TABLE _t_gho LIKE t; ALTER TABLE _t_gho MODIFY ssn VARCHAR(50)", "-"},
		{hiding, "CREATE TABLE __t_new (id INT, ssn INT DEFAULT 7, email TEXT)", "CREATE TABLE __t_new ( id INT, email TEXT )"},
		{hiding, "CREATE TABLE _t_new (id INT, tax INT, email TEXT)", again + "a rule hides `ssn`"},
		{hiding, "CREATE TABLE _t_del (id INT)", "CREATE TABLE _t_del ( id INT )"},
		{hiding, "CREATE TABLE _t_ghc (id INT, hint TEXT)", "CREATE TABLE _t_ghc (id INT, hint TEXT)"},
		{hiding, "CREATE TABLE _t_ghc (id INT, ssn TEXT)", again + "the table is new"},
		{hiding, "CREATE TABLE _x_new (id INT)", again + "the table is new"},
		{excluding, "CREATE TABLE u (id INT)", "CREATE TABLE u (id INT)"},
		{excluding, "CREATE TABLE u (ssn INT)", again + "the table is new"},
		{including, "ALTER TABLE t ADD a INT DEFAULT 7", "-"},
		{including, "ALTER TABLE t ADD a INT; CREATE TABLE u LIKE t", again + "the table is new"},
		{including, "ALTER TABLE t RENAME COLUMN note TO n", again + "column `note`, which the rules include, is now called `n`"},
		{unlike, "ALTER TABLE t DROP email, RENAME COLUMN ssn TO email", again + "column `ssn` is now called `email`, which the rules hide in another way"},
		{unlike, "ALTER TABLE t DROP email, RENAME COLUMN note TO email", again + "column `note` is now called `email`, which the rules hide in another way"},
		{computed, addG + "ALTER TABLE t MODIFY note CHAR(40)", again},
		{computed, addG + "ALTER TABLE t CONVERT TO CHARACTER SET latin1", again},
		{computed, addG + "ALTER TABLE t MODIFY note VARCHAR(50)", "ALTER TABLE t MODIFY note VARCHAR(50)"},
		{filtering, "ALTER TABLE t ADD a INT /* kept */", "ALTER TABLE t ADD a INT /* kept */"},
		{filtering, "ALTER TABLE t MODIFY note VARCHAR(40) COLLATE utf8mb4_bin", again},
		{filtering, "ALTER TABLE t ADD n INT AUTO_INCREMENT UNIQUE", again},
		{filtering, "ALTER TABLE t RENAME COLUMN note TO email, RENAME COLUMN email TO note", again + "column `note`, which the row filter reads"},
	} {
		h, got := newHistory(t, c.rules), ""
		for statement := range strings.SplitSeq(c.statements, "; ") {
			got = h.run(statement)
		}
		if got != c.want && (len(c.want) <= len(again) || !strings.HasPrefix(c.want, again) || !strings.HasPrefix(got, c.want)) {
			t.Errorf("%s\n got %s\nwant %s", c.statements, got, c.want)
		}
	}
}

func TestAColumnThatCameUnseenIsDoubted(t *testing.T) {
	h := newHistory(t, "{tables: db.t, exclude: [ssn]}")
	lineage := h.rules.Interrupt(h.tables[named("t")], h.lineages[named("t")])
	if doubt := h.rules.Doubt(h.tables[named("t")], lineage); doubt != "" {
		t.Errorf("an unchanged table is doubted: %s", doubt)
	}
	if doubt := h.rules.Doubt(define(t, "id int, old_ssn int, ssn int"), lineage); !strings.Contains(doubt, "got `old_ssn`") {
		t.Errorf("the doubt is %q", doubt)
	}
}

func TestAWithheldColumnThatWentUnseenIsDoubted(t *testing.T) {
	h := newHistory(t, "{tables: db.t, include: [id, note]}")
	lineage := h.rules.Interrupt(h.tables[named("t")], h.lineages[named("t")])
	if doubt := h.rules.Doubt(define(t, "id int, email text, note text"), lineage); !strings.Contains(doubt, "lost `ssn`") {
		t.Errorf("the doubt is %q", doubt)
	}
}

func TestAShadowThatIsFoundMadeIsDoubted(t *testing.T) {
	suspects := rulesOf(t, "{tables: db.t, exclude: [ssn]}").Listed([]change.Name{named("t"), named("_t_gho"), named("u"), named("_u_gho")})
	if len(suspects) != 1 || !suspects[named("_t_gho")].IsSwapped() {
		t.Errorf("the suspects are %v", suspects)
	}
}

func TestAPartOfAHiddenValueIsNotShownThroughADefault(t *testing.T) {
	rules, table := rulesOf(t, "{tables: db.t, exclude: [ssn], mask: {card: {keep-last: 4}}}"), define(t, "id int, ssn text, card text DEFAULT (ssn)")
	if s, err := rules.Compile(table, rules.Described(table, nil, NoPast)); err != nil || !s.isWithheld("card") {
		t.Errorf("card is not withheld: %v", err)
	}
}
