package config

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Values of Messages.Decimals.
const (
	DecimalsPrecise = "precise"
	DecimalsDouble  = "double"
	DecimalsString  = "string"
)

// Values of Messages.Times.
const (
	TimesAdaptive = "adaptive"
	TimesConnect  = "connect"
)

// Values of Messages.Intervals.
const (
	IntervalsMicroseconds = "microseconds"
	IntervalsString       = "string"
)

// Values of Messages.Binary.
const (
	BinaryBytes     = "bytes"
	BinaryBase64    = "base64"
	BinaryBase64URL = "base64-url-safe"
	BinaryHex       = "hex"
)

// Values of Messages.UnsignedBigint.
const (
	UnsignedExact   = "exact"
	UnsignedPrecise = "precise"
	UnsignedWrap    = "wrap"
)

// Values of Messages.FlattenDeletes.
const (
	DeletesTombstone            = "tombstone"
	DeletesDrop                 = "drop"
	DeletesRewrite              = "rewrite"
	DeletesRewriteWithTombstone = "rewrite-with-tombstone"
	DeletesToTombstone          = "delete-to-tombstone"
)

// Messages shapes the messages of the formats that follow Debezium: see docs/debezium.md. An empty choice
// stands for the first of its values.
type Messages struct {
	// Name is the logical name, which is Debezium's topic.prefix.
	Name string
	// PostgresDatabase is empty unless the source is PostgreSQL.
	PostgresDatabase string
	// Intervals is empty unless it is given.
	Intervals string
	// KeySchemas is nil if keys have schemas whenever values do.
	KeySchemas *bool
	// AvroNames keeps the names of schemas to the characters that Avro allows.
	AvroNames bool

	Decimals, Times, Binary, UnsignedBigint string
	NullAsDefault, TwoDigitYears            bool
	Booleans                                []*regexp.Regexp

	KeyColumns     []KeyColumns
	NoTombstones   bool
	NoTruncates    bool
	ContextHeaders bool
	SchemaChanges  bool
	Transactions   bool
	Heartbeat      time.Duration // 0 means none

	Flatten        bool
	FlattenDeletes string
	FlattenFields  []FlattenField
}

// KeyColumns gives the tables whose db.table matches a key of the columns that match.
type KeyColumns struct {
	Table   *regexp.Regexp
	Columns []*regexp.Regexp
}

// FlattenField adds the envelope's field at Path, such as op or source.ts_ms, to a flattened row as Name.
type FlattenField struct{ Path, Name string }

// HeartbeatTopic names the topic of heartbeats.
func (m *Messages) HeartbeatTopic() string { return "__debezium-heartbeat." + m.Name }

// TransactionTopic names the topic of transactions' beginnings and ends.
func (m *Messages) TransactionTopic() string { return m.Name + ".transaction" }

// SideTopics lists the topics in use that belong to no table.
func (m *Messages) SideTopics() (topics []string) {
	if m.SchemaChanges {
		topics = append(topics, m.Name)
	}
	if m.Heartbeat > 0 {
		topics = append(topics, m.HeartbeatTopic())
	}
	if m.Transactions {
		topics = append(topics, m.TransactionTopic())
	}
	return topics
}

// KeyOf returns the columns that KeyColumns chooses as a table's key, and whether any rule is for that table.
func (m *Messages) KeyOf(table *change.Table) (key []int, chosen bool) {
	for _, rule := range m.KeyColumns {
		if !rule.Table.MatchString(table.Name.String()) {
			continue
		}
		chosen = true
		for _, pattern := range rule.Columns {
			for i := range table.Columns {
				if pattern.MatchString(table.Columns[i].Name) && !slices.Contains(key, i) {
					key = append(key, i)
				}
			}
		}
	}
	return key, chosen
}

// IsBoolean reports whether a column is a TINYINT(1) whose db.table.column one of Booleans matches.
func (m *Messages) IsBoolean(table change.Name, column *change.Column) bool {
	return column.Type == change.TinyInt && column.Length == 1 &&
		slices.ContainsFunc(m.Booleans, func(pattern *regexp.Regexp) bool { return pattern.MatchString(table.String() + "." + column.Name) })
}

// topicKeys are those that mean nothing to a file.
var topicKeys = []string{"key-schemas", "key-columns", "tombstones", "context-headers", "schema-changes", "heartbeat", "transactions"}

var logicalName = regexp.MustCompile(`^[A-Za-z0-9_-][A-Za-z0-9._-]{0,199}$`)

// readMessages reads a sink's messages section. What depends on other keys is left to fitMessages.
func readMessages(v value) Messages {
	s, ok := v.section(append([]string{"name", "schema-names", "decimals", "times", "intervals", "binary", "unsigned-bigint", "null-as-default",
		"two-digit-years", "booleans", "truncates", "flatten", "flatten-deletes", "flatten-fields"}, topicKeys...)...)
	if !ok {
		return Messages{ContextHeaders: true, SchemaChanges: true}
	}
	option := s.optional
	m := Messages{
		Name:           readLogicalName(option("name")),
		AvroNames:      option("schema-names").choice([]string{"none", "avro"}) == "avro",
		Decimals:       option("decimals").choice([]string{DecimalsPrecise, DecimalsDouble, DecimalsString}),
		Times:          option("times").choice([]string{TimesAdaptive, TimesConnect}),
		Binary:         option("binary").choice([]string{BinaryBytes, BinaryBase64, BinaryBase64URL, BinaryHex}),
		UnsignedBigint: option("unsigned-bigint").choice([]string{UnsignedExact, UnsignedPrecise, UnsignedWrap}),
		NullAsDefault:  option("null-as-default").boolean(false),
		TwoDigitYears:  option("two-digit-years").boolean(false),
		KeyColumns:     readKeyColumns(option("key-columns")),
		NoTombstones:   !option("tombstones").boolean(true),
		NoTruncates:    !option("truncates").boolean(true),
		ContextHeaders: option("context-headers").boolean(true),
		SchemaChanges:  option("schema-changes").boolean(true),
		Transactions:   option("transactions").boolean(false),
		Heartbeat:      readHeartbeat(option("heartbeat")),
	}
	if intervals := option("intervals"); intervals.present() {
		m.Intervals = intervals.choice([]string{IntervalsMicroseconds, IntervalsString})
	}
	for _, item := range option("booleans").list() {
		if pattern, ok := item.text(); ok {
			m.Booleans = append(m.Booleans, item.wholeMatch(pattern))
		}
	}
	if keySchemas := option("key-schemas"); keySchemas.present() {
		m.KeySchemas = new(keySchemas.boolean(true))
	}
	m.readFlatten(option)
	return m
}

// fitMessages checks a messages section against the rest of its changefeed, and fills in the defaults that follow.
func fitMessages(v value, feed *Changefeed) {
	m, scheme := &feed.Sink.Messages, feed.Sink.URI.Scheme
	if scheme == SchemeMySQL || scheme == "" {
		return
	}
	if feed.Sink.Format == FormatCanal {
		if *m = (Messages{}); v.present() {
			v.fail("does not apply to format canal-json; remove it")
		}
		return
	}
	m.Name = cmp.Or(m.Name, feed.Name)
	if scheme != SchemeKafka {
		m.ContextHeaders, m.SchemaChanges = false, false
	}
	if !v.present() || v.node.kind != mapNode {
		return
	}
	s := section{value: v}
	for _, key := range topicKeys {
		if option := s.optional(key); option.present() && scheme != SchemeKafka {
			option.fail("does not apply to a %s sink; remove it", scheme)
		}
	}
	if m.Transactions && scheme == SchemeKafka && (feed.Consistency != ConsistencyTransaction || feed.SplitTxn) {
		s.optional("transactions").fail("needs whole transactions; give the changefeed consistency: transaction, and no split-txn")
	}
	if m.Flatten && scheme != SchemeKafka && m.FlattenDeletes != DeletesRewrite && m.FlattenDeletes != DeletesDrop {
		s.optional("flatten").fail("would lose deletes, as a %s sink has no tombstones; add flatten-deletes: rewrite, or drop", scheme)
	}
}

func readLogicalName(v value) string {
	name, ok := v.text()
	if ok && !logicalName.MatchString(name) {
		v.fail("%s is not valid; use up to 200 letters, digits, ., - and _, and no . in front", v.shown())
	}
	return name
}

func readHeartbeat(v value) time.Duration {
	text, ok := v.text()
	if !ok {
		return 0
	}
	interval, err := time.ParseDuration(text)
	if err != nil || interval != 0 && interval < 10*time.Millisecond {
		v.fail("%s is not valid; use a time of at least 10ms, such as 30s, or 0 for none", v.shown())
		return 0
	}
	return interval
}

// readKeyColumns takes the syntax of Debezium's message.key.columns.
func readKeyColumns(v value) (rules []KeyColumns) {
	for _, item := range v.list() {
		text, _ := item.text()
		for entry := range strings.SplitSeq(text, ";") {
			table, columns, _ := strings.Cut(entry, ":")
			if strings.TrimSpace(entry) == "" {
				continue
			}
			if strings.TrimSpace(table) == "" || strings.TrimSpace(columns) == "" {
				item.fail(`%s is not valid; use "db.table:column,column"`, item.shown())
				break
			}
			rule := KeyColumns{Table: item.wholeMatch(table)}
			for column := range strings.SplitSeq(columns, ",") {
				rule.Columns = append(rule.Columns, item.wholeMatch(column))
			}
			rules = append(rules, rule)
		}
	}
	return rules
}

// wholeMatch compiles a pattern, found in v, that must match all of a name and ignores case.
func (v value) wholeMatch(pattern string) *regexp.Regexp {
	compiled, err := regexp.Compile(`(?i)^(?:` + strings.TrimSpace(pattern) + `)$`)
	if err != nil {
		v.fail("%s holds a regular expression that is not valid; correct it", v.shown())
	}
	return compiled
}
