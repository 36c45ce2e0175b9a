package postgres

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

// The settings under which MySQL reads the statements that stand for PostgreSQL's DDL.
const (
	utf8mb4Bin   = 46
	alterSQLMode = 1<<22 | 1<<19
)

// untold is why a definition cannot be followed, with the remedy. Other errors are the connection's.
type untold struct{ error }

func cannotTell(format string, args ...any) error {
	return untold{fmt.Errorf(format+"; `tailrace skip` drops the sink's table and copies it anew", args...)}
}

func (r *reader) emit(ddl *change.DDL) (bool, error) {
	ddl.Session = change.Session{Micros: r.txn.Micros, SQLMode: alterSQLMode, ClientCollation: utf8mb4Bin, ConnectionCollation: utf8mb4Bin}
	return true, r.handler.DDL(ddl)
}

// alter brings a tracked definition up to date, in two parts. If judge cannot, the first has a fault, and the second
// ends the tracking, so that a table whose fault is skipped starts over.
func (r *reader) alter(sequence uint64, name change.Name, oid uint32, judge func(before *change.Table) (*change.DDL, error)) error {
	var judged *change.Table
	var ddl *change.DDL
	var cause untold
	consult := func() (err error) {
		table := r.handler.Table(name)
		if oidOf(table) != oid {
			judged, ddl, cause = nil, nil, untold{}
		} else if table != judged {
			judged, cause = table, untold{}
			if ddl, err = judge(table); errors.As(err, &cause) {
				ddl, err = &change.DDL{Kind: change.AlterTable, Effects: []change.Effect{{Name: name, From: name, Exists: true}}}, nil
			}
		}
		return err
	}
	err := r.part(sequence, func() (bool, error) {
		if err := consult(); err != nil || cause.error == nil {
			return false, err
		}
		return true, r.handler.Fault([]change.Name{name}, cause)
	})
	if err != nil {
		return err
	}
	return r.part(sequence+1, func() (bool, error) {
		if err := consult(); err != nil || ddl == nil {
			return false, err
		}
		return r.emit(ddl)
	})
}

// createTable has no definition, since the table is copied: its first rows were written before it was published.
func createTable(name change.Name) *change.DDL {
	return &change.DDL{Kind: change.CreateTable, Statement: []byte("CREATE TABLE " + sqltext.QuoteName(name)), Effects: []change.Effect{{Name: name, Exists: true}}}
}

func dropTable(name change.Name) *change.DDL {
	return &change.DDL{Kind: change.DropTables, Statement: []byte("DROP TABLE " + sqltext.QuoteName(name)), Effects: []change.Effect{{Name: name}}}
}

func truncateTable(table *change.Table, xid uint32) *change.DDL {
	// A damaged record stays as it is, and stops the table when it is next needed.
	if storage, err := storageOf(table); err == nil && storage.partitioned() {
		storage.Truncated = xid
		table = storage.attachTo(table)
	}
	return &change.DDL{
		Kind: change.TruncateTable, Statement: []byte("TRUNCATE TABLE " + sqltext.QuoteName(table.Name)),
		Effects: []change.Effect{{Name: table.Name, From: table.Name, Exists: true, Table: table}},
	}
}

type rename struct {
	table *change.Table
	to    change.Name
}

// renameTables moves them all at once. Any other table that was tracked under one of the new names is dropped.
func renameTables(renames []rename) *change.DDL {
	ddl := &change.DDL{Kind: change.RenameTables}
	var moves []string
	for _, each := range renames {
		renamed := *each.table
		renamed.Name = each.to
		ddl.Effects = append(ddl.Effects, change.Effect{Name: each.to, From: each.table.Name, Exists: true, Table: &renamed})
		if !slices.ContainsFunc(renames, func(other rename) bool { return other.to == each.table.Name }) {
			ddl.Effects = append(ddl.Effects, change.Effect{Name: each.table.Name})
		}
		moves = append(moves, sqltext.QuoteName(each.table.Name)+" TO "+sqltext.QuoteName(each.to))
	}
	ddl.Statement = []byte("RENAME TABLE " + strings.Join(moves, ", "))
	return ddl
}
