package debezium

import (
	"github.com/tailrace-cdc/tailrace/internal/mysql/jsontext"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqljson"
)

// appendCompactJSON writes a document as Debezium does from the binlog. The end of dst serves as scratch space.
func appendCompactJSON(dst, value []byte) ([]byte, error) {
	start := len(dst)
	dst, err := mysqljson.AppendCompactText(dst, value)
	if err != nil {
		return nil, err
	}
	end := len(dst)
	if dst, err = jsontext.AppendUTF8(dst, dst[start:]); err != nil {
		return nil, err
	}
	return append(dst[:start], dst[end:]...), nil
}
