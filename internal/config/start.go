package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

const (
	uuidSyntax      = `[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`
	serverSetSyntax = uuidSyntax + `((:[a-z_]\w{0,31})?:\d{1,19}(-\d{1,19})?)+`
	domainSyntax    = `\d{1,10}-\d{1,10}-\d{1,20}`
)

var (
	gtidSet        = regexp.MustCompile(`(?i)^` + serverSetSyntax + `(,` + serverSetSyntax + `)*$`)
	mariaDBGTIDs   = regexp.MustCompile(`^` + domainSyntax + `(,` + domainSyntax + `)*$`)
	binlogPosition = regexp.MustCompile(`^[^\s:/]+\.\d+:\d{1,18}$`)
	postgresLSN    = regexp.MustCompile(`^[[:xdigit:]]{1,8}/[[:xdigit:]]{1,8}$`)
	// MySQL prints a line break after each comma of a GTID set, which its client shows as \n.
	gtidSeparator = regexp.MustCompile(`\s*,(\s|\\n)*`)
)

func readStart(v value) string {
	var stored any
	if v.present() && v.node.kind == mapNode {
		stored = plainValue(v)
	} else {
		text, ok := v.text()
		if !ok {
			return StartSnapshot
		}
		if word := strings.ToLower(text); word == StartSnapshot || word == StartNow {
			return word
		}
		if position, ok := parsePosition(text); ok || postgresLSN.MatchString(text) { // fitToSource refuses the latter
			return position
		}
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		if !strings.HasPrefix(text, "{") || decoder.Decode(&stored) != nil || decoder.More() {
			v.fail("%s is not valid; use snapshot, now, a GTID set, a position like binlog.000042:157, or Debezium's offset in JSON", v.shown())
			return text
		}
	}
	position, err := debeziumPosition(stored)
	if err != nil {
		v.fail("%v", err)
	}
	return position
}

func parsePosition(text string) (string, bool) {
	position := gtidSeparator.ReplaceAllString(text, ",")
	return position, gtidSet.MatchString(position) || mariaDBGTIDs.MatchString(position) || binlogPosition.MatchString(position)
}

// plainValue gives an offset that was pasted without quotes, and so read as YAML, the form of decoded JSON.
func plainValue(v value) any {
	switch v.node.kind {
	case mapNode:
		members := map[string]any{}
		for _, e := range v.node.entries {
			members[e.key] = plainValue(value{node: e.value, key: v.key, line: e.line, report: v.report})
		}
		return members
	case listNode:
		var items []any
		for _, item := range v.list() {
			items = append(items, plainValue(item))
		}
		return items
	case scalarNode:
		if v.node.text != "" {
			text, _ := v.text()
			return text
		}
	}
	return nil
}

// debeziumPosition reads a connector's offset, by itself or as Kafka Connect's REST interface wraps it. All of a
// transaction that the offset lies in is sent, so its row and event, which count what Debezium sent of it, are ignored.
func debeziumPosition(stored any) (string, error) {
	offset, _ := stored.(map[string]any)
	if wrapped, ok := offset["offsets"]; ok {
		list, _ := wrapped.([]any)
		if len(list) != 1 {
			return "", fmt.Errorf("holds %d offsets; give the one of the connector that is replaced", len(list))
		}
		offset, _ = list[0].(map[string]any)
	}
	if inner, ok := offset["offset"].(map[string]any); ok {
		offset = inner
	}
	member := func(name string) string {
		if offset[name] == nil {
			return ""
		}
		return fmt.Sprint(offset[name])
	}
	snapshot := strings.ToLower(member("snapshot"))
	if snapshot != "" && snapshot != "false" && member("snapshot_completed") != "true" || member("incremental_snapshot_collections") != "" {
		return "", errors.New("this offset was stored during a snapshot, so rows are still unsent; let Debezium finish it, or use snapshot")
	}
	if position, ok := parsePosition(member("gtids")); ok {
		return position, nil
	}
	if position := member("file") + ":" + member("pos"); member("gtids") == "" && binlogPosition.MatchString(position) {
		return "within=" + position, nil
	}
	return "", errors.New("is no offset of Debezium's MySQL connector; it needs gtids, or file and pos")
}
