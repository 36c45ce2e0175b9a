package kafka

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/sink"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// loggedInFeed has no rights yet.
func loggedInFeed() *config.Changefeed {
	feed := newFeed(broker.SecureAddr, 1)
	uri := &feed.Sink.URI
	uri.User, uri.Password, uri.SASL = testenv.KafkaUser, config.NewSecret(testenv.KafkaPassword), config.SASLScramSHA512
	uri.TLS = config.TLS{Verify: config.VerifyHost, CA: broker.Certificates.CA}
	return feed
}

// allow grants operations by prefix, and waits until the broker knows of it.
func allow(t *testing.T, resource kmsg.ACLResourceType, prefix string, operations ...kmsg.ACLOperation) {
	t.Helper()
	admin := newReader(t, broker.Addr)
	for _, operation := range operations {
		create := kmsg.NewPtrCreateACLsRequest()
		create.Creations = []kmsg.CreateACLsRequestCreation{{
			ResourceType: resource, ResourceName: prefix, ResourcePatternType: kmsg.ACLResourcePatternTypePrefixed,
			Principal: "User:" + testenv.KafkaUser, Host: "*", Operation: operation, PermissionType: kmsg.ACLPermissionTypeAllow,
		}}
		created, err := create.RequestWith(t.Context(), admin)
		must(t, err)
		must(t, kerr.ErrorForCode(created.Results[0].ErrorCode))
		describe := &kmsg.DescribeACLsRequest{
			ResourceType: resource, ResourceName: &prefix, ResourcePatternType: kmsg.ACLResourcePatternTypePrefixed,
			Operation: operation, PermissionType: kmsg.ACLPermissionTypeAllow,
		}
		for known := false; !known; time.Sleep(time.Millisecond) {
			described, err := describe.RequestWith(t.Context(), admin)
			must(t, err)
			must(t, kerr.ErrorForCode(described.ErrorCode))
			known = len(described.Resources) > 0
		}
	}
}

const topics = kmsg.ACLResourceTypeTopic

// wantProblems takes, for each problem that Check is to report, some of its words, separated by " … ".
func wantProblems(t *testing.T, feed *config.Changefeed, tables []*change.Table, want ...string) {
	t.Helper()
	problems := Check(t.Context(), feed, tables)
	if len(problems) != len(want) {
		t.Fatalf("got %+v, want %q", problems, want)
	}
	for i, problem := range problems {
		wantError(t, fmt.Errorf("%+v", problem), strings.Split(want[i], " … ")...)
	}
}

func TestLogins(t *testing.T) {
	feed, table, certificates := loggedInFeed(), newTable("t"), broker.Certificates
	allow(t, topics, feed.Name, kmsg.ACLOperationAll)
	allow(t, topics, checkpointTopic(feed.Name), kmsg.ACLOperationAll)
	mutual := config.URI{Scheme: config.SchemeKafka, Hosts: []string{broker.MutualAddr}, TLS: feed.Sink.URI.TLS}
	byName := []string{strings.Replace(broker.SecureAddr, "127.0.0.1", "localhost", 1)}
	for name, c := range map[string]struct {
		adjust func(*config.URI)
		remedy string // empty if it is to work
	}{
		"scram-sha-512": {func(*config.URI) {}, ""},
		"scram-sha-256": {func(u *config.URI) { u.SASL = config.SASLScramSHA256 }, ""},
		"plain":         {func(u *config.URI) { u.SASL = config.SASLPlain }, ""},
		"any host":      {func(u *config.URI) { u.Hosts, u.TLS.Verify = byName, config.VerifyCA }, ""},
		"certificate": {func(u *config.URI) {
			*u = mutual
			u.TLS.Cert, u.TLS.Key = certificates.ClientCert, certificates.ClientKey
		}, ""},
		"no certificate":    {func(u *config.URI) { *u = mutual }, "add cert and key"},
		"wrong password":    {func(u *config.URI) { u.Password = config.NewSecret("mistaken") }, "check the user and the password"},
		"no login":          {func(u *config.URI) { u.User, u.Password, u.SASL = "", config.Secret{}, "" }, "add a user and a password"},
		"needless login":    {func(u *config.URI) { u.Hosts, u.TLS = []string{broker.Addr}, config.TLS{} }, "takes no login"},
		"no TLS":            {func(u *config.URI) { u.TLS = config.TLS{} }, "add tls"},
		"unknown authority": {func(u *config.URI) { u.TLS.CA = "" }, "set ca"},
		"wrong host":        {func(u *config.URI) { u.Hosts = byName }, "a name that the certificate holds"},
	} {
		t.Run(name, func(t *testing.T) {
			changed := *feed
			c.adjust(&changed.Sink.URI)
			if c.remedy == "" {
				wantProblems(t, &changed, nil)
				s, _ := open(t, &changed)
				deliver(t, s, table, "x")
				return
			}
			wantProblems(t, &changed, nil, c.remedy)
			err := loadError(t, &changed)
			wantError(t, err, c.remedy)
			if text := err.Error(); strings.Contains(text, testenv.KafkaPassword) || strings.Contains(text, "mistaken") {
				t.Errorf("the error holds the password: %s", text)
			}
		})
	}
	wantValues(t, feed, table, "x x x x x")
}

// Each missing right is named by Check and by the sink, and those in the manual are enough.
func TestRights(t *testing.T) {
	ctx, feed, table := t.Context(), exactlyOnce(loggedInFeed()), newTable("t")
	checkpoints, data, tables := checkpointTopic(feed.Name), feed.Name+".db.t", []*change.Table{table}
	wantProblems(t, feed, tables,
		"Read is not allowed on topic "+checkpoints,
		"Write is not allowed on topics … "+data+" … --allow-principal 'User:cdc' --operation Write --resource-pattern-type prefixed --topic "+feed.Name+". && ",
		"DescribeConfigs … Warning:true",
		"--transactional-id tailrace-"+feed.Name+"-")
	wantError(t, loadError(t, feed), checkpoints, "allow Describe and Write")

	allow(t, topics, checkpoints, kmsg.ACLOperationWrite)
	wantError(t, loadError(t, feed), checkpoints, "forbids us to create", "with 1 partition and cleanup.policy=compact")
	allow(t, topics, checkpoints, kmsg.ACLOperationCreate)
	wantError(t, loadError(t, feed), checkpoints, "allow Read")
	allow(t, topics, checkpoints, kmsg.ACLOperationRead)
	wantError(t, loadError(t, feed), "transactional ID tailrace-"+feed.Name+"-0", "allow Write")
	allow(t, kmsg.ACLResourceTypeTransactionalId, transactionalIDPrefix(feed.Name), kmsg.ACLOperationWrite)
	s, _ := open(t, feed)

	allow(t, topics, feed.Name, kmsg.ACLOperationDescribe)
	wantProblems(t, feed, tables, "Write is not allowed on topic "+data, "DescribeConfigs", "missing topic "+data+" … --operation Create")
	wantError(t, s.Prepare(ctx, table, sink.FirstCopy), "table db.t", data, "forbids", "create it yourself")
	createTopic(t, broker.Addr, data, 1, map[string]string{maxBytesSetting: "4000"})
	wantError(t, write(ctx, s, insert(table, 1, "refused")), data, "allow Write")
	allow(t, topics, feed.Name, kmsg.ACLOperationWrite)
	wantRecovered(t, s, table, "")
	deliver(t, s, table, "a")

	// The limit cannot be read, so only the broker knows it.
	wantError(t, write(ctx, s, insert(table, 1, "small"), insert(table, 42, strings.Repeat("x", 5000))), data, `{\"id\":42}`, "DescribeConfigs")
	wantRecovered(t, s, table, "t=a")

	allow(t, topics, feed.Name, kmsg.ACLOperationDescribeConfigs)
	allow(t, topics, checkpoints, kmsg.ACLOperationDescribeConfigs)
	w := begin(t, s, insert(table, 1, "b"))
	wantProblems(t, feed, tables)
	must(t, commitAt(t, w, table, "b")) // Check has fenced nothing
	wantValues(t, feed, table, "a b")
}

func TestCheckJudgesTopicsAndCreatesNone(t *testing.T) {
	feed, keyless := newFeed(broker.Addr, 1), newTable("keyless")
	keyless.Key = nil
	wantProblems(t, feed, []*change.Table{keyless})
	// These would keep the settings of topics that Check had created.
	createTopic(t, broker.Addr, checkpointTopic(feed.Name), 1, nil)
	createTopic(t, broker.Addr, feed.Name+".db.keyless", 1, map[string]string{cleanupSetting: "compact"})

	feed.Sink.ReplicationFactor = 3
	wantProblems(t, feed, []*change.Table{keyless, newTable("a b"), newTable("a$b"), newTable("a.b")},
		"db.a b and db.a$b would share … Remedy:change the sink's topic",
		"differ only in . and _",
		"missing topic "+feed.Name+".db.a_b … replication-factor",
		"would let checkpoints expire … --add-config cleanup.policy=compact",
		"table without a key")
}
