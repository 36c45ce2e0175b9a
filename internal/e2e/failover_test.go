package e2e

import (
	"fmt"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

func TestCopyAndStreamSurviveFailover(t *testing.T) {
	t.Parallel()
	const rows = 10_000
	primary, replica := ownServer(t, testenv.SourceOptions(), reader), ownServer(t, testenv.SourceOptions(), reader)
	// Both have made the reader's account by themselves.
	_, err := replica.DB.Exec(fmt.Sprintf(`SET GLOBAL gtid_purged = '+%s';
		CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %d, SOURCE_USER = 'root',
			SOURCE_AUTO_POSITION = 1, GET_SOURCE_PUBLIC_KEY = 1;
		START REPLICA`, primary.value(t, "SELECT @@gtid_executed"), primary.Port))
	must(t, err)
	// A reader must be able to start at the promoted server from any position that the old one gave it.
	_, err = primary.DB.Exec(fmt.Sprintf("SET GLOBAL gtid_purged = '+%s'",
		replica.value(t, "SELECT GTID_SUBTRACT(@@gtid_executed, ?)", primary.value(t, "SELECT @@gtid_executed"))))
	must(t, err)
	address := proxyTo(t, primary.addr())

	l := newLabOn(t, primary, sharedTarget(t), unique("db"))
	l.onSource("CREATE TABLE t (id INT PRIMARY KEY, n INT); CREATE TABLE entries (n INT);" + fillSQL("t", rows, "n, 0"))
	const writes = "UPDATE t SET n = n + 1 WHERE id % 100 = 0; INSERT INTO entries VALUES (1)"
	at := func(rate int) keys {
		return keys{"sources": keys{"main": keys{"uri": reader.uri(address.Addr), "copy-rows-per-second": rate}}}
	}
	f := l.mysqlFeed()
	p := l.tailrace(at(100), f)
	p.start()
	before := p.awaitReport(f, "t", "is partly copied", func(r tableReport) bool { return r.RowsCopied > 0 }).RowsCopied
	l.onSource(writes)

	if late := replica.number(t, "SELECT WAIT_FOR_EXECUTED_GTID_SET(?, 120)", primary.value(t, "SELECT @@gtid_executed")); late != 0 {
		t.Fatal("the replica did not catch up")
	}
	_, err = replica.DB.Exec("STOP REPLICA; RESET REPLICA ALL")
	must(t, err)
	address.Redirect(replica.addr())
	l.source = replica
	l.onSource(writes)
	if after := p.awaitReport(f, "t", "goes on", func(r tableReport) bool { return r.RowsCopied > before+200 }); after.RowsCopied >= rows {
		t.Fatal("the copy was over before the failover")
	}
	p.reload(at(rows*10), f)
	l.onSource(writes)
	p.wait()
	l.requireEqual()
}
