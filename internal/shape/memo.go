package shape

import "github.com/tailrace-cdc/tailrace/internal/change"

// compiled is the last shape that was asked for under one name.
type compiled struct {
	table   *change.Table
	lineage *Lineage
	shape   *Shape
	err     error
}

// Of is Compile, but keeps each name's last shape, so that its definitions keep their addresses. The table may be nil.
func (r *Rules) Of(table *change.Table, lineage *Lineage) (*Shape, error) {
	if table == nil || !r.Any() {
		return nil, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.last[table.Name]
	if c.table != table || c.lineage != lineage {
		c = compiled{table: table, lineage: lineage}
		c.shape, c.err = r.Compile(table, lineage)
		r.last[table.Name] = c
	}
	return c.shape, c.err
}

// Forget drops what Of has kept.
func (r *Rules) Forget(name change.Name) {
	if r.Any() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.last, name)
	}
}
