package mysql

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlconn"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlwire"
)

// filterStaysKnown spares a query for each of thousands of tables. Only a restart changes the filter.
const filterStaysKnown = time.Second

// logFilter knows which databases the server leaves out of its binlog.
type logFilter struct{ last atomic.Pointer[filterLists] }

type filterLists struct {
	only, ignored string
	expires       time.Time
}

// refuseUnlogged fails for a database whose tables would be copied, and then never change.
func (f *logFilter) refuseUnlogged(conn *mysqlwire.Conn, database string) error {
	lists := f.last.Load()
	if lists == nil || time.Now().After(lists.expires) {
		rows, err := conn.Strings(logStatusStatement(conn), 4)
		if mysqlwire.Number(err) == errPrivilegeMissing || err == nil && len(rows) == 0 {
			return nil // no log can be read at all, which the reader explains
		}
		if err != nil {
			return fmt.Errorf("read the binlog's filters: %w", err)
		}
		lists = &filterLists{rows[0][2], rows[0][3], time.Now().Add(filterStaysKnown)}
		f.last.Store(lists)
	}
	if !mysqlconn.Logs(lists.only, lists.ignored, database) {
		return fmt.Errorf("the server leaves %s out of its binlog; restart it with binlog-do-db and binlog-ignore-db set to log it, or exclude it", database)
	}
	return nil
}
