// Package binlogretention finds out for how long a MySQL or MariaDB server keeps its binlog.
package binlogretention

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

const (
	variablesQuery = "SHOW GLOBAL VARIABLES WHERE Variable_name IN " +
		"('basedir', 'binlog_expire_logs_auto_purge', 'binlog_expire_logs_seconds', 'expire_logs_days')"
	rdsQuery = "SELECT value FROM mysql.rds_configuration WHERE name = 'binlog retention hours'"
	// rdsHome is where Amazon RDS and Aurora install the server.
	rdsHome = "/rdsdbbin/"
)

// Retention is how long a binlog file is kept after its last write.
type Retention struct {
	// Period is zero if Unlimited, and on Amazon RDS by default, which deletes files as soon as it can.
	Period    time.Duration
	Unlimited bool
	RDS       bool // Amazon RDS's own setting counts, and not the server's variables
}

// Query runs a statement and returns its rows, with NULLs as empty strings.
type Query func(statement string) ([][]string, error)

// Read asks a server.
func Read(query Query) (Retention, error) {
	rows, err := query(variablesQuery)
	if err != nil {
		return Retention{}, fmt.Errorf("read the binlog's retention: %w", err)
	}
	variables := map[string]string{}
	for _, row := range rows {
		if len(row) == 2 {
			variables[row[0]] = row[1]
		}
	}
	// Elsewhere the table is missing, or is refused like any other in that database.
	switch rows, err := query(rdsQuery); {
	case err == nil && len(rows) > 0 && len(rows[0]) > 0:
		return Retention{Period: duration(rows[0][0], time.Hour), RDS: true}, nil
	case err != nil && strings.HasPrefix(variables["basedir"], rdsHome):
		return Retention{RDS: true}, fmt.Errorf("read the binlog's retention on Amazon RDS: %w; grant the user SELECT on mysql.rds_configuration", err)
	}
	period := duration(variables["binlog_expire_logs_seconds"], time.Second)
	if period == 0 {
		period = duration(variables["expire_logs_days"], 24*time.Hour)
	}
	if period == 0 || variables["binlog_expire_logs_auto_purge"] == "OFF" {
		return Retention{Unlimited: true}, nil
	}
	return Retention{Period: period}, nil
}

// duration is zero for a setting that is absent or NULL.
func duration(count string, unit time.Duration) time.Duration {
	n, _ := strconv.ParseFloat(count, 64)
	return time.Duration(n * float64(unit))
}

// Remedy returns the statement that makes the server keep its binlog for a period.
func (r Retention) Remedy(period time.Duration) string {
	if r.RDS {
		return fmt.Sprintf("CALL mysql.rds_set_configuration('binlog retention hours', %.0f)", math.Ceil(period.Hours()))
	}
	return fmt.Sprintf("SET GLOBAL binlog_expire_logs_seconds = %.0f", math.Ceil(period.Seconds()))
}
