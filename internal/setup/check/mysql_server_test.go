package check

import (
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/mysql/dialect"
)

func TestASettingIsChangedTheServersOwnWay(t *testing.T) {
	for want, server := range map[string]*mysqlServer{
		"run on the source: SET PERSIST binlog_format = 'ROW';":                                      {},
		"run on the source, and put the value in its option file: SET GLOBAL binlog_format = 'ROW';": {Server: dialect.Server{MariaDB: true}},
		"set in the source's RDS parameter group: binlog_format = ROW":                               {variables: map[string]string{"basedir": "/rdsdbbin/mysql-8.0.36.R2/"}},
	} {
		var s Section
		server.role = "source"
		server.needsSetting(&s, Problem, "cause", "binlog_format", "'ROW'", "")
		if got := s.Findings[0].Remedy + ": " + strings.Join(s.Findings[0].Fix, " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
