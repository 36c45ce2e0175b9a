package e2e

import (
	"strings"
	"testing"
)

func TestSealOfACutoverDoesNotPassForAnotherMigrations(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE done (id INT PRIMARY KEY); CREATE TABLE next (id INT PRIMARY KEY)")
	f := l.only(l.mysqlFeed(), "done")
	first := l.tailrace(nil, f)
	first.start()
	first.wait()

	second := l.tailrace(nil, l.only(f, "next"))
	until(t, "the first has stored its tables, and check warns of them", func() bool {
		return strings.Contains(second.command("check").stdoutOf(0), "of this name with other tables")
	})

	first.command("cutover", "--no-objects", briefQuiet).require(0)
	l.onTarget("CREATE TRIGGER now_in_use BEFORE INSERT ON done FOR EACH ROW SET NEW.id = NEW.id")
	report := first.command("check").stdoutOf(0)
	requireMentions(t, report, "was cut over", "delivers nothing")
	requireOmits(t, report, "DROP TRIGGER")

	requireMentions(t, second.command("check").stdoutOf(1), "cannot carry", l.db+".next")
	second.start()
	until(t, "the second has met the seal", func() bool { return second.status(f).Error != "" })
	second.command("wait", "--timeout=500ms").require(1, "cannot carry")
	second.command("cutover", "--no-objects", briefQuiet).require(1, "cannot carry")
}

func TestCheckpointsOfAnotherKindOfSourceAreLeftAlone(t *testing.T) {
	t.Parallel()
	l, postgres := newLab(t), newPostgresLabOn(t, sharedPostgres(t), sharedTarget(t))
	l.onSource("CREATE TABLE t (id INT PRIMARY KEY)")
	postgres.onSource("CREATE TABLE t (id int PRIMARY KEY)")
	f, namesake := l.mysqlFeed(), postgres.mysqlFeed()
	namesake.name = f.name
	first, second := l.tailrace(nil, f), postgres.tailrace(nil, namesake)
	first.catchUp()

	requireMentions(t, second.command("check").stdoutOf(1), "another source's changefeed")
	second.start()
	until(t, "the second has read the checkpoints", func() bool { return second.status(f).Error != "" })
	requireMentions(t, second.status(f).Error, "another source's changefeed", "rename this one")
	second.stop()

	l.onSource("INSERT INTO t VALUES (1)")
	first.catchUp()
	l.requireEqual()
}
