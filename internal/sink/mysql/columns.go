package mysql

import (
	"context"
	"fmt"
	"time"
)

const (
	// columnsStayKnown is how long a database's columns are taken to be as they were. It is stretched so that the looks
	// at all databases together take about one part in columnCostFactor of the time.
	columnsStayKnown = time.Second
	columnCostFactor = 100
)

// watchColumns watches those that are not generated.
func watchColumns(s *store) *catalogWatch {
	return &catalogWatch{
		store: s, databases: map[string]*catalogLook{},
		query: "TABLE_NAME, COLUMN_NAME FROM information_schema.COLUMNS WHERE " + notGenerated + " AND TABLE_SCHEMA = ",
		staysKnown: func(took time.Duration, databases int) time.Duration {
			return max(columnsStayKnown, took*time.Duration(columnCostFactor*databases))
		},
	}
}

// hadOwnColumns is hasOwnColumns for a question that most batches ask. It may miss a column that has just been added.
func (t *target) hadOwnColumns(ctx context.Context, p *plan) (bool, error) {
	if last := p.columnsLook.Load(); last == nil || !last.own {
		columns, err := t.columns.of(ctx, p.table.Name)
		if err != nil {
			return false, fmt.Errorf("read the columns of the tables in %s: %w", p.table.Name.Schema, err)
		}
		if columns != nil && !p.lacksAny(columns) {
			return false, nil
		}
	}
	// The table may be newer than the list, or have lost a column at the source since.
	return t.hasOwnColumns(ctx, p)
}
