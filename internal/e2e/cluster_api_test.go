package e2e

import (
	"crypto/tls"
	"fmt"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/config/tlsclient"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

func TestAnyNodeAnswersForTheCluster(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b LIKE a; CREATE TABLE c LIKE a; CREATE TABLE d LIKE a")
	files, err := testenv.NewCertificates(t.TempDir())
	must(t, err)
	authority, err := config.TLS{CA: files.CA}.Authorities()
	must(t, err)
	top := keys{"api": keys{"token": apiToken, "tls": keys{"cert": files.ServerCert, "key": files.ServerKey}}}
	first, second := l.only(l.mysqlFeed(), "a", "c"), l.only(l.mysqlFeed(), "b", "d")
	cluster := newFleet(t, sharedEtcd(t), l.tailrace, "x", "y", "z")
	for _, n := range cluster.nodes {
		n.client.url, n.client.token, n.client.transport.TLSClientConfig = "https://"+n.listen, apiToken, &tls.Config{RootCAs: authority}
	}
	cluster.configure(top, first, second)
	cluster.start()
	owner := cluster.owner(first)
	idle := cluster.other(owner, cluster.owner(second))
	idle.wait()
	api := idle.client.specified()

	requireMentions(t, idle.command("status").require(0).stdout, first.name+" on "+owner.name, "(leader)", l.db+".a", l.db+".b")
	api.expect(200, "GET /readyz", "")
	api.expect(200, "GET /api/v1/wait", "", l.db+".a", l.db+".b", `"leader"`)
	api.expect(200, "GET /api/v1/summary", "", `"replicating":2`, `"quota_bytes":805306368`)
	page := api.expect(200, "GET /api/v1/tables?offset=1&limit=2", "", `"total":4`)
	if b, c := strings.Index(page, l.db+".b"), strings.Index(page, l.db+".c"); b < 0 || c < b || strings.Count(page, "quoted_name") != 2 {
		t.Errorf("the middle page is %s", page)
	}
	api.expect(200, "GET /api/v1/tables?changefeed="+second.name, "", `"total":2`)
	api.expect(422, "GET /api/v1/tables?changefeed=absent", "")
	api.expect(422, "GET /api/v1/tables?state=absent", "")
	until(t, "there is a history", func() bool { return strings.Contains(api.expect(200, "GET /api/v1/history", ""), "time") })
	api.expect(400, "POST /api/v1/pause", "{")
	api.expect(400, "POST /api/v1/pause", fmt.Sprintf(`{"changefeed": %q, "tabel": "x"}`, first.name), "tabel")
	idle.command("pause", first.name+"x").require(2, "did you mean")
	idle.command("resync", first.name, l.db+".absent").require(2, "has no table")
	idle.command("resync", first.name, l.db+".c").require(0)

	l.onTarget("ALTER TABLE a ADD CONSTRAINT small CHECK (id < 10)")
	l.onSource("INSERT INTO a VALUES (10)")
	requireMentions(t, idle.awaitError(first, l.db+".a"), "small")
	requireMentions(t, idle.command("skip", first.name, l.db+".a").require(0).stdout, owner.dataDir(), "on node "+owner.name)
	l.onTarget("ALTER TABLE a DROP CONSTRAINT small")
	idle.wait()
	requireMentions(t, idle.command("verify").require(1).stdout, "id=10")
	idle.command("verify", "--repair").require(0)

	idle.command("pause", first.name, l.db+".a").require(0)
	l.onSource("INSERT INTO a VALUES (1); INSERT INTO c VALUES (1)")
	owner.freeze()
	api.expect(200, "GET /api/v1/status", "", "its node does not answer", l.db+".b")
	owner.thaw()
	owner.stop()
	idle.awaitOwnership(first)
	l.onSource("INSERT INTO c VALUES (2)")
	l.awaitTargetRows("c", 2)
	if rows := l.targetRows("a"); rows != 1 {
		t.Errorf("the paused table has %d rows after the hand-over", rows)
	}
	api.expect(200, "GET /api/v1/pauses", "", l.db+".a")
	third := cluster.other(owner, idle)
	third.command("resume", first.name).require(0)
	third.wait()
	l.requireEqual()
	third.command("cutover", first.name, "--quiet-period=100ms", "--no-objects").require(0)
}

func TestNodesWhoseConfigurationsDifferAreReported(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b LIKE a; INSERT INTO b VALUES (1)")
	f, cluster := l.mysqlFeed(), newFleet(t, sharedEtcd(t), l.tailrace, "right", "wrong")
	right, wrong := cluster.nodes[0], cluster.nodes[1]
	right.configure(nil, l.only(f, "a"))
	wrong.configure(nil, f)
	right.start()
	right.wait()
	requireMentions(t, wrong.command("check").require(0).stdout, "differs from the one in force", "changes changefeed "+f.name)
	wrong.start()
	cluster.settle()

	complaint := "the configuration of node wrong differs from the one in force: it changes changefeed " + f.name
	requireMentions(t, right.command("status").require(0).stdout, complaint)
	wrong.command("wait", "--timeout=100ms").require(1, complaint)
	if got := wrong.metrics()["tailrace_cluster_configuration_differs"]; got != 1 {
		t.Errorf("the metric is %v", got)
	}
	right.configure(keys{"cluster": merged(right.cluster, keys{"node": "renamed"})}, l.only(f, "a"))
	right.command("reload").require(2, "needs a restart")

	right.stop()
	until(t, "the other node says why it stays idle", func() bool {
		return strings.Contains(wrong.status(f).Error, "no live node has the configuration in force")
	})
	if rows := l.targetRows("b"); rows != 0 {
		t.Fatal("the wrong file has applied by itself")
	}
	wrong.command("reload").require(0)
	wrong.wait()
	l.requireEqual()
}

func TestClusterLogsInToEtcdOverTLSAndStoresNoSecret(t *testing.T) {
	t.Parallel()
	const password = "etcd-Pa55word"
	files, err := testenv.NewCertificates(t.TempDir())
	must(t, err)
	etcd := ownEtcd(t, testenv.EtcdOptions{Certificates: &files})
	l := newLab(t)
	l.onSource("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
	f, n := l.mysqlFeed(), newFleet(t, etcd, l.tailrace, "a").nodes[0]
	stored := demandLogins(t, etcd, files, "cdc", password, fmt.Sprintf("/tailrace/%s/", n.cluster["name"]))

	right := merged(n.cluster, keys{"user": "cdc", "password": password, "tls": keys{"ca": files.CA, "cert": files.ClientCert, "key": files.ClientKey}})
	for remedy, mistake := range map[string]keys{
		"correct user and password": {"password": password + "-wrong"},
		"grant the user readwrite":  {"name": "another"},
		"set ca to the authority":   {"tls": keys{"cert": files.ClientCert, "key": files.ClientKey}},
	} {
		n.configure(keys{"cluster": merged(right, mistake)}, f)
		if output := n.command("check").require(1).stdout; !strings.Contains(output, remedy) || strings.Contains(output, password) {
			t.Errorf("want the remedy %q, and no password, in:\n%s", remedy, output)
		}
	}

	n.configure(keys{"cluster": right, "api": keys{"token": apiToken}}, f)
	n.start("--log-level=debug")
	n.wait()
	n.command("pause", f.name).require(0)
	l.requireEqual()
	everything := stored()
	requireMentions(t, everything, "nodes/a", "owners/changefeed/"+f.name, "pauses/"+f.name)
	checkOutput(t, everything)
	if all := everything + n.log(); strings.Contains(all, password) || strings.Contains(all, apiToken) {
		t.Errorf("etcd or the log has a secret:\n%s", all)
	}
}

// demandLogins gives a user a prefix and no more. It returns a function that reads all keys and values.
func demandLogins(t *testing.T, etcd *testenv.Etcd, files testenv.Certificates, user, password, prefix string) func() string {
	t.Helper()
	encryption, err := tlsclient.Settings(config.TLS{Verify: config.VerifyHost, CA: files.CA, Cert: files.ClientCert, Key: files.ClientKey})
	must(t, err)
	connect := func(user string) *clientv3.Client {
		client, err := clientv3.New(clientv3.Config{Endpoints: etcd.Addrs(), TLS: encryption, Username: user, Password: user, Logger: zap.NewNop()})
		must(t, err)
		t.Cleanup(func() { must(t, client.Close()) })
		return client
	}
	done := func(_ any, err error) {
		t.Helper()
		must(t, err)
	}
	admin, ctx := connect(""), t.Context()
	for name, secret := range map[string]string{"root": "root", user: password} {
		done(admin.UserAdd(ctx, name, secret))
		done(admin.RoleAdd(ctx, name))
		done(admin.UserGrantRole(ctx, name, name))
	}
	done(admin.RoleGrantPermission(ctx, user, prefix, clientv3.GetPrefixRangeEnd(prefix), clientv3.PermissionType(clientv3.PermReadWrite)))
	done(admin.AuthEnable(ctx))
	return func() string {
		response, err := connect("root").Get(ctx, "", clientv3.WithFromKey())
		must(t, err)
		var all strings.Builder
		for _, kv := range response.Kvs {
			fmt.Fprintf(&all, "%s %s\n", kv.Key, kv.Value)
		}
		return all.String()
	}
}

func TestRulesHoldThroughMovesAndTakeOvers(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	to := l.elsewhere()
	l.plant(usersTable + "CREATE TABLE other (id INT PRIMARY KEY)")
	rules := []keys{l.usersRule("users", "email", "ssn"), l.rule("*", keys{"to": to.db + ".{table}", "ddl": "approve"})}
	first, second := l.mysqlFeed().shapedBy(rules...), l.mysqlFeed().shapedBy(rules...)
	cluster := newFleet(t, sharedEtcd(t), l.tailrace, "a", "b")
	cluster.configure(nil, first)
	cluster.start()
	owner := cluster.owner(first)
	idle := cluster.other(owner)
	idle.wait()
	l.plant("RENAME TABLE users TO people; INSERT INTO people VALUES (2, '$e2', '$s2', '')")
	idle.approve(first, l, "people")
	idle.wait()

	// The table has its rules only by its former name.
	first, second = l.only(first, "other"), l.only(second, "people")
	cluster.configure(nil, first, second)
	idle.command("reload").require(0)
	l.plant("INSERT INTO people VALUES (3, '$e3', '$s3', ''); ALTER TABLE people ADD n INT")
	idle.awaitState(second, "people", "stopped")
	owner.stop()
	idle.awaitOwnership(first, second)
	idle.approve(second, l, "people")
	idle.wait()
	to.requireTargetColumns("people", "id email note n")
	to.requireRows("id, email FROM people", "1,"+hashOf(secret+"e1")+" 2,"+hashOf(secret+"e2")+" 3,"+hashOf(secret+"e3"))
	if copies := strings.Count(owner.log()+idle.log(), "copied"); copies != 2 {
		t.Errorf("two tables were copied %d times", copies)
	}
}

func TestOutvotedNodeStaysIdleWhenEtcdLosesItsData(t *testing.T) {
	t.Parallel()
	l, etcd := newLab(t), sharedEtcd(t)
	l.onSource("CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE secret LIKE a; INSERT INTO secret VALUES (1)")
	f, cluster := l.mysqlFeed(), newFleet(t, etcd, l.tailrace, "right", "wrong")
	right, wrong := cluster.nodes[0], cluster.nodes[1]
	right.configure(nil, l.only(f, "a"))
	wrong.configure(nil, f)
	right.start()
	right.wait()
	wrong.start()
	client, err := clientv3.New(clientv3.Config{Endpoints: etcd.Addrs(), Logger: zap.NewNop()})
	must(t, err)
	t.Cleanup(func() { must(t, client.Close()) })
	prefix := fmt.Sprintf("/tailrace/%s/", right.cluster["name"])
	awaitKey := func(key, part string) {
		t.Helper()
		until(t, key+" has "+part, func() bool {
			response, err := client.Get(t.Context(), prefix+key)
			must(t, err)
			return len(response.Kvs) > 0 && strings.Contains(string(response.Kvs[0].Value), part)
		})
	}
	awaitKey("nodes/wrong", `"outvoted":true`)

	right.stop()
	_, err = client.Delete(t.Context(), prefix, clientv3.WithPrefix())
	must(t, err)
	awaitKey("plan", `"heard":{"wrong"`)
	wrong.awaitComplaint(f, "no live node has the configuration in force")
	right.start()
	l.onSource("INSERT INTO a VALUES (1)")
	right.wait()
	l.requireRows("id FROM a", "1")
	if l.targetRows("secret") != 0 {
		t.Error("the wrong file has applied")
	}
}

func TestVerifyAndCutoverRefuseAFileThatLacksAChangefeed(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b LIKE a")
	a, b := l.only(l.mysqlFeed(), "a"), l.only(l.mysqlFeed(), "b")
	cluster := newFleet(t, sharedEtcd(t), l.tailrace, "right", "wrong")
	right, wrong := cluster.nodes[0], cluster.nodes[1]
	right.configure(nil, a, b)
	wrong.configure(nil, a)
	right.start()
	right.wait()
	wrong.start()
	until(t, "the node knows what is in force", func() bool { return len(wrong.view().Changefeeds) == 2 })

	wrong.command("verify").require(2, "also has changefeed "+b.name)
	wrong.command("cutover", "--no-objects").require(2, "also has changefeed "+b.name)
	wrong.command("verify", a.name).require(0)
	right.command("verify").require(0)
}

func TestChangefeedThatCannotStartWithoutEtcdSaysSo(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE a (id INT PRIMARY KEY); INSERT INTO a VALUES (1)")
	network := l.network()
	f, cluster := network.feed(), newFleet(t, sharedEtcd(t), l.tailrace, "a")
	n := cluster.nodes[0]
	n.configure(nil, f)
	network.toTarget.Stall()
	n.start()
	until(t, "the node has the changefeed", func() bool { return strings.Contains(n.log(), "this node's share has changed") })
	n.cutOff()
	network.toTarget.Resume()

	n.awaitComplaint(f, "etcd at")
	n.command("cutover", "--no-objects").require(1, "is not running", "etcd at")
	n.reconnect()
	n.wait()
	l.requireEqual()
}
