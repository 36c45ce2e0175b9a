package connector

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/setup/draft"
)

// choices gives, for the switches that take a word, each of Debezium's words and ours. Ours is empty for the default.
var choices = []struct {
	property, key string
	words         map[string]string
}{
	{"decimal.handling.mode", "decimals", map[string]string{"precise": "", "double": "double", "string": "string"}},
	{"time.precision.mode", "times", map[string]string{"adaptive_time_microseconds": "", "connect": "connect"}},
	{"binary.handling.mode", "binary", map[string]string{"bytes": "", "base64": "base64", "base64-url-safe": "base64-url-safe", "hex": "hex"}},
	{"bigint.unsigned.handling.mode", "unsigned-bigint", map[string]string{"long": "wrap", "precise": "precise"}},
	{"schema.name.adjustment.mode", "schema-names", map[string]string{"none": "", "avro": "avro"}},
	{"enable.time.adjuster", "two-digit-years", map[string]string{"true": "true", "false": ""}},
	{"tombstones.on.delete", "tombstones", map[string]string{"true": "", "false": "false"}},
	{"extended.headers.enabled", "context-headers", map[string]string{"true": "", "false": "false"}},
	{"include.schema.changes", "schema-changes", map[string]string{"true": "", "false": "false"}},
}

func (t *translator) translateSwitches() {
	for _, c := range choices {
		word, set := t.take(c.property)
		switch ours, known := c.words[strings.ToLower(word)]; {
		case ours != "":
			t.messages.Set(c.key, ours, "")
		case set && !known && c.key == "schema-changes":
			t.blocks(c.property, "it is neither true nor false, and DDL would be sent")
		case set && !known:
			t.differs(c.property, word+" is not offered, so messages follow the default")
		case !set && c.key == "unsigned-bigint":
			t.messages.Suggest(c.key, "wrap", "as in Debezium, where values from 2^63 turn negative")
			t.differs(c.property, "values from 2^63 are sent as they are, where Debezium's default makes them negative")
		case !set && c.key == "two-digit-years":
			t.messages.Suggest(c.key, "true", "as in Debezium, where 0001-01-01 turns into 2001-01-01")
			t.differs(c.property, "dates before the year 100 are sent as they are, where Debezium's default moves them to 1970 to 2069")
		}
	}
	t.translateTypeConverters()
	if columns, set := t.take("message.key.columns"); reference.MatchString(columns) {
		t.blocks("message.key.columns", "it has a placeholder; set key-columns yourself, or rows change their keys and partitions")
	} else if set {
		t.messages.Set("key-columns", draft.Text(columns), "")
	}
	if interval := t.value("0", "heartbeat.interval.ms"); interval != "0" {
		if milliseconds, err := strconv.ParseInt(interval, 10, 32); err == nil && milliseconds > 0 {
			t.messages.Set("heartbeat", (time.Duration(milliseconds) * time.Millisecond).String(), "")
		} else {
			t.differs("heartbeat.interval.ms", "it is not a number, so no heartbeats are sent")
		}
	}
	if t.flag(false, "provide.transaction.metadata") {
		t.messages.Set("transactions", "true", "")
		t.file.Feed.Set("consistency", "transaction", "for the transaction topic; a table that fails then holds up the others")
	}
	skipped := strings.Split(strings.ReplaceAll(strings.ToLower(t.value("t", "skipped.operations")), " ", ""), ",")
	if slices.Contains(skipped, "t") {
		t.messages.Set("truncates", "false", "")
	}
	if others := slices.DeleteFunc(skipped, func(op string) bool { return op == "t" || op == "none" }); len(others) > 0 {
		t.blocks("skipped.operations", "the operations "+strings.Join(others, ", ")+" would be sent")
	}
	t.file.Sink = append(t.file.Sink, draft.Setting{Key: "messages", Below: t.messages})
}

func (t *translator) translateTypeConverters() {
	var booleans []string
	for _, alias := range strings.FieldsFunc(t.value("", "converters"), func(r rune) bool { return r == ',' || r == ' ' }) {
		class := t.value("", alias+".type")
		if !strings.HasPrefix(class, "io.debezium.") || simpleName(class) != "TinyIntOneToBooleanConverter" {
			t.blocks("converters", alias+", which may hide or alter values, would not run")
			t.takeAll(alias + ".")
			continue
		}
		for _, selector := range listEntry.FindAllString(t.value(".*", alias+".selector"), -1) {
			if reference.MatchString(selector) {
				t.differs(alias+".selector", "it has a placeholder; add the columns that this stands for to booleans")
			} else {
				booleans = append(booleans, strings.TrimSpace(selector))
			}
		}
		if !t.flag(true, alias+".length.checker") {
			t.differs(alias+".length.checker", "only TINYINT(1) columns become booleans")
		}
	}
	if len(booleans) > 0 {
		t.messages.Set("booleans", draft.List(booleans), "")
	}
}

func simpleName(class string) string { return class[strings.LastIndexByte(class, '.')+1:] }

func (t *translator) translateTransforms() {
	for alias := range strings.SplitSeq(t.value("", "transforms"), ",") {
		if alias = strings.TrimSpace(alias); alias == "" {
			continue
		}
		key := "transforms." + alias
		class := t.value("", key+".type")
		_, conditional := t.take(key + ".predicate")
		switch {
		case conditional:
			t.blocks(key, simpleName(class)+" has a predicate, so it is left out; it may filter, mask or route")
			t.takeAll(key + ".")
		case class == "io.debezium.transforms.ExtractNewRecordState":
			t.translateUnwrap(key)
		case class == "org.apache.kafka.connect.transforms.RegexRouter":
			t.addRoute(key, "regex", "replacement")
		case class == "io.debezium.transforms.ByLogicalTableRouter", class == "io.debezium.transforms.ToLogicalTopicRouter":
			t.addRoute(key, "topic.regex", "topic.replacement")
			t.differs(key, "schemas keep the names of their tables, and are not named after the topic")
			if t.flag(true, key+".key.enforce.uniqueness") {
				t.blocks(key+".key.enforce.uniqueness", "keys lack the field that names the table, so rows change partition, and equal keys of different tables collide")
			}
			t.takeAll(key + ".key.field.")
		default:
			t.blocks(key, simpleName(class)+" is left out; it may filter, mask or route")
			t.takeAll(key + ".")
		}
		for _, option := range t.takeAll(key + ".") {
			if strings.Contains(option, ".drop.") || strings.Contains(option, ".route.") {
				t.blocks(option, "it is left out, so fields are not dropped, nor messages routed")
			} else {
				t.differs(option, "it has no counterpart")
			}
		}
	}
}

func (t *translator) translateUnwrap(key string) {
	t.messages.Set("flatten", "true", "")
	// Older versions had two options, which by default dropped both the delete and its tombstone.
	_, older := t.first(key+".delete.handling.mode", key+".drop.tombstones")
	handling, dropsTombstones := t.word(key+".delete.handling.mode", "drop", "rewrite", "none"), t.flag(true, key+".drop.tombstones")
	deletes := "tombstone"
	switch {
	case !older:
		if _, set := t.first(key + ".delete.tombstone.handling.mode"); !set {
			t.differs(key, "a delete is sent as a tombstone, as by Debezium 3.6; older versions dropped it, as flatten-deletes: drop does")
		}
	case handling == "rewrite" && dropsTombstones:
		deletes = "rewrite"
	case handling == "rewrite":
		deletes = "rewrite-with-tombstone"
	case handling == "drop" && dropsTombstones:
		deletes = "drop"
	case handling == "none" && dropsTombstones:
		deletes = "delete-to-tombstone"
	}
	t.messages.Set("flatten-deletes", draft.Text(strings.ToLower(t.value(deletes, key+".delete.tombstone.handling.mode"))), "")
	if fields, set := t.take(key + ".add.fields"); set {
		t.messages.Set("flatten-fields", draft.List(strings.Split(strings.ReplaceAll(fields, " ", ""), ",")), "")
	}
	t.take(key + ".replace.null.with.default") // told with the converter's
}

const (
	jsonConverter = "org.apache.kafka.connect.json.JsonConverter"
	avroConverter = "io.confluent.connect.avro.AvroConverter"
)

func (t *translator) translateConverters() {
	value, set := t.take("value.converter")
	if !set {
		value = jsonConverter
		t.differs("value.converter", "the worker's own file decides it; JSON is assumed, so compare `format` and `schemas` with that")
	}
	switch key, set := t.take("key.converter"); {
	case !set:
		t.differs("key.converter", "the worker's own file decides it, and without it Kafka Connect ignores the connector's key.converter.*; "+
			"if the keys there have another format, or differ in having schemas (see key-schemas), rows change partition")
	case key != value:
		t.blocks("key.converter", "keys have the values' format, so their bytes and partitions change")
	}
	switch value {
	case jsonConverter:
		t.translateJSON()
	case avroConverter:
		t.translateAvro()
	default:
		t.blocks("value.converter", simpleName(value)+" is not offered, and may also hide or encrypt; choose `format` yourself")
		t.takeAll("value.converter.")
		t.takeAll("key.converter.")
	}
}

func (t *translator) translateJSON() {
	schemas := t.flag(true, "value.converter.schemas.enable")
	t.file.Sink.Set("schemas", strconv.FormatBool(schemas), "")
	_, ownConverter := t.first("key.converter")
	if keySchemas := t.flag(ownConverter || schemas, "key.converter.schemas.enable"); keySchemas != schemas {
		t.messages.Set("key-schemas", strconv.FormatBool(keySchemas), "")
	}
	const nulls = "value.converter.replace.null.with.default"
	t.take("key.converter.replace.null.with.default")
	if _, set := t.take(nulls); !set {
		t.messages.Suggest("null-as-default", "true", "as in Debezium, which sends a column's default for NULL")
		t.differs(nulls, "NULL is sent as null, where Debezium's default sends the column's default")
	} else if t.flag(true, nulls) {
		t.messages.Set("null-as-default", "true", "")
	}
}

var subjectStrategies = map[string]string{"TopicNameStrategy": "", "RecordNameStrategy": "record", "TopicRecordNameStrategy": "topic-record"}

func (t *translator) translateAvro() {
	option := func(unset, name string) string {
		return t.value(unset, "value.converter."+name, "key.converter."+name)
	}
	address := t.orVariable("REGISTRY_URL", option("${REGISTRY_URL}", "schema.registry.url"))
	option("", "basic.auth.credentials.source")
	if scheme, hosts, ok := strings.Cut(strings.ReplaceAll(address, " ", ""), "://"); ok {
		login := option(option("", "schema.registry.basic.auth.user.info"), "basic.auth.user.info")
		// The first login serves all the addresses.
		each := strings.Split(hosts, ","+scheme+"://")
		for i, host := range slices.Backward(each) {
			if at := strings.LastIndexByte(host, '@'); at >= 0 {
				login, each[i] = host[:at], host[at+1:]
			}
		}
		hosts = strings.Join(each, ",")
		if user, password, ok := cutLogin(login); ok {
			hosts = t.login("REGISTRY", user, password) + hosts
		} else if login != "" {
			hosts = "${REGISTRY_USER}:${REGISTRY_PASSWORD}@" + hosts
			t.differs("basic.auth.user.info", "export REGISTRY_USER and REGISTRY_PASSWORD with its two parts")
		}
		address = scheme + "://" + hosts
	}
	registry := draft.Settings{{Key: "uri", Value: draft.Template(address)}}
	strategy := t.value("TopicNameStrategy", "value.converter.value.subject.name.strategy", "key.converter.key.subject.name.strategy")
	if subjects, known := subjectStrategies[simpleName(strategy)]; !known {
		t.differs("value.subject.name.strategy", "subjects are named after topics")
	} else if subjects != "" {
		registry.Set("subjects", subjects, "")
	}
	t.file.Sink.Set("format", "avro", "")
	t.file.Sink = append(t.file.Sink, draft.Setting{Key: "registry", Below: registry})
	option("", "schemas.enable") // is JSON's, and often left in
}

// cutLogin passes over the colons inside placeholders.
func cutLogin(login string) (user, password string, ok bool) {
	at := strings.IndexByte(reference.ReplaceAllStringFunc(login, func(r string) string { return strings.Repeat("x", len(r)) }), ':')
	if at < 0 {
		return "", "", false
	}
	return login[:at], login[at+1:], true
}
