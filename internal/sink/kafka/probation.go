package kafka

import (
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// probationPatience is how long a table that has just failed may retry. At the pace at which the manager lets tables
// try again, a full patience would fill every lane with those that fail.
const probationPatience = 3 * time.Second

// probation is the tables that have failed, and have not delivered since.
type probation struct{ tables sync.Map }

func (p *probation) begin(names []change.Name) {
	for _, name := range names {
		p.tables.Store(name, nil)
	}
}

func (p *probation) holds(name change.Name) bool {
	_, held := p.tables.Load(name)
	return held
}

func (p *probation) end(name change.Name) { p.tables.Delete(name) }
