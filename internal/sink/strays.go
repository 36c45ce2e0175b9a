package sink

import (
	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// strays has the tables of a write that are being copied in chunks, and whether a row has strayed in them: it got
// another key by a partial update. It may have left the part that is yet to be copied for the part that has been,
// and then neither the stream nor a chunk would bring its other values. Such a copy starts over, from a snapshot.
type strays map[change.Name]bool

func straysOf(checkpoints []Checkpoint) (s strays) {
	for _, c := range checkpoints {
		if c.Phase == Copying && c.Copy.Begun {
			if s == nil {
				s = strays{}
			}
			s[c.Name] = false
		}
	}
	return s
}

func (s strays) observe(rows []change.Row) {
	for i := 0; s != nil && i < len(rows); i++ {
		if row := &rows[i]; row.Partial && row.ChangesKey() {
			if _, copying := s[row.Table.Name]; copying {
				s[row.Table.Name] = true
			}
		}
	}
}

// spoil makes the checkpoint that is stored with such a row say so.
func (s strays) spoil(c *Checkpoint) {
	if s[c.Name] {
		c.Copy = Copy{}
	}
}

func (s *state) restartStrayed(strays strays) {
	for name, strayed := range strays {
		if t := s.tables[name]; strayed && t.awaitsCopy() {
			s.Log.Warn("copying the table again, from one snapshot, as the log lacks a large value of a row whose key changed", zap.Stringer("table", name))
			t.stopCopy()
			t.repulls = maxRepulls
		}
	}
}
