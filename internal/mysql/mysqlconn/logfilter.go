package mysqlconn

import "strings"

// Logs reports whether a server logs changes to a database's rows, given the columns Binlog_Do_DB and
// Binlog_Ignore_DB of its binlog's status. With the first, the server does not look at the second.
func Logs(only, ignored, database string) bool {
	has := func(list string) bool { return strings.Contains(","+list+",", ","+database+",") }
	if only != "" {
		return has(only)
	}
	return !has(ignored)
}
