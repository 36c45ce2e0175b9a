package sorter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"
	"pgregory.net/rapid"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/memquota"
)

var names = []change.Name{{Schema: "s", Table: "a"}, {Schema: "s", Table: "ab"}, {Schema: "sa", Table: "b"}}

func boundary(ts change.Timestamp) change.Boundary {
	return change.Boundary{TS: ts, Source: change.SourcePosition(strconv.Itoa(int(ts)))}
}

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// machine runs a sorter beside a model of it.
type machine struct {
	fs     *vfs.MemFS
	quota  *memquota.Quota
	store  *Store
	sorter *Sorter

	cursors   []*Cursor
	behind    []change.Timestamp
	blocks    []modelBlock
	resolved  change.Timestamp
	persisted change.Timestamp
	serial    uint64
}

type modelBlock struct {
	table int
	at    change.Position
	text  string // stands for its data and its definition
}

func (m *machine) open(t *rapid.T) {
	var err error
	m.store, err = Open(m.fs, "sorter", m.quota, zap.NewNop())
	must(t, err)
	m.sorter = m.store.Sorter("main")
}

func (m *machine) close(t *rapid.T) {
	m.sorter.Close()
	must(t, m.store.Close())
	if used := m.quota.Used(); used != 0 {
		t.Fatalf("%d bytes stay charged", used)
	}
}

func (m *machine) openCursor(table int, behind change.Timestamp) {
	m.cursors[table], m.behind[table] = m.sorter.Cursor(names[table], boundary(behind), func() {}), behind
}

func drawTable(t *rapid.T) int { return rapid.IntRange(0, len(names)-1).Draw(t, "table") }

// add appends a piece of the next transaction.
func (m *machine) add(t *rapid.T) {
	m.serial++
	table, text := drawTable(t), strconv.FormatUint(m.serial, 10)
	span := &change.Span{From: boundary(m.resolved), End: change.Position{TS: m.resolved + 1, Row: m.serial}}
	definition := &change.Table{Name: names[table], Engine: strconv.FormatUint(m.serial/4, 10)}
	block, err := change.RestoreBlock(m.quota, span, definition, 1, []byte(text))
	must(t, err)
	m.sorter.Append(names[table], block)
	block.Release()
	m.blocks = append(m.blocks, modelBlock{table, span.End, text + "/" + definition.Engine})
}

func (m *machine) forgetAfter(ts change.Timestamp) {
	m.blocks = slices.DeleteFunc(m.blocks, func(b modelBlock) bool { return b.at.TS > ts })
}

// crash loses all that was not persisted. Afterwards each table must have what follows its floor.
func (m *machine) crash(t *rapid.T) {
	if rapid.Bool().Draw(t, "spills reached the disk") {
		must(t, m.store.db.Flush())
	}
	left := m.fs.CrashClone(vfs.CrashCloneCfg{})
	m.close(t)
	m.fs = left
	m.open(t)
	recovered, err := m.sorter.Recover(boundary(m.persisted))
	if must(t, err); !recovered {
		t.Fatal("nothing was recovered")
	}
	m.resolved = m.persisted
	m.forgetAfter(m.persisted)
	for table, name := range names {
		floor, err := strconv.Atoi(string(m.sorter.Floor(name)))
		if must(t, err); change.Timestamp(floor) > m.behind[table] {
			t.Fatalf("the floor of %s is %d, past its cursor at %d", name, floor, m.behind[table])
		}
		// A floor may lie past what is recovered. The log is read again up to there.
		m.openCursor(table, change.Timestamp(floor))
	}
}

func (m *machine) check(t *rapid.T) {
	var got, want []string
	for _, b := range m.blocks {
		if b.at.TS > m.behind[b.table] && b.at.TS <= m.resolved {
			want = append(want, fmt.Sprint(b))
			if oldest, pending, _ := m.cursors[b.table].Pending(change.EndOf(m.behind[b.table])); !pending || oldest > b.at.TS {
				t.Fatalf("%v is not announced", b)
			}
		}
	}
	var ranges []Range
	for table, cursor := range m.cursors {
		ranges = append(ranges, Range{cursor, change.EndOf(m.behind[table])})
	}
	for iterator := NewIterator(ranges, m.resolved); ; {
		entries, err := iterator.Next(nil)
		if must(t, err); len(entries) == 0 {
			break
		}
		for _, e := range entries {
			got = append(got, fmt.Sprint(modelBlock{e.Range, e.Block.Span.End, string(e.Block.Data) + "/" + e.Block.Table.Engine}))
			e.Block.Release()
		}
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestSorterKeepsWhatItsCursorsNeed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &machine{
			fs: vfs.NewCrashableMem(), quota: memquota.New(1000), resolved: 1,
			cursors: make([]*Cursor, len(names)), behind: make([]change.Timestamp, len(names)),
		}
		m.open(t)
		defer m.close(t)
		must(t, m.sorter.Reset(boundary(1)))
		for table := range names {
			m.openCursor(table, 1)
		}
		persist := func(t *rapid.T) {
			m.persisted = m.resolved
			must(t, m.sorter.Persist(context.Background(), m.resolved))
		}
		persist(t)
		t.Repeat(map[string]func(*rapid.T){
			"": m.check, "append": m.add, "append more": m.add, "persist": persist, "crash": m.crash,
			"resolve": func(*rapid.T) {
				m.resolved++
				m.sorter.Resolve(boundary(m.resolved))
			},
			"roll back": func(t *rapid.T) {
				must(t, m.sorter.Rollback())
				m.forgetAfter(m.resolved)
			},
			"make room": func(t *rapid.T) {
				if must(t, m.store.MakeRoom(context.Background())); m.quota.Used() > m.quota.Limit() {
					t.Fatal("no room was made")
				}
			},
			"sweep": func(t *rapid.T) { must(t, m.sorter.Sweep(rapid.Bool().Draw(t, "eager"))) },
			"advance": func(t *rapid.T) {
				if table := drawTable(t); m.behind[table] < m.resolved {
					m.behind[table]++
					m.cursors[table].Advance(boundary(m.behind[table]))
				}
			},
			"discard": func(t *rapid.T) {
				table := drawTable(t)
				must(t, m.sorter.Discard(names[table]))
				if _, err := NewIterator([]Range{{Cursor: m.cursors[table]}}, m.resolved).Next(nil); !errors.Is(err, ErrDiscarded) {
					t.Fatalf("got %v from a discarded table", err)
				}
				m.openCursor(table, max(m.resolved, m.behind[table]))
			},
		})
	})
}

func TestRecoveryRefusesWhatWasNotPersisted(t *testing.T) {
	store, err := Open(vfs.NewMem(), "sorter", memquota.New(0), zap.NewNop())
	must(t, err)
	defer store.Close()
	sorter := store.Sorter("main")
	must(t, errors.Join(sorter.Reset(boundary(1)), sorter.Persist(t.Context(), 1)))
	if recovered, err := sorter.Recover(boundary(2)); recovered || err != nil {
		t.Errorf("got %t, %v", recovered, err)
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	fs := vfs.NewMem()
	store, err := Open(fs, "sorter", memquota.New(0), zap.NewNop())
	must(t, err)
	must(t, errors.Join(store.db.Set(versionKey, []byte("2"), pebble.NoSync), store.db.Flush(), store.Close()))
	if _, err := Open(fs, "sorter", memquota.New(0), zap.NewNop()); err == nil || !strings.Contains(err.Error(), `format "2"`) {
		t.Errorf("got %v", err)
	}
}

func TestDeliveredBacklogLeavesTheDisk(t *testing.T) {
	store, err := openStore(vfs.NewMem(), memquota.New(0))
	must(t, err)
	defer store.Close()
	s := store.Sorter("main")
	defer s.Close()
	must(t, s.Reset(boundary(1)))
	cursor := s.Cursor(names[0], boundary(1), func() {})
	const last = 2 * (deletionSize/blockSize + 1000)
	for ts := change.Timestamp(2); ts <= last; ts += 2 {
		appendAt(s, ts)
	}
	must(t, s.Persist(t.Context(), last))
	for _, delivered := range []change.Timestamp{last / 2, last} {
		cursor.Advance(boundary(delivered))
		must(t, s.Sweep(true))
		store.lastDeletion = store.lastDeletion.Add(-tidyDelay)
		must(t, store.Tidy(t.Context()))
		if size := store.db.Metrics().Total().TablesSize; (size < 1<<20) != (delivered == last) {
			t.Errorf("with %d of %d delivered, the files have %d bytes", delivered, last, size)
		}
	}
}
