package connector

import (
	"regexp"
	"strings"
)

// anyOf matches whole keys. In the given ones * stands for any text.
func anyOf(keys ...string) *regexp.Regexp {
	for i, key := range keys {
		keys[i] = strings.ReplaceAll(regexp.QuoteMeta(key), `\*`, ".*")
	}
	return regexp.MustCompile("^(" + strings.Join(keys, "|") + ")$")
}

// harmless matches what tunes Debezium or Kafka Connect, and changes no message.
var harmless = anyOf(
	"connector.class", "tasks.max*", "database.server.id*", "database.dbname", "database.allowPublicKeyRetrieval", "database.protocol",
	"database.jdbc.driver", "*store.password", "*ssl.key.password", "schema.history.internal*", "database.history*", "offset.*", "offsets.*",
	"config.*", "status.storage.*", "group.id", "plugin.*", "rest.*", "errors.log.*", "errors.retry.*", "errors.max.retries", "retriable.*",
	"connect.*", "binlog.buffer.size", "binlog.net.*", "max.batch.size", "max.queue.*", "poll.interval.ms", "query.fetch.size", "*timeout.ms",
	"snapshot.locking.mode", "snapshot.fetch.size", "snapshot.max.threads*", "snapshot.delay.ms", "streaming.delay.ms",
	"snapshot.tables.order.by.row.count", "min.row.count.to.stream.results", "incremental.snapshot.*", "read.only", "use.nongraceful.disconnect",
	"custom.metric.tags", "topic.cache.size", "topic.creation.enable", "predicates*", "transforms.*", "transaction.boundary*",
	"producer.*acks", "producer.*batch.size", "producer.*linger.ms", "producer.*buffer.memory", "producer.*max.request.size",
	"producer.*retries", "producer.*enable.idempotence", "producer.*max.in.flight.requests.per.connection", "producer.*client.id",
	"admin.*", "consumer.*",
)

// rules say what follows from leaving out the other properties. The first that matches counts.
var rules = []struct {
	keys        *regexp.Regexp
	blocks      bool
	consequence string
}{
	{anyOf("column.exclude.list", "column.blacklist"), true, "these columns would be sent"},
	{anyOf("column.include.list", "column.whitelist"), true, "all other columns would be sent too"},
	{anyOf("column.mask.*"), true, "these columns would be sent unmasked"},
	{anyOf("column.truncate.*"), true, "these columns would be sent whole"},
	{anyOf("snapshot.select.statement.overrides*", "snapshot.include.collection.list"), true, "a copy would send all rows and columns of all tables"},
	{anyOf("gtid.source.*"), true, "the changes of every server would be sent"},
	{anyOf("post.processors", "*interceptor.classes"), true, "this code, which may hide or alter values, would not run"},
	{anyOf("topic.naming.strategy", "topic.regex*", "topic.key.*", "*partitioner.*"), true, "messages may go to other topics or partitions"},
	{anyOf("signal.*"), false, "there are no signals; `tailrace resync` copies a table again"},
	{anyOf("heartbeat.action.query", "database.initial.statements"), false, "nothing is run on the source"},
	{anyOf("*failure.handling.mode", "inconsistent.schema.handling.mode", "errors.tolerance"), false, "a change that cannot be carried stops its table, until `tailrace skip`"},
	{anyOf("topic.creation.*"), false, "new topics get the broker's default; create them yourself to choose"},
	{anyOf("database.connectionTimeZone", "database.serverTimezone"), false, "TIMESTAMP values are read in UTC, whatever the server's zone"},
	{anyOf("*.propagate.source.type"), false, "schemas lack the parameters that name a column's type"},
	{anyOf("include.query"), false, "source.query is null"},
	{regexp.MustCompile(`(?i)mask|redact|crypt|filter|exclude|include.*list|(black|white)list|truncate|skip`), true, "it is not known, and may hold data back"},
	{regexp.MustCompile(``), false, "it has no counterpart"},
}

// defaults are values that ask for what happens anyway.
var defaults = map[string]string{
	"include.query": "false", "include.schema.comments": "false", "skip.messages.without.change": "false", "table.ignore.builtin": "true",
	"errors.tolerance": "none", "inconsistent.schema.handling.mode": "fail",
	"event.processing.failure.handling.mode": "fail", "event.deserialization.failure.handling.mode": "fail",
	"field.name.adjustment.mode": "none", "database.connectionTimeZone": "UTC", "database.serverTimezone": "UTC",
	"topic.naming.strategy": "io.debezium.schema.DefaultTopicNamingStrategy", "topic.creation.default.cleanup.policy": "delete",
}

var salt = regexp.MustCompile(`(\.with\.salt\.).*`)

func withoutSalt(key string) string { return salt.ReplaceAllString(key, "${1}xxxxx") }

// reportRest shows only the values of column rules, as any other may be a secret.
func (t *translator) reportRest() {
	for _, key := range t.takeAll("") {
		value, _ := t.take(key)
		if harmless.MatchString(key) || strings.EqualFold(defaults[key], value) {
			continue
		}
		for _, rule := range rules {
			if !rule.keys.MatchString(key) {
				continue
			}
			switch shown := withoutSalt(key); {
			case rule.blocks && strings.HasPrefix(key, "column."):
				t.blocks(shown+" = "+value, rule.consequence)
			case rule.blocks:
				t.blocks(shown, rule.consequence)
			default:
				t.differs(shown, rule.consequence)
			}
			break
		}
	}
}
