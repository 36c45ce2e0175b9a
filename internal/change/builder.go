package change

import "github.com/tailrace-cdc/tailrace/internal/memquota"

// rowWeight is what a row adds to a builder's size beyond its bytes, so that a span of tiny rows is as
// cheap to decode and deliver as one of large rows.
const rowWeight = 64

// Builder collects the rows of many transactions and tables, and cuts them into one block a table.
// Its zero value is ready.
type Builder struct {
	encoded []byte
	rows    []builtRow
	txns    []Txn
	begun   int // index in rows of the last transaction's first
}

type builtRow struct {
	table *Table
	txn   int // index in txns
	end   int // in encoded
}

// Begin starts a transaction.
func (b *Builder) Begin(txn *Txn) {
	if len(b.txns) > 0 && b.begun == len(b.rows) {
		b.txns = b.txns[:len(b.txns)-1]
	}
	b.txns, b.begun = append(b.txns, *txn), len(b.rows)
}

// Add adds a row to the last transaction.
func (b *Builder) Add(row *Row) {
	b.encoded = appendRow(b.encoded, row)
	b.rows = append(b.rows, builtRow{row.Table, len(b.txns) - 1, len(b.encoded)})
}

// Size returns the weight of the rows, in bytes.
func (b *Builder) Size() int { return len(b.encoded) + rowWeight*len(b.rows) }

// LastSize returns the weight of the last transaction's rows.
func (b *Builder) LastSize() int {
	return len(b.encoded) - b.start(b.begun) + rowWeight*(len(b.rows)-b.begun)
}

// Abort drops the last transaction's rows.
func (b *Builder) Abort() {
	b.encoded, b.rows = b.encoded[:b.start(b.begun)], b.rows[:b.begun]
}

// CutEarlier returns blocks with the rows of all transactions but the last.
func (b *Builder) CutEarlier(quota *memquota.Quota) []*Block { return b.cut(quota, b.begun) }

// Cut returns blocks with all rows. The last transaction may go on.
func (b *Builder) Cut(quota *memquota.Quota) []*Block { return b.cut(quota, len(b.rows)) }

func (b *Builder) start(row int) int {
	if row == 0 {
		return 0
	}
	return b.rows[row-1].end
}

type draft struct {
	block *Block
	size  int
	txn   *Txn
}

func (b *Builder) cut(quota *memquota.Quota, count int) []*Block {
	if count == 0 {
		return nil
	}
	drafts := map[*Table]*draft{}
	b.visit(count, drafts, func(d *draft, _ *Table, txn *Txn, row []byte) {
		if d.txn != txn {
			d.size, d.txn = d.size+txnBound(txn, d.txn), txn
		}
		d.size += len(row)
	})
	blocks := make([]*Block, 0, len(drafts))
	b.visit(count, drafts, func(d *draft, table *Table, txn *Txn, row []byte) {
		if d.block == nil {
			d.block, d.txn = NewBlock(quota, d.size), nil
			d.block.Table = table
			blocks = append(blocks, d.block)
		}
		if d.txn != txn {
			d.block.Data, d.txn = appendTxn(d.block.Data, txn, d.txn), txn
		}
		d.block.Data = append(d.block.Data, row...)
		d.block.Rows++
	})
	b.drop(count)
	return blocks
}

func (b *Builder) visit(count int, drafts map[*Table]*draft, visit func(*draft, *Table, *Txn, []byte)) {
	var table *Table
	var d *draft
	start := 0
	for _, row := range b.rows[:count] {
		if row.table != table {
			table = row.table
			if d = drafts[table]; d == nil {
				d = new(draft)
				drafts[table] = d
			}
		}
		visit(d, table, &b.txns[row.txn], b.encoded[start:row.end])
		start = row.end
	}
}

// drop forgets the first count rows, which include all those of earlier transactions.
func (b *Builder) drop(count int) {
	cutBytes := b.start(count)
	kept := b.encoded[:0]
	if cap(kept) > largestPooled {
		kept = nil // it grew for one large row
	}
	b.encoded = append(kept, b.encoded[cutBytes:]...)
	b.rows = append(b.rows[:0], b.rows[count:]...)
	for i := range b.rows {
		b.rows[i].txn, b.rows[i].end = 0, b.rows[i].end-cutBytes
	}
	b.txns, b.begun = append(b.txns[:0], b.txns[len(b.txns)-1]), 0
}
