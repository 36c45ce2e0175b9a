package connector

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

func minimal(more Properties) Properties {
	properties := Properties{"connector.class": "MySql", "database.hostname": "db", "database.user": "u", "topic.prefix": "p", "database.include.list": "shop"}
	maps.Copy(properties, more)
	return properties
}

func TestEachFormOfFileReadsAlike(t *testing.T) {
	const bare = `{"connector.class": "MySql", "tasks.max": 1, "a b": "x\\.é😀,y", "unset": null`
	want := Properties{"name": "n", "connector.class": "MySql", "tasks.max": "1", "a b": `x\.é😀,y`}
	for _, content := range []string{
		`{"name": "n", "config": ` + bare + `}, "tasks": [], "type": "source"}`,
		"\uFEFF " + bare + `, "name": "n"}`,
		"# comment \\\r\n! another\r\nname:n\r\n  connector.class = MySql\r\ntasks.max 1\r\na\\ b=x\\\\\\.\\u00e9\\ud83d\\ude00,\\\r\n   y",
	} {
		if got, err := Read([]byte(content)); err != nil || !maps.Equal(got, want) {
			t.Errorf("%s\ngives %q, %v", content, got, err)
		}
	}
	for content, complaint := range map[string]string{
		"{\n\"database.password\": secret}": "line 2 is not valid JSON", "": "connector.class is missing", `{"config": []}`: "not an object",
		"connector.class=io.debezium.connector.postgresql.PostgresConnector": "only Debezium's for MySQL",
	} {
		if _, err := Read([]byte(content)); err == nil || !strings.Contains(err.Error(), complaint) {
			t.Errorf("%s\ngives %v, want %q", content, err, complaint)
		}
	}
}

func transformOf(class string, options ...string) Properties {
	properties := Properties{"transforms": "x", "transforms.x.type": class}
	for i := 0; i < len(options); i += 2 {
		properties["transforms.x."+options[i]] = options[i+1]
	}
	return properties
}

const (
	unwrap      = "io.debezium.transforms.ExtractNewRecordState"
	regexRouter = "org.apache.kafka.connect.transforms.RegexRouter"
)

func TestWhatWithholdsDataKeepsTheFileFromRunning(t *testing.T) {
	for _, more := range []Properties{
		{"column.exclude.list": "shop.users.ssn"}, {"column.blacklist": "a"}, {"column.include.list": "a"}, {"column.whitelist": "a"},
		{"column.mask.with.12.chars": "a"}, {"column.mask.hash.v2.SHA-256.with.salt.pepper": "a"}, {"column.truncate.to.20.chars": "a"},
		{"snapshot.select.statement.overrides": "shop.t"}, {"snapshot.include.collection.list": "shop.t"}, {"gtid.source.excludes": "a"},
		{"skipped.operations": "t, d"}, {"converters": "own"}, {"post.processors": "own"}, {"producer.override.interceptor.classes": "Own"},
		{"value.converter": "com.example.Encrypting"}, {"value.converter.encrypt.fields": "a"}, {"row.filter": "a"},
		{"snapshot.mode": "custom"}, {"snapshot.mode": "initial_only"}, {"include.schema.changes": "${env:DDL}"},
		transformOf("org.apache.kafka.connect.transforms.MaskField$Value"), transformOf("io.debezium.transforms.Filter"), transformOf(""),
		transformOf("com.example.ExtractNewRecordState"), transformOf(unwrap, "predicate", "p"), transformOf(unwrap, "drop.fields.header.name", "h"),
		transformOf(regexRouter, "regex", `p\.shop\.(.)(.*)`, "replacement", "$1"),
		transformOf("io.debezium.transforms.ByLogicalTableRouter", "topic.regex", ".*", "topic.replacement", "all"),
	} {
		translation := Translate(minimal(more), Options{})
		text, blocking := string(translation.File.Text()), 0
		for _, gap := range translation.Gaps {
			if text += gap.Key; gap.Blocks {
				blocking++
			}
		}
		if blocking != 1 || !strings.Contains(text, "# tables:") || strings.Contains(text, "pepper") {
			t.Errorf("%v gives %v:\n%s", more, translation.Gaps, text)
		}
	}
}

func TestKeysThatTheWorkerDecidesAreReported(t *testing.T) {
	reported := func(more Properties) bool {
		return slices.ContainsFunc(Translate(minimal(more), Options{}).Gaps, func(gap Gap) bool { return gap.Key == "key.converter" })
	}
	for _, more := range []Properties{
		{"value.converter": jsonConverter}, {"value.converter": avroConverter},
		{"value.converter": jsonConverter, "value.converter.schemas.enable": "false", "key.converter.schemas.enable": "false"},
	} {
		if !reported(more) {
			t.Errorf("%v passes in silence", more)
		}
		if more["key.converter"] = more["value.converter"]; reported(more) {
			t.Errorf("%v is reported", more)
		}
	}
}

func TestSettingsAreTranslated(t *testing.T) {
	for want, more := range map[string]Properties{
		`topic: "p.{schema}.{table}"`:  {},
		`topic: "p_{schema}_{table}"`:  {"topic.delimiter": "_"},
		`topic: "{table}_v1"`:          transformOf(regexRouter, "regex", `([^.]+)\.([^.]+)\.([^.]+)`, "replacement", "$3_v1"),
		`topic: "cdc.{schema}.{table}`: transformOf(regexRouter, "regex", `p\.(.*)`, "replacement", "cdc.$1"),
		`topic: "v2.{schema}.{table}"`: transformOf(regexRouter, "regex", `p\.(?<rest>.*)`, "replacement", "v2.${rest}"),
		"topic: all\n":                 transformOf("io.debezium.transforms.ByLogicalTableRouter", "topic.regex", ".*", "topic.replacement", "all", "key.enforce.uniqueness", "false"),
		"flatten-deletes: tombstone":   transformOf(unwrap, "drop.tombstones", "false"),
		"flatten-deletes: rewrite\n":   transformOf(unwrap, "delete.handling.mode", "rewrite"),
		"flatten-deletes: drop":        transformOf(unwrap, "delete.tombstone.handling.mode", "drop"),
		`booleans: ["a.t.b", "a.u.*"]`: {"converters": "b", "b.type": "io.debezium.connector.binlog.converters.TinyIntOneToBooleanConverter", "b.selector": "a.t.b, a.u.*"},
		"start: now":                   {"snapshot.mode": "no_data"},
		"truncates: false":             {"column.exclude.list": ""},
		"key-schemas: true":            {"value.converter.schemas.enable": "false", "key.converter": jsonConverter},
		"  two-digit-years: true":      {"enable.time.adjuster": "true"},
		"heartbeat: 1.5s":              {"heartbeat.interval.ms": "1500"},
		"mysql://u:${DB_PW}@db:3306":   {"database.password": "${env:DB_PW}"},
		"u:${file:/secrets/pw}@db":     {"database.password": "${dir:/secrets:pw}"},
		"u:${SOURCE_PASSWORD}@[::1]":   {"database.password": "${file:/a.properties:pw}", "database.hostname": "::1"},
		"kafka://a:1,b:2\n":            {"schema.history.internal.kafka.bootstrap.servers": "SSL://a:1, SSL://b:2"},
		"kafka://me:${KAFKA_PASSWORD}@a:1\n      sasl: plain\n      tls: {ca: /ca.pem, verify: ca}": {
			"producer.override.bootstrap.servers": "a:1", "schema.history.internal.kafka.bootstrap.servers": "other:1",
			"producer.override.security.protocol": "SASL_SSL", "producer.override.sasl.mechanism": "PLAIN",
			"producer.override.sasl.jaas.config":        `x.PlainLoginModule required username="me" password="a\"b";`,
			"producer.override.ssl.truststore.location": "/ca.pem", "producer.override.ssl.truststore.type": "PEM",
			"producer.override.ssl.endpoint.identification.algorithm": "",
		},
		"uri: http://r:${REGISTRY_PASSWORD}@a:1,b:2": {
			"value.converter": avroConverter, "value.converter.schema.registry.url": `http://r:a"b@a:1,http://r:a"b@b:2`,
		},
		"uri: https://r:${REGISTRY_PASSWORD}@a:1,b:2": {
			"value.converter": avroConverter, "value.converter.schema.registry.url": "https://a:1, https://b:2", "value.converter.basic.auth.user.info": `r:a"b`,
		},
	} {
		file := Translate(minimal(more), Options{}).File
		if text := string(file.Text()); !strings.Contains(text, want) || file.Withheld {
			t.Errorf("%v lacks %q:\n%s", more, want, text)
		}
		for variable, password := range file.Secrets {
			if password != `a"b` {
				t.Errorf("%s is %q", variable, password)
			}
		}
	}
}

func TestWordsCountInAnyCase(t *testing.T) {
	for _, c := range []struct {
		more Properties
		want string
	}{
		{Properties{"exactly.once.support": "REQUIRED"}, "delivery: exactly-once"},
		{Properties{"exactly.once.source.support": "Enabled"}, "delivery: exactly-once"},
		{transformOf(unwrap, "delete.handling.mode", "Rewrite"), "flatten-deletes: rewrite\n"},
	} {
		if text := string(Translate(minimal(c.more), Options{}).File.Text()); !strings.Contains(text, c.want) {
			t.Errorf("%v lacks %q:\n%s", c.more, c.want, text)
		}
	}
}

func TestPlaceholdersAreNotTakenForValues(t *testing.T) {
	const unknown = "${env:X}"
	for _, c := range []struct {
		more   Properties
		key    string
		blocks bool
	}{
		{Properties{"value.converter.schemas.enable": unknown}, "value.converter.schemas.enable", false},
		{Properties{"provide.transaction.metadata": unknown}, "provide.transaction.metadata", false},
		{Properties{"exactly.once.support": unknown}, "exactly.once.support", false},
		{transformOf(unwrap, "delete.handling.mode", unknown), "transforms.x.delete.handling.mode", false},
		{Properties{"converters": "b", "b.type": "io.debezium.TinyIntOneToBooleanConverter", "b.selector": unknown}, "b.selector", false},
		{Properties{"message.key.columns": unknown}, "message.key.columns", true},
		{transformOf(regexRouter, "regex", unknown, "replacement", "all"), "transforms.x", true},
		{transformOf(regexRouter, "regex", `p\.(.*)`, "replacement", "${STAGE}.$1"), "transforms.x", true},
	} {
		gaps := Translate(minimal(c.more), Options{}).Gaps
		if !slices.ContainsFunc(gaps, func(gap Gap) bool { return gap.Key == c.key && gap.Blocks == c.blocks }) {
			t.Errorf("%v passes in silence", c.more)
		}
	}
}
