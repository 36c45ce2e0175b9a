package mysql

import (
	"fmt"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/source"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// pair is a primary and its replica.
type pair struct {
	*fixture         // on whichever is being read
	mariaDB          bool
	primary, replica *testenv.MySQL
}

func (p *pair) pick(forMySQL, forMariaDB string) string {
	if p.mariaDB {
		return forMariaDB
	}
	return forMySQL
}

// readFrom stands for another server's taking over the address, as a driver keeps nothing but connections.
func (p *pair) readFrom(server *testenv.MySQL) {
	p.server, p.driver = server, connect(p.T, server.Port, "cdc", password)
}

func (p *pair) catchUp() {
	var position, outcome string
	must(p, p.primary.DB.QueryRow(p.pick("SELECT @@GLOBAL.gtid_executed", "SELECT @@gtid_binlog_pos")).Scan(&position))
	wait := p.pick("WAIT_FOR_EXECUTED_GTID_SET", "MASTER_GTID_WAIT")
	if must(p, p.replica.DB.QueryRow("SELECT "+wait+"('"+position+"', 30)").Scan(&outcome)); outcome != "0" {
		p.Fatalf("the replica has not reached %s", position)
	}
}

func TestReplicaAndFailover(t *testing.T) {
	for name, version := range map[string]string{"mysql": mysqlVersion, "mariadb": testenv.MariaDB} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			options := testenv.MySQLOptions{Version: version}
			p := &pair{mariaDB: version == testenv.MariaDB, primary: ownSource(t, options), replica: ownSource(t, options)}
			p.fixture = newFixture(t, p.primary)
			onPrimary := p.create(tableU + "INSERT INTO u VALUES (1)")

			p.readFrom(p.replica)
			_, err := p.tryRead(onPrimary)
			wantError(t, err, "a different server", "let it catch up")
			p.root("FLUSH BINARY LOGS; FLUSH BINARY LOGS;" + fmt.Sprintf(p.pick(
				"CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %d, SOURCE_USER = 'root', SOURCE_AUTO_POSITION = 1",
				"CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = %d, MASTER_USER = 'root', MASTER_USE_GTID = slave_pos",
			), p.primary.Port) + "; START REPLICA")
			p.catchUp()
			onReplica := p.now()

			p.readFrom(p.primary)
			p.run(`SET time_zone = '+03:00'; ALTER TABLE u ADD at DATETIME DEFAULT NOW(); ALTER TABLE u DROP at;` +
				p.pick("", "SET gtid_domain_id = 4;") + "INSERT INTO u VALUES (2)")
			before := p.read(onPrimary)
			highMark, err := p.driver.End(t.Context())
			must(t, err)
			p.run(prepareXA("x", "INSERT INTO u VALUES (3)"))
			p.run("XA COMMIT 'x'")
			p.catchUp()

			p.readFrom(p.replica)
			replicated := p.read(onReplica).committed
			wantLines(t, replicated.lines, "alter table", "alter table", "u +2", "u +3")
			if !replicated.rows[0].Txn.Same(before.committed.rows[0].Txn) || replicated.ddls[0].Session.TimeZone != "+03:00" {
				t.Errorf("the replica has %+v and %+v", replicated.rows[0].Txn, replicated.ddls[0].Session)
			}

			p.root("STOP REPLICA; RESET REPLICA ALL")
			p.run("INSERT INTO u VALUES (4)")
			checkpoint := p.parse(before.last)
			must(t, p.driver.AwaitVisible(t.Context(), checkpoint))
			after := p.read(checkpoint)
			wantLines(t, after.committed.lines, "u +3", "u +4")
			if last := p.parse(after.last); !last.Contains(checkpoint) || !last.Contains(highMark) || checkpoint.Contains(last) ||
				!checkpoint.Includes(replicated.rows[0].Txn) || onReplica.Contains(highMark) {
				t.Errorf("%s is not ordered after %s", after.last, before.last)
			}
			wantLines(t, p.read(p.parse(after.positions[0])).committed.lines, "u +4")

			// What the old primary commits now is lost to the new one.
			p.readFrom(p.primary)
			p.run("INSERT INTO u VALUES (5)")
			lost := p.now()
			p.readFrom(p.replica)
			_, err = p.tryRead(lost)
			wantError(t, err, "a different server")
			p.server = p.primary
		})
	}
}

func TestTLS(t *testing.T) {
	for name, version := range map[string]string{"mysql": mysqlVersion, "mariadb": testenv.MariaDB} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, ownSource(t, testenv.MySQLOptions{Version: version, TLS: true}))
			// Flushing empties caching_sha2_password's cache, so that the password itself must be sent.
			f.root("ALTER USER cdc REQUIRE X509; FLUSH PRIVILEGES")
			files := f.server.Certificates
			stranger, err := testenv.NewCertificates(t.TempDir())
			must(t, err)
			for want, settings := range map[string]config.TLS{
				"add tls":          {},
				"add cert and key": {Verify: config.VerifyHost, CA: files.CA},
				"set ca":           {Verify: config.VerifyHost, CA: stranger.CA, Cert: files.ClientCert, Key: files.ClientKey},
			} {
				f.driver.uri.TLS = settings
				_, err := f.driver.Now(t.Context())
				wantError(t, err, want)
			}
			f.driver.uri.TLS = config.TLS{Verify: config.VerifyHost, CA: files.CA, Cert: files.ClientCert, Key: files.ClientKey}
			from := f.create("CREATE TABLE t (id INT PRIMARY KEY, b LONGBLOB)")
			f.run("INSERT INTO t VALUES (1, REPEAT('x', 1000000)), (2, 'y')")
			if got := len(f.bothWays("t", from)); got != 2 {
				t.Errorf("got %d rows", got)
			}
		})
	}
}

func TestTLSIsNeverGivenUp(t *testing.T) {
	f := newFixture(t, mariaDB)
	f.driver.uri.TLS = config.TLS{Verify: config.VerifyNone}
	_, err := f.driver.Now(t.Context())
	wantError(t, err, "turn TLS on in the server")
}

func TestFoldedNamesAndOddDefaults(t *testing.T) {
	for name, version := range map[string]string{"mysql": mysqlVersion, "mariadb": testenv.MariaDB} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, ownSource(t, testenv.MySQLOptions{Version: version, Flags: []string{
				"--lower-case-table-names=1", "--sql-mode=ANSI,NO_BACKSLASH_ESCAPES", "--default-time-zone=+13:00",
				"--character-set-server=cp1251", "--init-connect=SET NAMES latin2, sql_select_limit = 1, sql_quote_show_create = 0, autocommit = 0",
			}}))
			from := f.create(`CREATE TABLE "Parent" ("Id" INT PRIMARY KEY)`)
			f.run(`CREATE TABLE "Zoë" ("order" INT PRIMARY KEY, "é\" ENUM('я\'), at TIMESTAMP NULL, FOREIGN KEY ("order") REFERENCES PARENT (id));
				RENAME TABLE ZOë TO "Éva"; SET foreign_key_checks = 0;
				INSERT INTO "éVA" VALUES (1, 1, '2020-01-01 13:00:00'), (2, NULL, NULL)`)
			want := []string{"1,1,2020-01-01 00:00:00", "2,NULL,NULL"}
			wantLines(t, f.read(from).committed.lines, "create table", "rename tables", "éva +"+want[0], "éva +"+want[1])
			tracked := f.table("éva")
			f.create("DO 0")
			wantLines(t, showAll(f.pull("éva", source.KeyRange{})), want...)
			for _, table := range []*change.Table{tracked, f.table("éva")} {
				if c := table.Columns[1]; c.Name != `é\` || c.Members[0] != `я\` || c.Charset != "cp1251" || table.ForeignKeys[0].Parent != f.name("parent") {
					t.Errorf("got %+v", table)
				}
			}
		})
	}
}
