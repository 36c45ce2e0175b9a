// Package connector translates the configuration of Debezium's MySQL or MariaDB connector.
//
// Each property is translated, or known to change no message, or reported. If one that is reported may have kept
// data from consumers, or decides where it goes, the file cannot run until somebody has edited it. An unknown
// transform counts as such.
package connector

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/setup/draft"
)

// Gap is a setting that was not translated, or not exactly.
type Gap struct {
	Key, Consequence string
	Blocks           bool
}

// Translation is a file, and what it lacks.
type Translation struct {
	File *draft.File
	Gaps []Gap
	// TLSOptional is set if the connector used TLS to the source only where that offered it.
	TLSOptional bool
}

// Options is what the connector's file does not say.
type Options struct {
	// OwnSource leaves the source's uri to the caller.
	OwnSource bool
	// Kafka is a kafka:// URI, without a password, to use in place of the connector's brokers.
	Kafka string
	// Tables is all the source's tables, or nil if they are not known.
	Tables []change.Name
	// Definitions has those of them that could be read.
	Definitions map[change.Name]*change.Table
}

type translator struct {
	Translation
	file       *draft.File
	properties Properties
	taken      map[string]bool
	tables     []change.Name

	prefix   string
	samples  []change.Name
	routes   []route
	messages draft.Settings
}

// Translate never fails: what it cannot do is in the result's Gaps.
func Translate(properties Properties, options Options) Translation {
	file := &draft.File{SourceName: "main"}
	t := &translator{Translation: Translation{File: file}, file: file, properties: properties, taken: map[string]bool{}, tables: options.Tables}
	if t.prefix = t.value("", "topic.prefix", "database.server.name"); t.prefix == "" || illegalInName.MatchString(t.prefix) {
		t.blocks("topic.prefix", "it is missing, or is a placeholder; set `topic` and the messages' name yourself")
		t.prefix = "prefix"
	}
	const longestName = 64
	name := illegalInFeedName.ReplaceAllString(t.value(t.prefix, "name"), "-")
	file.FeedName = name[:min(len(name), longestName)]

	t.messages.Set("name", draft.Text(t.prefix), "")
	t.translateSource(options.OwnSource)
	t.translateTables()
	t.translateStart()
	t.translateColumns(options.Definitions)
	t.translateKafka(options.Kafka)
	t.translateTransforms()
	t.translateTopic()
	t.translateConverters()
	t.translateSwitches()
	t.reportRest()
	return t.Translation
}

var illegalInFeedName = regexp.MustCompile(`[^\w-]`)

// take returns a property, which then counts as dealt with.
func (t *translator) take(key string) (value string, set bool) {
	t.taken[key] = true
	value = strings.TrimSpace(t.properties[key])
	return value, value != ""
}

// value returns the first of some properties that is set, and takes them all.
func (t *translator) value(unset string, keys ...string) string {
	for _, key := range slices.Backward(keys) {
		if value, set := t.take(key); set {
			unset = value
		}
	}
	return unset
}

// first returns the first of some keys that is present, even if empty.
func (t *translator) first(keys ...string) (key string, present bool) {
	for _, key := range keys {
		if _, present := t.properties[key]; present {
			return key, true
		}
	}
	return "", false
}

// word returns a property in lower case, if it is unset or one of the others. It reports all else, such as a placeholder.
func (t *translator) word(key, unset string, others ...string) string {
	word := strings.ToLower(t.value(unset, key))
	if word != unset && !slices.Contains(others, word) {
		t.differs(key, "it is a placeholder, or not a known value, so "+unset+" is assumed")
		return unset
	}
	return word
}

func (t *translator) flag(unset bool, key string) bool {
	return t.word(key, strconv.FormatBool(unset), "true", "false") == "true"
}

// takeAll takes the properties that start with a prefix, and returns those that had not been taken.
func (t *translator) takeAll(prefix string) (keys []string) {
	for _, key := range slices.Sorted(maps.Keys(t.properties)) {
		if strings.HasPrefix(key, prefix) && !t.taken[key] {
			if _, set := t.take(key); set {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

func (t *translator) differs(key, consequence string) {
	t.Gaps = append(t.Gaps, Gap{Key: key, Consequence: consequence})
}

func (t *translator) blocks(key, consequence string) {
	t.Gaps = append(t.Gaps, Gap{key, consequence, true})
	t.file.Withheld = true
}

func (t *translator) translateStart() {
	const takeOver = "to take over from the connector, put its stored offset here"
	mode := strings.ToLower(t.value("initial", "snapshot.mode"))
	start := "snapshot"
	switch mode {
	case "initial":
	case "no_data", "schema_only", "recovery", "schema_only_recovery":
		start = "now"
	case "never":
		start = "now"
		t.differs("snapshot.mode", "a first run starts at the binlog's end, not at its beginning; give start a position to begin earlier")
	case "when_needed":
		t.differs("snapshot.mode", "a table whose binlog is gone waits for `tailrace resync`")
	case "always":
		t.differs("snapshot.mode", "tables are copied once, not at each start; `tailrace resync` copies them again")
	case "initial_only":
		t.blocks("snapshot.mode", "changes after the copy are sent too; `tailrace run --exit-when-caught-up` ends once it is done")
	default:
		t.blocks("snapshot.mode", "the rows that the tables hold now are sent, which "+mode+" may not do; choose start yourself")
	}
	t.file.Feed.Set("start", start, takeOver)
}
