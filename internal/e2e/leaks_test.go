package e2e

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// secret starts every value that a rule hides.
const secret = "Zq9hushXw"

// spellings returns a text as it is, in hexadecimal, and in base64 from each of three offsets.
func spellings(text string) []string {
	all := []string{text, hex.EncodeToString([]byte(text)), strings.ToUpper(hex.EncodeToString([]byte(text)))}
	for skipped := range 3 {
		rest := text[skipped:]
		all = append(all, base64.StdEncoding.EncodeToString([]byte(rest[:len(rest)/3*3])))
	}
	return all
}

func requireNoTrace(t *testing.T, where, output string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		for _, spelling := range spellings(text) {
			if at := strings.Index(output, spelling); at >= 0 {
				t.Errorf("%s has %q as %q: %q", where, text, spelling, output[max(at-300, 0):min(at+100, len(output))])
			}
		}
	}
}

// stakeout is changefeeds with the same rules to every kind of sink, and all that they let out.
type stakeout struct {
	*lab
	*tailrace
	t                *testing.T
	top              keys
	toMySQL          feed
	feeds            []feed
	broker           string
	sentToTarget     func() []byte
	printedByCommand strings.Builder
}

// stakeOut takes a process whose configuration it replaces.
func (l *lab) stakeOut(p *tailrace, top keys, rules ...keys) *stakeout {
	proxy := proxyTo(l.t, l.target.addr())
	s := &stakeout{lab: l, tailrace: p, t: l.t, top: top, broker: sharedKafka(l.t).Addr, sentToTarget: proxy.Record()}
	s.toMySQL = l.feedTo(l.target.account.uri(proxy.Addr))
	s.feeds = []feed{s.toMySQL, l.feedTo("kafka://"+s.broker).withSink("partitions", 1), l.feedTo("file:debezium.jsonl").withSink("schemas", true)}
	if l.source != nil {
		s.feeds = append(s.feeds, l.feedTo("stdout:").withSink("format", "canal-json"))
	}
	s.setRules(rules...)
	return s
}

func (s *stakeout) setRules(rules ...keys) {
	for i := range s.feeds {
		s.feeds[i] = s.feeds[i].shapedBy(rules...)
	}
	s.configure(s.top, s.feeds...)
}

func (s *stakeout) reloadRules(rules ...keys) {
	s.t.Helper()
	s.setRules(rules...)
	s.command("reload").require(0)
}

// awaitStopped waits until a table is stopped, for the given reason, in every changefeed.
func (s *stakeout) awaitStopped(table, reason string) {
	s.t.Helper()
	for _, f := range s.feeds {
		s.awaitReport(f, table, "is stopped, as "+reason, func(r tableReport) bool { return r.State == "stopped" && strings.Contains(r.Error, reason) })
	}
}

func (s *stakeout) run(verb string, args ...string) outcome {
	s.t.Helper()
	o := s.command(verb, args...)
	s.printedByCommand.WriteString(o.stdout + o.stderr)
	return o
}

// requireNoLeak searches every output, and all of data-dir but the source's own changes.
func (s *stakeout) requireNoLeak() {
	s.t.Helper()
	s.run("status")
	s.run("status", "--json")
	outputs := map[string]string{"the target's input": string(s.sentToTarget()), "Kafka": s.topics(), "a command's output": s.printedByCommand.String()}
	must(s.t, filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || path == s.configFile():
			return err
		case path == filepath.Join(s.dataDir(), "wal") || path == filepath.Join(s.dataDir(), "sorter"):
			return filepath.SkipDir
		case entry.Type().IsRegular():
			content, err := os.ReadFile(path)
			outputs[path] = string(content)
			return err
		}
		return nil
	}))
	for where, output := range outputs {
		requireNoTrace(s.t, where, output, secret, hashKey)
	}
	for _, where := range []string{"the target's input", "Kafka", filepath.Join(s.dir, "debezium.jsonl")} {
		requireMentions(s.t, outputs[where], "in plain sight")
	}
}

// topics returns the records of all the Kafka changefeed's topics, its checkpoints included.
func (s *stakeout) topics() string {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), *patience)
	defer cancel()
	client, err := kgo.NewClient(kgo.SeedBrokers(s.broker), kgo.FetchMaxWait(100*time.Millisecond))
	must(s.t, err)
	defer client.Close()
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client)
	must(s.t, err)
	own, ends := regexp.MustCompile(`(^|\W)`+s.feeds[1].name+`(\W|$)`), kmsg.NewPtrListOffsetsRequest()
	for _, topic := range metadata.Topics {
		if own.MatchString(*topic.Topic) {
			ends.Topics = append(ends.Topics, kmsg.ListOffsetsRequestTopic{
				Topic: *topic.Topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{CurrentLeaderEpoch: -1, Timestamp: -1}},
			})
			client.AddConsumeTopics(*topic.Topic)
		}
	}
	response, err := ends.RequestWith(ctx, client)
	must(s.t, err)
	unread := map[string]int64{}
	for _, topic := range response.Topics {
		if end := topic.Partitions[0].Offset; end > 0 {
			unread[topic.Topic] = end
		}
	}
	var text strings.Builder
	for len(unread) > 0 {
		fetches := client.PollFetches(ctx)
		must(s.t, fetches.Err())
		for _, r := range fetches.Records() {
			if fmt.Fprintf(&text, "%s %s %s %s\n", r.Topic, r.Key, r.Value, r.Headers); r.Offset+1 >= unread[r.Topic] {
				delete(unread, r.Topic)
			}
		}
	}
	requireMentions(s.t, text.String(), `progress {"schema"`)
	return text.String()
}

// plant runs a script on the source in which $ is the secret.
func (l *lab) plant(script string) {
	l.t.Helper()
	l.onSource(strings.ReplaceAll(script, "$", secret))
}

const usersTable = `CREATE TABLE users (id INT PRIMARY KEY, email VARCHAR(40), ssn VARCHAR(40), note VARCHAR(40));
	INSERT INTO users VALUES (1, '$e1', '$s1', 'in plain sight');`

func (l *lab) usersRule(table, email, ssn string) keys {
	return l.rule(table, keys{"mask": keys{email: "hash"}, "exclude": []string{ssn}})
}

func stakeOutUsers(t *testing.T) *stakeout {
	l := newLab(t)
	l.plant(usersTable)
	s := l.stakeOut(l.tailrace(nil), nil, l.usersRule("users", "email", "ssn"))
	s.start()
	s.wait()
	return s
}

func TestAPlantedSecretAppearsNowhere(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.plant(`CREATE TABLE people (login VARCHAR(40) PRIMARY KEY, ssn VARCHAR(40) DEFAULT '$default', card VARCHAR(40), name VARCHAR(40) NOT NULL DEFAULT '$name',
			photo BLOB, note VARCHAR(40), shout VARCHAR(40) AS (CONCAT(ssn, '')) STORED, echo VARCHAR(40) AS (shout), CHECK (name <> '$check'), KEY ((CONCAT(card, '$index'))));
		CREATE TABLE keyless (ssn VARCHAR(40), note VARCHAR(40)); INSERT INTO keyless VALUES ('$k', 'a');` +
		fillSQL("people (login, ssn, card, name, photo, note)", 1200, "CONCAT('$', n), '$s', '$1234', '$n', '$p', 'in plain sight'"))
	proxy := proxyTo(t, l.source.addr())
	sentToSource := proxy.Record()
	p := l.tailrace(nil)
	top := keys{"sources": keys{"main": keys{"uri": l.source.account.uri(proxy.Addr), "copy-rows-per-second": 2000}}}
	s := l.stakeOut(p, top, l.rule("*", keys{"exclude": []string{"ssn"}}),
		l.rule("people", keys{"mask": keys{"login": "hash", "card": keys{"keep-last": 4}, "name": keys{"constant": "x"}, "photo": nil}}))
	s.run("check").require(0)
	s.start("--log-level=debug")
	s.awaitReport(s.toMySQL, "people", "has a chunk copied", func(r tableReport) bool { return r.RowsCopied > 0 })
	s.kill()
	s.start("--log-level=debug")
	s.wait()
	if !strings.Contains(string(s.sentToTarget()), `"after":"`) && !strings.Contains(string(s.sentToTarget()), `\"after\":\"`) {
		t.Fatal("no checkpoint held a copy's last key")
	}

	l.plant(`INSERT INTO people (login, card) VALUES ('$new', '$9999'); UPDATE people SET login = '$moved', ssn = '$other' WHERE login = '$1';
		DELETE FROM people WHERE login = '$2'; UPDATE keyless SET ssn = '$l', note = 'b';
		ALTER TABLE people /* $comment */ ALTER ssn SET DEFAULT '$again', ALTER name SET DEFAULT '$again', ADD CHECK (card <> '$card'), ADD age INT`)
	s.wait()
	l.onTarget("ALTER TABLE people ADD CONSTRAINT polite CHECK (note NOT LIKE '%!'), ADD taken INT")
	l.plant("UPDATE people SET note = 'no!' WHERE login = '$3'")
	requireMentions(t, string(l.skip(p, s.toMySQL, "people", "failing").After), hashOf(secret+"3"))
	l.plant("ALTER TABLE people ADD taken INT, MODIFY name VARCHAR(50) NOT NULL DEFAULT '$skipped'")
	s.awaitState(s.toMySQL, "people", "failing")
	requireMentions(t, l.skip(p, s.toMySQL, "people", "failing").Statement, "taken")
	l.onTarget("ALTER TABLE people DROP CHECK polite, MODIFY name VARCHAR(50) NOT NULL; DELETE FROM keyless; DELETE FROM people WHERE login = '" + hashOf(secret+"4") + "'")
	l.plant("DELETE FROM people WHERE login = '$4'")
	s.awaitState(s.toMySQL, "people", "failing")
	s.run("status")
	s.run("verify", s.toMySQL.name).require(1)
	s.run("verify", "--repair", s.toMySQL.name).require(0)
	s.wait()
	s.requireNoLeak()
	requireNoTrace(t, "the source's input", string(sentToSource()), hashKey)
}

func TestRenamedOrRetypedColumnsNeverLeak(t *testing.T) {
	t.Parallel()
	s := stakeOutUsers(t)
	s.plant("ALTER TABLE users MODIFY email VARCHAR(80), MODIFY ssn TEXT; INSERT INTO users VALUES (2, '$e2', '$s2', '')")
	s.wait()
	s.requireCopies(s.toMySQL, map[string]int{"users": 1})

	s.plant("ALTER TABLE users RENAME COLUMN email TO mail, ADD email VARCHAR(40); INSERT INTO users VALUES (3, '$e3', '$s3', '', '$x')")
	s.awaitStopped("users", "`email`, which the rules hide, is now called `mail`")
	s.kill()
	s.start()
	s.awaitStopped("users", "is now called `mail`")
	s.requireRows("id FROM users", "1 2")
	s.plant("ALTER TABLE users DROP email")
	s.reloadRules(s.usersRule("users", "mail", "ssn"))
	s.wait()
	s.requireTargetColumns("users", "id mail note")
	s.requireRows("mail FROM users WHERE id = 3", hashOf(secret+"e3"))

	s.plant("ALTER TABLE users MODIFY mail VARBINARY(80)")
	s.wait()
	s.requireVerified(s.toMySQL)
	s.plant("ALTER TABLE users MODIFY mail VARCHAR(80); UPDATE users SET mail = JSON_QUOTE(mail); ALTER TABLE users MODIFY mail JSON")
	s.awaitStopped("users", "only text, bytes, integers and UUIDs can be hashed")
	s.plant("ALTER TABLE users MODIFY mail VARCHAR(80)")
	s.wait()

	// Neither a swap of names nor a new copy gets past the rules.
	s.stop()
	s.plant("ALTER TABLE users ADD n INT AUTO_INCREMENT UNIQUE; ALTER TABLE users DROP n; ALTER TABLE users RENAME COLUMN ssn TO note, RENAME COLUMN note TO ssn")
	s.start()
	s.awaitStopped("users", "is now called `note`")
	for _, f := range s.feeds {
		s.run("resync", f.name, s.db+".users").require(0)
	}
	s.awaitStopped("users", "is now called `note`")
	s.run("verify", s.toMySQL.name).require(1)
	s.requireNoLeak()
}

func TestARenamedFilterColumnStopsItsTable(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.plant(usersTable + "ALTER TABLE users DROP email, DROP ssn, ADD public VARCHAR(3) DEFAULT '1'; INSERT INTO users VALUES (2, '$', '01')")
	s := l.stakeOut(l.tailrace(nil), nil, l.rule("users", keys{"where": "public = '1'"}))
	s.start()
	s.wait()
	s.plant("ALTER TABLE users RENAME COLUMN public TO open; INSERT INTO users VALUES (3, '$', '0')")
	s.awaitStopped("users", "no column `public`")
	s.reloadRules(l.rule("users", keys{"where": "open = '1'"}))
	s.wait()
	l.requireRows("id, open FROM users", "1,1")
	s.requireNoLeak()

	l.onSource("ALTER TABLE users MODIFY open INT")
	s.wait()
	l.requireRows("id, open FROM users", "1,1 2,1")
}

func TestGeneratedColumnsNeverLeak(t *testing.T) {
	t.Parallel()
	s := stakeOutUsers(t)
	s.plant(`ALTER TABLE users ADD copy VARCHAR(40) AS (LOWER(UPPER(email)) ) STORED, ADD plain INT AS (id + 1), ADD twin VARCHAR(40) AS (ssn) STORED;
		INSERT INTO users (id, email, ssn) VALUES (2, '$e2', '$s2'); ALTER TABLE users MODIFY twin VARCHAR(40), RENAME COLUMN copy TO kopie;
		ALTER TABLE users ADD far VARCHAR(40) AS (twin); UPDATE users SET id = id + 10`)
	s.wait()
	s.requireTargetColumns("users", "id email note plain")
	s.requireRows("plain FROM users", "12 13")
	s.requireCopies(s.toMySQL, map[string]int{"users": 1})

	s.plant("ALTER TABLE users ALTER note SET DEFAULT (ssn); INSERT INTO users (id, ssn) VALUES (3, '$s3')")
	for _, f := range s.feeds {
		s.run("resync", f.name, s.db+".users").require(0)
	}
	s.wait()
	s.requireTargetColumns("users", "id email plain")
	s.requireVerified(s.toMySQL)
	s.requireNoLeak()
}

func TestRenamedTablesKeepTheirRulesAndNewOnesWait(t *testing.T) {
	t.Parallel()
	s := stakeOutUsers(t)
	outside := newLab(t)
	s.plant("RENAME TABLE users TO people; INSERT INTO people VALUES (2, '$e2', '$s2', ''); ALTER TABLE people RENAME TO folk, ADD age INT")
	s.wait()
	s.kill()
	s.start()
	s.plant("INSERT INTO folk VALUES (3, '$e3', '$s3', '', 3)")
	s.wait()
	s.requireRows("email FROM folk WHERE id = 3", hashOf(secret+"e3"))

	// The process meets these only when their tables are long since something else.
	s.stop()
	s.plant(fmt.Sprintf(`CREATE TABLE backup AS SELECT id, ssn AS n FROM folk; CREATE TABLE twin LIKE folk; INSERT INTO twin TABLE folk;
		CREATE TABLE harmless (id INT PRIMARY KEY, s VARCHAR(40) DEFAULT 'in plain sight'); INSERT INTO harmless (id) VALUES (1);
		RENAME TABLE folk TO %[1]s.a; RENAME TABLE %[1]s.a TO %[1]s.b; RENAME TABLE %[1]s.b TO back`, outside.db))
	s.start()
	for _, table := range []string{"backup", "twin", "back", "harmless"} {
		s.awaitStopped(table, "the table is new")
	}
	until(t, "the target has no table", func() bool { return len(s.target.tables(t, s.db)) == 0 })
	s.plant("INSERT INTO backup VALUES (9, '$'); INSERT INTO harmless (id) VALUES (2); RENAME TABLE twin TO other")
	s.awaitStopped("other", "the table is new")
	for _, f := range s.feeds {
		s.approve(f, s.lab, "harmless")
	}
	s.plant("DROP TABLE backup, other")
	s.reloadRules(s.usersRule("back", "email", "ssn"))
	s.wait()
	s.requireTargetTables("back", "harmless")
	s.requireRows("id FROM harmless", "1 2")
	s.requireNoLeak()
}

func TestShadowTablesInheritTheRules(t *testing.T) {
	t.Parallel()
	for tool, alter := range map[string]func(*lab){"pt-online-schema-change": alterWithPercona, "gh-ost style": alterLikeGhost} {
		for patterns, pattern := range map[string]string{"shadows match": "*", "shadows do not match": "orders"} {
			t.Run(tool+"/"+patterns, func(t *testing.T) {
				t.Parallel()
				l := newLab(t)
				l.plant("CREATE TABLE orders (id INT AUTO_INCREMENT PRIMARY KEY, total VARCHAR(40), tag CHAR(20) DEFAULT 'in plain sight');" +
					fillSQL("orders (id, total)", 300, "n, CONCAT('$', n)"))
				s := l.stakeOut(l.tailrace(nil), nil)
				for i, f := range s.feeds {
					s.feeds[i] = f.with("tables", l.db+"."+pattern)
				}
				s.setRules(l.rule("orders", keys{"mask": keys{"total": "hash"}, "where": "id > 100"}))
				s.start()
				s.wait()
				alter(l)
				l.plant("INSERT INTO orders (id, total, note) VALUES (999, '$', 'after')")
				if pattern != "*" { // for all that was seen, note is the former total
					s.awaitStopped("orders", "a shadow whose DDL was not followed")
					for _, f := range s.feeds {
						s.approve(f, l, "orders")
					}
				}
				s.wait()
				l.requireTargetTables("orders")
				l.requireRows("total, note FROM orders WHERE id IN (1, 999)", hashOf(secret)+",after")
				s.requireVerified(s.toMySQL)
				s.requireNoLeak()
				if pattern == "*" {
					requireOmits(t, s.log(), "waits for approval")
				}
			})
		}
	}
}

func TestAShadowThatRenamesAHiddenColumnStopsItsTable(t *testing.T) {
	t.Parallel()
	s := stakeOutUsers(t)
	s.plant(`CREATE TABLE _users_gho LIKE users; ALTER TABLE _users_gho CHANGE ssn tax_id VARCHAR(40); INSERT INTO _users_gho TABLE users;
		RENAME TABLE users TO _users_del, _users_gho TO users; DROP TABLE _users_del`)
	s.awaitStopped("users", "is now called `tax_id`")
	s.reloadRules(s.usersRule("users", "email", "tax_id"))
	s.wait()
	s.requireTargetColumns("users", "id email note")
	s.requireNoLeak()
}

func TestASwapWithAnUnseenShadowWaits(t *testing.T) {
	t.Parallel()
	const swap = "RENAME TABLE users TO _users_del, _users_gho TO users"
	excluding, including := keys{"exclude": []string{"ssn", "email"}}, keys{"include": []string{"id", "note"}}
	for name, c := range map[string]struct {
		rule        keys
		alter, swap string
	}{
		"name used again":  {excluding, "CHANGE ssn ssn_old VARCHAR(40), ADD ssn VARBINARY(99)", swap},
		"included name":    {including, "DROP note, CHANGE ssn note VARCHAR(40)", swap},
		"equal definition": {excluding, "CHANGE note ssn VARCHAR(40) AFTER email, CHANGE ssn note VARCHAR(40)", swap},
		"another tool":     {including, "DROP note, CHANGE ssn note VARCHAR(40)", "RENAME TABLE _users_gho TO next; RENAME TABLE users TO last, next TO users"},
		"two steps":        {including, "DROP note, CHANGE ssn note VARCHAR(40)", "RENAME TABLE users TO _users_del; RENAME TABLE _users_gho TO users"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			l.plant(usersTable)
			s := l.stakeOut(l.tailrace(nil), nil)
			for i, f := range s.feeds {
				s.feeds[i] = f.with("tables", l.db+".users")
			}
			s.setRules(l.rule("users", c.rule))
			s.start()
			s.wait()
			l.plant("CREATE TABLE _users_gho LIKE users; INSERT INTO _users_gho TABLE users; ALTER TABLE _users_gho " + c.alter + "; " + c.swap)
			s.awaitStopped("users", "a shadow whose DDL was not followed")
			s.kill()
			s.start()
			s.awaitStopped("users", "a shadow whose DDL was not followed")
			if name != "two steps" {
				l.requireRows("id FROM users WHERE note = 'in plain sight'", "1")
			}
			s.requireNoLeak()
		})
	}
}

func TestAChildNeverShowsItsParentsComputedColumn(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.plant(`CREATE TABLE p (id INT PRIMARY KEY, ssn VARCHAR(40), k VARCHAR(40) AS (TRIM(ssn)) STORED UNIQUE, note VARCHAR(40) DEFAULT 'in plain sight');
		CREATE TABLE c (id INT PRIMARY KEY, k VARCHAR(40) UNIQUE, FOREIGN KEY (k) REFERENCES p (k));
		CREATE TABLE below (id INT PRIMARY KEY, k VARCHAR(40), FOREIGN KEY (k) REFERENCES c (k));
		INSERT INTO p (id, ssn) VALUES (1, '$'); INSERT INTO c VALUES (1, '$'); INSERT INTO below TABLE c`)
	parentRule := l.rule("p", keys{"exclude": []string{"ssn"}})
	filtered := l.tailrace(nil, l.mysqlFeed().withRules(parentRule, l.rule("c", keys{"where": "id > 0"})))
	if report := filtered.command("check").stdoutOf(1); !strings.Contains(report, "has the values of `k`") || strings.Contains(report, "id > 0") {
		t.Errorf("check previews the child, or does not refuse it:\n%s", report)
	}
	s := l.stakeOut(l.tailrace(nil), nil, parentRule)
	s.start()
	for _, child := range []string{"c", "below"} {
		s.awaitStopped(child, "has the values of `k` in "+l.db+".p")
	}
	without := keys{"exclude": []string{"k"}}
	s.reloadRules(parentRule, l.rule("c", without), l.rule("below", without))
	s.wait()
	l.requireRows("id FROM c", "1")
	s.requireNoLeak()
}

func TestAFilterFollowsTheBaseOfAGeneratedColumn(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE t (id INT PRIMARY KEY, x DECIMAL(6,2), g DECIMAL(8,2) AS (x * 2) STORED); INSERT INTO t (id, x) VALUES (1, 4.6), (2, 1)")
	p := l.tailrace(nil, l.mysqlFeed().shapedBy(l.rule("t", keys{"where": "g >= 10"})))
	p.start()
	p.wait()
	l.onSource("ALTER TABLE t MODIFY x INT")
	p.wait()
	l.requireRows("id, g FROM t", "1,10.00")
}

func TestRandomDDLKeepsTheShape(t *testing.T) { testRandomDDLKeepsTheShape(t, 1, 40) }

// testRandomDDLKeepsTheShape runs statements of which the source refuses many.
func testRandomDDLKeepsTheShape(t *testing.T, seed uint64, statements int) {
	t.Parallel()
	s, random := stakeOutUsers(t), rand.New(rand.NewPCG(seed, 9))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	free := func() string { return pick("a", "b", "c") }
	column := func() string { return pick("a", "b", "c", "email", "ssn", "note") }
	place := func() string { return pick("", " FIRST", " AFTER "+column()) }
	action := func() string {
		return pick("ADD "+free()+" VARCHAR(50)"+place(), "ADD "+free()+" VARCHAR(99) AS ("+column()+")"+pick("", " STORED")+place(), "DROP "+free(),
			"MODIFY "+pick("email", "ssn")+" VARCHAR("+pick("40", "60")+")"+pick("", " DEFAULT '$'", " CHARSET ascii")+place(), "MODIFY "+free()+" VARCHAR(99)",
			"RENAME COLUMN "+free()+" TO "+free(), "ADD "+pick("KEY", "UNIQUE")+" ("+column()+", "+pick("id", column())+")", "DROP KEY "+column(),
			"ADD CHECK ("+column()+" <> '$')", "ADD KEY ((LEFT("+column()+", 3)))", "ALTER "+column()+" SET "+pick("VISIBLE", "INVISIBLE"), "FORCE")
	}
	for done, id := 0, 2; done < statements; id++ {
		statement := "ALTER TABLE users " + action() + pick("", ", "+action())
		if s.source.Script(t.Context(), s.db, strings.ReplaceAll(statement, "$", secret)) != nil {
			continue
		}
		t.Log(statement)
		s.plant(fmt.Sprintf("INSERT INTO users (id, email, ssn) VALUES (%d, '$e%[1]d', '$s%[1]d'); UPDATE users SET email = '$u%[1]d' WHERE id = 1", id))
		if done++; done%10 == 0 {
			s.wait()
			s.requireVerified(s.toMySQL)
			s.kill()
			s.start()
		}
	}
	s.wait()
	s.requireNoLeak()
}
