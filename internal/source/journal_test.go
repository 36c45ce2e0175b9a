package source

import (
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// replayOnly replays the wal, and reads nothing from a source.
func (p *process) replayOnly() (restored bool, err error) {
	defer p.main.sorter.Close()
	if restored, err = p.replay(p.t.Context()); err == nil {
		must(p.t, p.main.journal.log.Close())
	}
	return restored, err
}

func TestWALReplaysAfterTheTableOfACutOffTransactionIsRemoved(t *testing.T) {
	bubble(t, func(t *testing.T) {
		disk, source := vfs.NewCrashableMem(), &script{log: []*logged{{rows: 1}}}
		p := start(t, disk, source)
		s := p.subscribe(0, 0)
		time.Sleep(2 * time.Second)
		source.commit(&logged{rows: 60, cutAfter: 50})
		for p.Stats().Reconnects == 0 {
			time.Sleep(time.Millisecond)
		}
		source.mu.Lock()
		source.purged = 2 // so that the transaction is not read again
		source.mu.Unlock()
		s.Close()
		p.feed.Leave()
		time.Sleep(2 * time.Second)
		p.stop()

		if restored, err := assemble(t, disk.CrashClone(vfs.CrashCloneCfg{}), source).replayOnly(); !restored || err != nil {
			t.Errorf("restored is %t, with the error %v", restored, err)
		}
	})
}
