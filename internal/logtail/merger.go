package logtail

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// merger takes a window's changes, each table's in order, and leaves the chunk's rows that they did not touch.
// It has no I/O or goroutine, and its memory is bounded by the chunk, whatever the window.
type merger struct {
	job    *Job
	blocks []*change.Block

	// Both are built at the first change that needs them, as most windows have none.
	keys     *rowIndex
	children map[*change.ForeignKey]*rowIndex

	// latest has, for a chunk that overwrites, the last image under each key that changed; nil if it is gone.
	// Which of them lie in the chunk's range only the server knows, and writing the others does no harm.
	// For another chunk it has those of its rows that only partial updates have changed.
	latest map[string]change.Image
	spare  int64
	// ancestorChanged is set if a cascade may have reached rows outside the chunk, such as those.
	ancestorChanged bool

	touched  map[rowPlace]bool
	cascaded bool
	err      error
	scratch  change.Image
}

type rowPlace struct{ block, row int32 }

func newMerger(job *Job, blocks []*change.Block) *merger {
	return &merger{job: job, blocks: blocks, touched: map[rowPlace]bool{}, latest: map[string]change.Image{}, children: map[*change.ForeignKey]*rowIndex{}}
}

func (m *merger) observe(row *change.Row) {
	if m.cascaded || m.err != nil {
		return
	}
	if row.Table.Name != m.job.Table.Name {
		m.cascaded = m.mayCascade(row)
		return
	}
	if m.keys == nil {
		m.keys = m.index(m.job.Table.Key)
	}
	if row.Partial {
		m.complete(row)
		return
	}
	// Stored bytes are compared, never a collation: a key that only changes case has both images here.
	for i, image := range [...]change.Image{row.Before, row.After} {
		if image != nil {
			m.scratch = image.Project(m.scratch[:0], row.Table.Key)
			if entry, ok := m.keys.find(m.scratch); ok {
				m.touched[entry.place] = true
			}
			if m.job.Overwrite {
				m.remember(m.scratch, image, i == 1)
			} else if len(m.latest) > 0 {
				delete(m.latest, string(m.scratch))
			}
		}
	}
}

// complete follows an update that lacks some values. It cannot have given the sink the row, so the chunk must.
// The chunk's row may be newer than the update, but the last change of each column comes last in the window.
func (m *merger) complete(row *change.Row) {
	if m.cascaded = row.ChangesKey(); m.cascaded {
		return
	}
	m.scratch = row.After.Project(m.scratch[:0], row.Table.Key)
	older := m.latest[string(m.scratch)]
	if entry, ok := m.keys.find(m.scratch); ok && !m.touched[entry.place] {
		m.touched[entry.place], older = true, entry.image
		m.spare += int64(len(older)) + entryCost + int64(len(m.scratch)) // it only moves
	}
	if older != nil {
		m.remember(m.scratch, row.After.Over(older), true)
	}
}

const entryCost = 96

func (m *merger) remember(key, image change.Image, exists bool) {
	old, known := m.latest[string(key)]
	if m.spare += int64(len(old)); !known {
		m.spare -= int64(len(key)) + entryCost
	}
	if m.latest[string(key)] = nil; exists {
		m.latest[string(key)], m.spare = bytes.Clone(image), m.spare-int64(len(image))
	}
	m.cascaded = m.spare < 0 // too much has changed, which the same remedy mends
}

// appendLatest adds blocks with the last images.
func (m *merger) appendLatest() {
	var block *change.Block
	for _, image := range m.latest {
		if image != nil && (block == nil || !block.AppendRead(image)) {
			block = change.NewCopyBlock(m.job.Table, time.Now().UnixMicro(), max(blockSize/4, len(image)))
			block.AppendRead(image)
			m.blocks = append(m.blocks, block)
		}
	}
}

// mayCascade reports whether a change to an ancestor may have reached a row of the chunk.
func (m *merger) mayCascade(row *change.Row) bool {
	if row.Op == change.Insert || row.NoForeignKeyChecks {
		return false
	}
	if row.Op == change.Update {
		referenced := columnsOf(row.Table, m.job.Ancestors[row.Table.Name])
		if referenced != nil && bytes.Equal(row.Before.Project(nil, referenced), row.After.Project(nil, referenced)) {
			return false
		}
	}
	if m.ancestorChanged = true; len(m.blocks) == 0 {
		return false
	}
	if m.job.Distant[row.Table.Name] {
		return true
	}
	table := m.job.Table
	for i := range table.ForeignKeys {
		key := &table.ForeignKeys[i]
		if key.Parent != row.Table.Name || !key.Cascades() {
			continue
		}
		own, parents := columnsOf(table, key.Columns), columnsOf(row.Table, key.ParentColumns)
		if own == nil || parents == nil || !comparableByBytes(table, own, row.Table, parents) {
			return true
		}
		if m.children[key] == nil {
			m.children[key] = m.index(own)
		}
		m.scratch = row.Before.Project(m.scratch[:0], parents)
		if _, ok := m.children[key].find(m.scratch); ok {
			return true
		}
	}
	return false
}

// columnsOf returns nil if a column is missing.
func columnsOf(table *change.Table, names []string) []int {
	columns := make([]int, len(names))
	for i, name := range names {
		if columns[i] = table.ColumnIndex(name); columns[i] < 0 {
			return nil
		}
	}
	return columns
}

// comparableByBytes reports whether a child refers to a parent only if both have the same bytes.
func comparableByBytes(child *change.Table, own []int, parent *change.Table, referenced []int) bool {
	for i, column := range own {
		a, b := &child.Columns[column], &parent.Columns[referenced[i]]
		switch a.Type {
		case change.TinyInt, change.SmallInt, change.MediumInt, change.Int, change.BigInt, change.VarBinary:
		case change.Binary:
			if a.Length != b.Length {
				return false
			}
		default:
			return false
		}
		if a.Type != b.Type {
			return false
		}
	}
	return true
}

// rowIndex finds a chunk's rows by some of their columns.
type rowIndex struct {
	seed    maphash.Seed
	columns []int
	entries []indexEntry // by hash
	scratch change.Image
}

type indexEntry struct {
	hash  uint64
	image change.Image
	place rowPlace
}

func (m *merger) index(columns []int) *rowIndex {
	index := &rowIndex{seed: maphash.MakeSeed(), columns: columns}
	m.eachBlock(func(block int, rows []change.Row) {
		for i := range rows {
			index.scratch = rows[i].After.Project(index.scratch[:0], columns)
			hash := maphash.Bytes(index.seed, index.scratch)
			index.entries = append(index.entries, indexEntry{hash, rows[i].After, rowPlace{int32(block), int32(i)}})
		}
	})
	slices.SortFunc(index.entries, func(a, b indexEntry) int { return a.compare(b.hash) })
	return index
}

func (e indexEntry) compare(hash uint64) int {
	return cmp.Compare(e.hash, hash)
}

func (x *rowIndex) find(values change.Image) (indexEntry, bool) {
	hash := maphash.Bytes(x.seed, values)
	i, _ := slices.BinarySearchFunc(x.entries, hash, indexEntry.compare)
	for ; i < len(x.entries) && x.entries[i].hash == hash; i++ {
		if x.scratch = x.entries[i].image.Project(x.scratch[:0], x.columns); bytes.Equal(x.scratch, values) {
			return x.entries[i], true
		}
	}
	return indexEntry{}, false
}

func (m *merger) eachBlock(visit func(block int, rows []change.Row)) {
	var decoder change.Decoder
	var rows []change.Row
	for i, block := range m.blocks {
		if rows, m.err = decoder.AppendRows(rows[:0], block); m.err != nil {
			return
		}
		visit(i, rows)
	}
}

// result replaces, in place, the blocks that have touched rows.
func (m *merger) result() ([]*change.Block, error) {
	if m.cascaded || m.ancestorChanged && len(m.latest) > 0 {
		return nil, ErrCascaded
	}
	if len(m.touched) > 0 && m.err == nil {
		m.eachBlock(m.filter)
	}
	if m.err == nil {
		m.appendLatest()
	}
	return m.blocks, m.err
}

func (m *merger) filter(block int, rows []change.Row) {
	kept := rows[:0]
	for i := range rows {
		if !m.touched[rowPlace{int32(block), int32(i)}] {
			kept = append(kept, rows[i])
		}
	}
	if len(kept) == len(rows) {
		return
	}
	old := m.blocks[block]
	m.blocks[block] = change.NewCopyBlock(old.Table, rows[0].Txn.Micros, len(old.Data))
	for i := range kept {
		m.blocks[block].AppendRead(kept[i].After)
	}
	old.Release()
}
