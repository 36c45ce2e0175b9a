package config

import (
	"slices"
	"strings"
)

// The fields that a flattened row can gain. A bare name means the envelope's own field, or else the source block's.
var (
	envelopeFields       = []string{"op", "ts_ms", "ts_us", "ts_ns"}
	mysqlSourceFields    = []string{"server_id", "gtid", "file", "pos", "row", "thread", "query"}
	postgresSourceFields = []string{"schema", "txId", "lsn", "xmin"}
	sourceFields         = slices.Concat(mysqlSourceFields, postgresSourceFields,
		[]string{"version", "connector", "name", "ts_ms", "snapshot", "db", "sequence", "ts_us", "ts_ns", "table"})
)

func (m *Messages) readFlatten(option func(string) value) {
	deletes, fields := option("flatten-deletes"), option("flatten-fields")
	m.Flatten = option("flatten").boolean(false)
	for _, v := range []value{deletes, fields} {
		if v.present() && !m.Flatten {
			v.fail("applies only to flattened rows; add flatten: true, or remove it")
		}
	}
	m.FlattenDeletes = deletes.choice([]string{DeletesTombstone, DeletesDrop, DeletesRewrite, DeletesRewriteWithTombstone, DeletesToTombstone})
	for _, item := range fields.list() {
		text, ok := item.text()
		if !ok {
			continue
		}
		for entry := range strings.SplitSeq(text, ",") {
			field, known := parseFlattenField(strings.TrimSpace(entry))
			switch {
			case !known:
				item.fail("%s names an unknown field; use op, ts_ms, or one of the source block, such as table or source.ts_ms", item.shown())
			case slices.ContainsFunc(m.FlattenFields, func(other FlattenField) bool { return other.Name == field.Name }):
				item.fail("%s adds a field twice; remove one", item.shown())
			default:
				m.FlattenFields = append(m.FlattenFields, field)
			}
		}
	}
}

func parseFlattenField(entry string) (field FlattenField, known bool) {
	path, name, _ := strings.Cut(entry, ":")
	if name == "" {
		name = strings.ReplaceAll(path, ".", "_")
	}
	if slices.Contains(envelopeFields, path) {
		return FlattenField{Path: path, Name: "__" + name}, true
	}
	path = strings.TrimPrefix(path, "source.")
	return FlattenField{Path: "source." + path, Name: "__" + name}, slices.Contains(sourceFields, path)
}
