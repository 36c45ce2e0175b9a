package binlog

import (
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/base/allocation"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

// definitionOf returns a definition that fits a table map, if any does.
func definitionOf(tableMap []byte) *change.Table {
	logged, _ := parseColumns(tableMap, false)
	table := new(change.Table)
	for _, c := range logged {
		column := change.Column{Name: c.name, Scale: c.scale, Unsigned: c.unsigned}
		for columnType, kind := range loggedKinds {
			if kind == c.kind && (column.Type == "" || columnType < column.Type) {
				column.Type = columnType
			}
		}
		table.Columns = append(table.Columns, column)
	}
	return table
}

func FuzzRows(f *testing.F) {
	const names, rowsHeader = "\x01\x00\x00\x00\x00\x00\x00\x00\x01d\x00\x01t\x00", "\x01\x00\x00\x00\x00\x00\x01\x00\x02\x00"
	for kind, details := range map[byte]string{
		typeInt24: "", typeYear: "", typeDate: "", typeDouble: "\x08", typeBit: "\x01\x01", typeDecimal: "\x14\x0b",
		typeTime2: "\x03", typeDateTime2: "\x06", typeTimestamp2: "\x01", typeString: "\xfe\x09", typeVarChar: "\x00\x02",
		typeBlob: "\x02", typeJSON: "\x01", typeCompressedBlob: "\x01", typeCompressedVarChar: "\x09\x00",
		typeOldTime: "", typeOldDateTime: "", typeOldInstant: "",
	} {
		tableMap := append([]byte(names), 1, kind, byte(len(details)))
		tableMap = append(append(tableMap, details...), 1)
		f.Add(tableMap, uint8(WriteRowsEvent), []byte(rowsHeader+"\x01\x01\x00\x02\x04\x01\x00\x00\x00\x00\x00\x00\x00"))
		f.Add(tableMap, uint8(PartialUpdateRowsEvent), []byte(rowsHeader+"\x01\x01\x01\x00\x02\x04\x01\x01\x01\x00\x00"))
	}
	f.Fuzz(func(t *testing.T, tableMap []byte, kind uint8, body []byte) {
		defer allocation.Watch(t, len(tableMap)+len(body))()
		_, _ = TableName(tableMap)
		table := definitionOf(tableMap)
		decoder, err := Compile(tableMap, table, Dialect{})
		var rows Rows
		if err != nil || rows.Parse(&Event{Type: EventType(kind), Body: body}) != nil {
			return
		}
		for rows.More() {
			before, after, err := decoder.Next(&rows, nil, nil)
			if err != nil {
				return
			}
			for _, image := range []change.Image{before, after} {
				if got := len(image.Values(nil)); image != nil && got != len(table.Columns) {
					t.Fatalf("image %q has %d values for %d columns", image, got, len(table.Columns))
				}
			}
		}
	})
}
