package binlogretention

import (
	"errors"
	"strings"
	"testing"
	"time"
)

func server(variables, rds [][]string) Query {
	return func(statement string) ([][]string, error) {
		switch {
		case statement == variablesQuery:
			return variables, nil
		case rds == nil:
			return nil, errors.New("SELECT command denied")
		}
		return rds, nil
	}
}

func TestRead(t *testing.T) {
	month, none := []string{"binlog_expire_logs_seconds", "2592000"}, []string{"binlog_expire_logs_seconds", "0"}
	for name, c := range map[string]struct {
		variables, rds [][]string
		want           Retention
	}{
		"seconds":         {[][]string{month, {"expire_logs_days", "0"}}, nil, Retention{Period: 720 * time.Hour}},
		"days":            {[][]string{none, {"expire_logs_days", "1.500000"}}, nil, Retention{Period: 36 * time.Hour}},
		"no expiry":       {[][]string{none}, nil, Retention{Unlimited: true}},
		"no purge":        {[][]string{month, {"binlog_expire_logs_auto_purge", "OFF"}}, nil, Retention{Unlimited: true}},
		"RDS":             {[][]string{month}, [][]string{{"24"}}, Retention{Period: 24 * time.Hour, RDS: true}},
		"RDS, by default": {[][]string{month}, [][]string{{""}}, Retention{RDS: true}},
	} {
		if got, err := Read(server(c.variables, c.rds)); got != c.want || err != nil {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, c.want)
		}
	}
}

func TestRDSWithoutTheGrantIsNotJudgedByItsVariables(t *testing.T) {
	r, err := Read(server([][]string{{"basedir", "/rdsdbbin/mysql-8.0.40.R1/"}, {"binlog_expire_logs_seconds", "2592000"}}, nil))
	if err == nil || !strings.Contains(err.Error(), "SELECT on mysql.rds_configuration") {
		t.Errorf("the error is %v", err)
	}
	if remedy := r.Remedy(72 * time.Hour); remedy != "CALL mysql.rds_set_configuration('binlog retention hours', 72)" {
		t.Errorf("the remedy is %s", remedy)
	}
}
