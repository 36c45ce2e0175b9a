package e2e

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// connectorFile writes the body of a request to Kafka Connect, for the lab's source.
func (l *lab) connectorFile(more keys) string {
	l.t.Helper()
	body, err := json.Marshal(keys{"name": unique("connector."), "config": merged(keys{
		"connector.class": "io.debezium.connector.mysql.MySqlConnector", "tasks.max": 1, "database.server.id": "184054",
		"database.hostname": "127.0.0.1", "database.port": l.source.Port, "database.user": reader.user, "database.password": reader.password,
		"topic.prefix": "dbserver1", "database.include.list": l.db, "schema.history.internal.kafka.topic": "history",
	}, more)})
	must(l.t, err)
	path := filepath.Join(l.t.TempDir(), "connector.json")
	must(l.t, os.WriteFile(path, body, 0o600))
	return path
}

func TestInitFromDebeziumWritesAFileThatWorks(t *testing.T) {
	t.Parallel()
	broker, err := testenv.StartKafka(t.Context())
	must(t, err)
	t.Cleanup(func() { must(t, broker.Close()) })
	l := newLab(t)
	l.onSource(`CREATE TABLE orders_1 (id INT PRIMARY KEY, total DECIMAL(5,2)); INSERT INTO orders_1 VALUES (1, 9.5);
		CREATE TABLE orders_old LIKE orders_1; CREATE TABLE users LIKE orders_1`)
	p := l.unconfigured()
	report := p.command("init", "--from-debezium", l.connectorFile(keys{
		"schema.history.internal.kafka.bootstrap.servers": broker.Addr, "table.include.list": l.db + `\.orders_\d+,` + l.db + ".users",
		"decimal.handling.mode": "string", "signal.data.collection": "a.b", "topic.creation.default.partitions": 2,
		"key.converter": "org.apache.kafka.connect.json.JsonConverter", "key.converter.schemas.enable": false,
		"value.converter": "org.apache.kafka.connect.json.JsonConverter", "value.converter.schemas.enable": false,
		"transforms": "route", "transforms.route.type": "org.apache.kafka.connect.transforms.RegexRouter",
		"transforms.route.regex": `([^.]+)\.([^.]+)\.([^.]+)`, "transforms.route.replacement": "cdc-$3",
	})).stdoutOf(0)
	t.Log(p.read("tailrace.yaml"))
	checkOutput(t, p.read("tailrace.yaml"))
	requireMentions(t, report, "carries 2 tables", "signal.data.collection", "named one by one", "export SOURCE_PASSWORD", "tailrace run")
	requireOmits(t, report, "tasks.max", "schema.history")
	p.adopt("${SOURCE_PASSWORD}", reader.password)
	p.catchUp()
	if events := readTopic(t, broker.Addr, "cdc-orders_1", 2); len(events) != 1 || events[0].After["total"] != "9.50" {
		t.Errorf("the topic holds %v", events)
	}
}

func TestInitFromDebeziumWithEverySwitch(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE t (id INT PRIMARY KEY)")
	closed := freeAddr(t)
	common := keys{
		"decimal.handling.mode": "double", "time.precision.mode": "connect", "binary.handling.mode": "base64-url-safe", "bigint.unsigned.handling.mode": "long",
		"schema.name.adjustment.mode": "avro", "tombstones.on.delete": false, "extended.headers.enabled": false, "include.schema.changes": false,
		"message.key.columns": l.db + ".t:id", "heartbeat.interval.ms": 90000, "provide.transaction.metadata": true, "exactly.once.support": "required",
		"producer.override.compression.type": "zstd", "producer.override.security.protocol": "SASL_SSL", "producer.override.sasl.mechanism": "SCRAM-SHA-256",
		"producer.override.sasl.jaas.config": `ScramLoginModule required username="me" password="` + writer.password + `";`,
		"transforms":                         "unwrap", "transforms.unwrap.type": "io.debezium.transforms.ExtractNewRecordState",
		"transforms.unwrap.delete.handling.mode": "rewrite", "transforms.unwrap.add.fields": "op, source.ts_ms:at", "topic.creation.default.replication.factor": 3,
	}
	for _, converter := range []keys{
		{"value.converter.schemas.enable": false, "key.converter.schemas.enable": true, "value.converter.replace.null.with.default": true},
		{
			"value.converter": "io.confluent.connect.avro.AvroConverter", "value.converter.schema.registry.url": "http://" + closed,
			"value.converter.basic.auth.user.info": "me:" + writer.password, "value.converter.value.subject.name.strategy": "x.RecordNameStrategy",
		},
	} {
		p := l.unconfigured()
		report := p.command("init", "--from-debezium", l.connectorFile(merged(common, converter)), "--to", "kafka://"+closed).stdoutOf(0)
		t.Log(p.read("tailrace.yaml"))
		checkOutput(t, p.read("tailrace.yaml"))
		requireMentions(t, report, "carries 1 table", "cannot connect to kafka://me:", "export KAFKA_PASSWORD") // so the file is valid
		if _, avro := converter["value.converter"]; avro {
			requireMentions(t, report, "cannot use the schema registry")
		}
	}
}

func TestInitFromDebeziumNeverDropsAMask(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE users (id INT PRIMARY KEY, ssn TEXT); CREATE TABLE Secrets LIKE users")
	p := l.unconfigured()
	report := p.command("init", "--from-debezium", l.connectorFile(keys{
		"column.truncate.to.8.chars": l.db + ".users.ssn", "table.exclude.list": l.db + ".secrets", "producer.override.bootstrap.servers": "127.0.0.1:1",
	})).require(1, "cannot run yet").stdoutOf(1)
	requireMentions(t, report, "users.ssn: these columns would be sent whole", "also left out "+l.db+".Secrets")
	requireMentions(t, p.read("tailrace.yaml"), "sent whole", `"!`+l.db+`.Secrets"`)
	p.adopt("${SOURCE_PASSWORD}", reader.password)
	if refusal := p.command("run").require(2, "tables"); strings.Count(refusal.stderr, "\n") != 1 {
		t.Errorf("the file has other mistakes:\n%s", refusal.stderr)
	}
}

func TestInitFromDebeziumTranslatesColumnSettings(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE users (id INT PRIMARY KEY, ssn TEXT, card TEXT, email TEXT); INSERT INTO users VALUES (1, 'hush', 'hush', 'a@x')")
	p := l.unconfigured()
	report := p.command("init", "--from-debezium", l.connectorFile(keys{
		"column.exclude.list": l.db + ".users.ssn", "column.mask.with.3.chars": l.db + ".users.card",
		"column.mask.hash.SHA-256.with.salt.pepper": l.db + ".users.email", "value.converter.schemas.enable": "false",
		"producer.override.bootstrap.servers": sharedKafka(t).Addr, "topic.prefix": l.db, "topic.creation.default.partitions": "1",
	})).require(0).stdout
	requireMentions(t, report, "export HASH_KEY", "differ from Debezium's")
	requireOmits(t, report+p.read("tailrace.yaml"), "pepper")
	p.adopt("${SOURCE_PASSWORD}", reader.password, "${HASH_KEY}", hashKey)
	p.catchUp()
	events := readTopic(t, sharedKafka(t).Addr, l.db+"."+l.db+".users", 1)
	if want := map[string]any{"id": 1.0, "card": "***", "email": hashOf("a@x")}; len(events) != 1 || !maps.Equal(events[0].After, want) {
		t.Errorf("the topic has %v", events)
	}
}
