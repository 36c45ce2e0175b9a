package mysql

import (
	"bytes"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/binlog"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

const (
	// tableMapBudget may be passed by one statement's tables. A server gives a table a new ID each time that it
	// falls out of its cache, so old entries pile up.
	tableMapBudget = 8 << 20
	mappedOverhead = 256
	columnOverhead = 48
)

// tableMaps remembers what each table ID stands for, so that a repeated table map costs only a comparison.
type tableMaps struct {
	dialect binlog.Dialect
	byID    map[uint64]*mappedTable
	size    int
}

type mappedTable struct {
	body     []byte
	name     change.Name
	table    *change.Table // nil if not tracked
	decoder  *binlog.Decoder
	mismatch error // why there is no decoder
}

func (m *tableMaps) add(body []byte, catalog source.Catalog) error {
	id := binlog.TableID(body)
	mapped := m.byID[id]
	if mapped == nil || !bytes.Equal(mapped.body, body) {
		name, err := binlog.TableName(body)
		if err != nil {
			return err
		}
		mapped = &mappedTable{body: slices.Clone(body), name: name}
		m.byID[id] = mapped
		m.size += mappedOverhead + len(body)
	}
	if table := catalog.Table(mapped.name); table != mapped.table {
		mapped.table, mapped.decoder, mapped.mismatch = table, nil, nil
		if table != nil {
			mapped.decoder, mapped.mismatch = binlog.Compile(body, table, m.dialect)
			m.size += columnOverhead * len(table.Columns)
		}
	}
	return nil
}

// trim forgets everything if the budget is spent. Each statement maps its tables anew.
func (m *tableMaps) trim() {
	if m.size > tableMapBudget {
		clear(m.byID)
		m.size = 0
	}
}
