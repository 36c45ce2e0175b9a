package readable

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Text returns a stored value for people to read: on one line, and with no control character.
func Text(column *change.Column, value []byte) string {
	switch v := JSON(column, value).(type) {
	case nil:
		return "NULL"
	case string:
		if column.Type == change.Decimal || column.Type == change.BigInt || column.Type == change.Bit || column.Type == change.Float || column.Type == change.Double {
			return v
		}
		return quoteText(v)
	case []string:
		return quoteText(strings.Join(v, ","))
	case storedBytes:
		if v.Text != "" && (column.Type == change.JSON || !strings.HasPrefix(v.Charset, "utf8")) {
			return quoteText(v.Text)
		}
		return "0x" + v.Hex
	default:
		return fmt.Sprint(v)
	}
}

// quoteText uses single quotes, so that JSON stays legible.
func quoteText(text string) string {
	quoted := strconv.Quote(text)
	return "'" + requote.Replace(quoted[1:len(quoted)-1]) + "'"
}

var requote = strings.NewReplacer(`\\`, `\\`, `\"`, `"`, `'`, `\'`)
