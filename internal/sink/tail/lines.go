package tail

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/readable"
)

// longestValue is how many bytes of a value are shown.
const longestValue = 200

var verbs = map[change.Op]string{change.Insert: "INSERT", change.Update: "UPDATE", change.Delete: "DELETE", change.Read: "COPY  "}

func appendHead(line []byte, txn *change.Txn, verb string, name change.Name) []byte {
	line = time.UnixMicro(txn.Micros).AppendFormat(line, "15:04:05.000")
	return append(line, "  "+verb+"  "+inert(name.String())+" "...)
}

// appendRow shows of an update only the key and what has changed, unless there is no key. Where the log
// lacks the old values, it shows all new ones that the log has.
func appendRow(line []byte, row *change.Row) []byte {
	line = appendHead(line, row.Txn, verbs[row.Op], row.Table.Name)
	before, after := row.Before, row.After
	for i := range row.Table.Columns {
		column := &row.Table.Columns[i]
		var old, now []byte
		old, before = before.Next()
		now, after = after.Next()
		changed := !bytes.Equal(old, now) || (old == nil) != (now == nil)
		var text string
		switch oldUnknown := row.KeyOnly && !slices.Contains(row.Table.Key, i); {
		case change.IsUnchanged(now), oldUnknown && row.Op == change.Delete:
			continue
		case oldUnknown:
			text = valueText(column, now)
		case row.Op == change.Delete:
			text = valueText(column, old)
		case row.Op == change.Update && changed:
			text = valueText(column, old) + "->" + valueText(column, now)
		case row.Op != change.Update || len(row.Table.Key) == 0 || slices.Contains(row.Table.Key, i):
			text = valueText(column, now)
		default:
			continue
		}
		line = append(line, " "+inert(column.Name)+"="+text...)
	}
	return append(line, '\n')
}

func valueText(column *change.Column, value []byte) string {
	if len(value) <= longestValue {
		return readable.Text(column, value)
	}
	// Cutting first would split a character, or a document in binary form.
	text := readable.Text(column, value)
	return strings.ToValidUTF8(text[:min(len(text), longestValue)], "") + "...(" + strconv.Itoa(len(value)) + " bytes)"
}

func appendDDL(line []byte, ddl *change.DDL) []byte {
	var name change.Name
	if at := slices.IndexFunc(ddl.Effects, func(e change.Effect) bool { return !e.Bystander }); at >= 0 {
		name = ddl.Effects[at].Name
	}
	statement := strings.Join(strings.Fields(string(ddl.Statement)), " ")
	return append(appendHead(line, &ddl.Txn, "DDL   ", name), " "+inert(statement)+"\n"...)
}

// inert keeps text from the source from moving the cursor or breaking a line.
func inert(text string) string {
	if strings.ContainsFunc(text, unicode.IsControl) || !utf8.ValidString(text) {
		return strconv.Quote(text)
	}
	return text
}
