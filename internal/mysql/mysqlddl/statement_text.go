package mysqlddl

import "github.com/tailrace-cdc/tailrace/internal/change"

// StatementText converts a logged statement to UTF-8. Bytes that stand for no known character leave it invalid.
func StatementText(statement []byte, session change.Session) string {
	settings := Settings{Session: session}
	return decodeStatement(statement, settings.clientCharset())
}
