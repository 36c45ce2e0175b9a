package mysql

import (
	"bytes"

	"github.com/tailrace-cdc/tailrace/internal/mysql/binlog"
)

// step is what an event does to its transaction.
type step uint8

const (
	stepChange  step = iota // may change tables
	stepNothing             // has no effect of its own
	stepBegin
	stepCommit
	stepRollback
	stepSavepoint
	stepRollbackTo
	stepXAStart
	stepXAPrepare
	stepXACommit
	stepXARollback
)

func (s step) ends() bool { return s == stepCommit || s == stepRollback || s == stepXAPrepare }

// namedSteps are followed by a savepoint's name or an XID. The server writes them itself, always in this form.
var namedSteps = []struct {
	prefix []byte
	step   step
}{
	{[]byte("SAVEPOINT "), stepSavepoint},
	{[]byte("ROLLBACK TO "), stepRollbackTo},
	{[]byte("XA START "), stepXAStart},
	{[]byte("XA END "), stepNothing},
	{[]byte("XA COMMIT "), stepXACommit},
	{[]byte("XA ROLLBACK "), stepXARollback},
}

// classify returns an event's step and the name that goes with it. If the event is a statement, it fills query.
func classify(event *binlog.Event, query *binlog.Query) (step, []byte, error) {
	switch event.Type {
	case binlog.XIDEvent:
		return stepCommit, nil, nil
	case binlog.XAPrepareEvent:
		if len(event.Body) == 0 {
			return 0, nil, binlog.ErrMalformed
		}
		if onePhase := event.Body[0] != 0; onePhase {
			return stepCommit, nil, nil
		}
		return stepXAPrepare, nil, nil
	case binlog.QueryEvent:
		if err := query.Parse(event); err != nil {
			return 0, nil, err
		}
		step, name := classifyStatement(query.Statement)
		return step, name, nil
	case binlog.RowsQueryEvent, binlog.AnnotateRowsEvent, binlog.IgnorableEvent, binlog.TransactionContextEvent, binlog.ViewChangeEvent,
		// These only prepare a statement, which is judged when it comes.
		binlog.IntVarEvent, binlog.RandEvent, binlog.UserVarEvent,
		binlog.BeginLoadEvent, binlog.AppendBlockEvent, binlog.DeleteFileEvent:
		return stepNothing, nil, nil
	}
	if event.Ignorable() {
		return stepNothing, nil, nil
	}
	return stepChange, nil, nil
}

func classifyStatement(statement []byte) (step, []byte) {
	switch string(statement) {
	case "BEGIN":
		return stepBegin, nil
	case "COMMIT":
		return stepCommit, nil
	case "ROLLBACK":
		return stepRollback, nil
	}
	for _, named := range namedSteps {
		if name, ok := bytes.CutPrefix(statement, named.prefix); ok {
			return named.step, name
		}
	}
	return stepChange, nil
}
