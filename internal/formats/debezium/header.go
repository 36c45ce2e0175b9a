package debezium

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/formats/message"
)

// The headers of the two halves of a key change. Each holds the other half's key.
const (
	newKeyHeader = "__debezium.newkey"
	oldKeyHeader = "__debezium.oldkey"
)

func contextHeaders(name, connector string) []message.Header {
	var id [16]byte
	_, _ = rand.Read(id[:]) // never fails
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	return []message.Header{
		{Name: "__debezium.context.connectorLogicalName", Value: []byte(name)},
		{Name: "__debezium.context.taskId", Value: []byte("0")},
		{Name: "__debezium.context.connectorName", Value: []byte(connector)},
		{Name: "__debezium.context.runId", Value: fmt.Appendf(nil, "%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])},
	}
}

// unescapeForHeader rewrites, in place, the JSON from start on as Connect's header converter has it, which
// escapes only quotes and backslashes.
func unescapeForHeader(text []byte, start int) []byte {
	unit := func(at int) rune {
		number, _ := strconv.ParseUint(string(text[at+2:at+6]), 16, 16)
		return rune(number)
	}
	out := text[:start]
	for at := start; at < len(text); {
		switch {
		case text[at] != '\\':
			out, at = append(out, text[at]), at+1
		case text[at+1] == '"' || text[at+1] == '\\':
			out, at = append(out, '\\', text[at+1]), at+2
		case text[at+1] != 'u':
			out, at = append(out, "\b\t\n\f\r"[bytes.IndexByte([]byte("btnfr"), text[at+1])]), at+2
		case utf16.IsSurrogate(unit(at)):
			out, at = utf8.AppendRune(out, utf16.DecodeRune(unit(at), unit(at+6))), at+12
		default:
			out, at = utf8.AppendRune(out, unit(at)), at+6
		}
	}
	return out
}
