package e2e

import "testing"

// The child joins after its parent's name has passed to another table, which the target has yet to see.
func TestChildThatJoinsAfterASwapRefersToTheNewParent(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		paused     []string
		childState string
	}{
		"the swap is known":        {[]string{"parent"}, "waiting"},
		"the swap is not read yet": {[]string{"parent", "fresh", "old"}, "replicating"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			l.onSource(`CREATE TABLE parent (id INT PRIMARY KEY); CREATE TABLE fresh LIKE parent; CREATE TABLE old LIKE parent;
				INSERT INTO parent VALUES (1); INSERT INTO fresh VALUES (1), (2)`)
			f := l.only(l.mysqlFeed(), "parent", "fresh", "old")
			p := l.tailrace(nil, f)
			p.start()
			p.wait()
			for _, table := range c.paused {
				p.command("pause", f.name, l.db+"."+table).require(0)
			}
			l.onSource(`DROP TABLE old; RENAME TABLE parent TO old, fresh TO parent;
				CREATE TABLE child (id INT PRIMARY KEY, parent INT, FOREIGN KEY (parent) REFERENCES parent (id));
				INSERT INTO child VALUES (1, 2)`)
			p.reload(nil, l.only(f, "parent", "fresh", "old", "child"))
			p.awaitState(f, "child", c.childState)
			for _, table := range c.paused {
				p.command("resume", f.name, l.db+"."+table).require(0)
			}
			p.wait()
			l.requireEqual()
		})
	}
}
