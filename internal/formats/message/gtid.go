package message

import (
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/jsontext"
)

// AppendGTID appends, as a JSON string, the transaction's GTID as its server writes it. That is empty without one.
func AppendGTID(dst []byte, txn *change.Txn) []byte {
	if txn.Domain == "" {
		return append(dst, `""`...)
	}
	separator := byte(':')
	if strings.Count(txn.Domain, "-") == 1 { // MariaDB's domain and server
		separator = '-'
	}
	dst = append(jsontext.AppendName(append(dst, '"'), txn.Domain), separator)
	return append(strconv.AppendUint(dst, txn.Sequence, 10), '"')
}
