package testenv

import (
	"context"
	"fmt"
	"os"
)

// RunWithMySQL is the body of a TestMain whose tests share one server. It sets server, calls run, closes the
// server, and returns the exit status.
func RunWithMySQL(options MySQLOptions, server **MySQL, run func() int) int {
	var err error
	status := 1
	if *server, err = StartMySQL(context.Background(), options); err == nil {
		status = run()
		err = (*server).Close()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return status
}
