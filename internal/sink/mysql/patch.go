package mysql

import (
	"context"
	"math/bits"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqljson"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

// Rows with one integer key that changed in the same columns are updated by one statement:
//
//	UPDATE t SET a=ELT(INTERVAL(id,1,5,9),'x','y','z') WHERE id IN(1,5,9)
//
// Unlike an upsert, it sends no unchanged value, and the server does not first try to insert each row.
// INTERVAL searches its rising list by halves, so long lists are cheap. Of a JSON document only the member that
// changed is sent, with its path, so that the server need not parse the rest. A document that lacks the path is not
// counted, which is drift, and the next attempt writes it whole.
const (
	minPatchRows = 8
	// maxPatchKinds bounds the passes over a batch. Rows that changed in yet other columns are upserted.
	maxPatchKinds = 12
	// patchWindow is how many neighbouring keys get all their kinds of patch before the next ones, while the
	// server's processor still has their pages in its cache.
	patchWindow = 2048
	// maxPatchKeyLength keeps keys exact where INTERVAL compares them as doubles.
	maxPatchKeyLength = 15
	// minEditSaving is by how many bytes an edit must be shorter than its document.
	minEditSaving = 100
)

// patched, as a net change's difference, says that it has been encoded.
const patched = noDifference - 1

// columnSet has a bit for each column. The last stands for all from the 64th on.
type columnSet uint64

const lastColumnBit = 63

func columnBit(column int) columnSet { return 1 << min(column, lastColumnBit) }

// patchKind is what rows must have in common to share a patch.
type patchKind struct {
	changed columnSet
	edited  columnSet // those that are JSON, and of which one member is replaced
}

func (b *patch) kindOf(p *plan, before, after change.Image) (kind patchKind) {
	for i := range p.columns {
		var old, current []byte
		old, before = before.Next()
		current, after = after.Next()
		if p.columns[i].Generated || sameValue(old, current) {
			continue
		}
		kind.changed |= columnBit(i)
		if p.columns[i].Type != change.JSON || i >= lastColumnBit || len(current) <= minEditSaving {
			continue
		}
		path, member, ok := mysqljson.FindEdit(b.path, old, current)
		if b.path = path; ok && len(path)+len(member)+minEditSaving <= len(current) {
			kind.edited |= columnBit(i)
		}
	}
	return kind
}

// patch is a statement being built, in memory that is used again.
type patch struct {
	kinds []patchKind // of each net change; zero if it is no candidate
	path  []byte
	old   [][]byte

	edited  columnSet
	columns []int
	keys    []byte   // each after a comma
	choices [][]byte // likewise, two lists for each of columns: the values, and for an edit the paths
	lengths []int    // of choices, before the row being added
	rows    int64
	size    int
	first   change.Image
	text    []byte
}

// encodePatches encodes the updates in place that it can, and marks them as patched.
func (c *changeEncoder) encodePatches(ctx context.Context, run *tableRun, net []netChange) error {
	p := run.plan
	if len(net) < minPatchRows || run.rowByRow || len(p.table.Key) != 1 || !p.integerKey || p.columns[p.table.Key[0]].Generated {
		return nil
	}
	type kind struct {
		patchKind
		rows int
	}
	kinds := make([]kind, 0, maxPatchKinds)
	c.patch.kinds = c.patch.kinds[:0]
	for i, n := range net {
		var own patchKind
		if d := c.differences[i]; d == plainDifference || d == slightDifference {
			if own.changed = ^columnSet(0); !c.rows[n.before].KeyOnly {
				own = c.patch.kindOf(p, c.rows[n.before].Before, c.rows[n.after].After)
			}
			if at := slices.IndexFunc(kinds, func(k kind) bool { return k.patchKind == own }); at >= 0 {
				kinds[at].rows++
			} else if len(kinds) < maxPatchKinds {
				kinds = append(kinds, kind{own, 1})
			}
		}
		c.patch.kinds = append(c.patch.kinds, own)
	}
	defer func() {
		clear(c.values[:cap(c.values)])
		clear(c.patch.old[:cap(c.patch.old)])
	}()
	for from := 0; from < len(net); from += patchWindow {
		for _, k := range kinds {
			if k.rows < minPatchRows {
				continue
			}
			if err := c.encodePatchesOf(ctx, p, net[:min(from+patchWindow, len(net))], from, k.patchKind); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *changeEncoder) encodePatchesOf(ctx context.Context, p *plan, net []netChange, from int, kind patchKind) (err error) {
	b := &c.patch
	b.begin(p, kind)
	limit := c.out.limit() / 2
	for i := from; i < len(net); i++ {
		n := net[i]
		if b.kinds[i] != kind {
			continue
		}
		image := c.rows[n.after].After
		if c.values, err = p.split(c.values, image); err != nil {
			return err
		}
		if kind.edited != 0 {
			if b.old, err = p.split(b.old, c.rows[n.before].Before); err != nil {
				return err
			}
		}
		if b.add(p, c.values, limit/4) {
			c.differences[i] = patched
		}
		if b.rows == keysPerList || b.size >= limit {
			if err := b.send(ctx, p, c.out); err != nil {
				return err
			}
		}
	}
	return b.send(ctx, p, c.out)
}

func (b *patch) begin(p *plan, kind patchKind) {
	b.columns, b.edited = b.columns[:0], kind.edited
	for _, i := range p.writable {
		if kind.changed&columnBit(i) != 0 && i != p.table.Key[0] {
			b.columns = append(b.columns, i)
		}
	}
	for len(b.choices) < 2*len(b.columns) {
		b.choices = append(b.choices, nil)
	}
	b.reset()
}

func (b *patch) reset() {
	b.keys, b.rows, b.size = b.keys[:0], 0, 0
	for i := range b.choices {
		b.choices[i] = b.choices[i][:0]
	}
}

// add takes a row, unless one of its values cannot be chosen from a list or they are larger than room.
func (b *patch) add(p *plan, values [][]byte, room int) bool {
	key := values[p.table.Key[0]]
	if len(key) > maxPatchKeyLength || !sqltext.Bindable(&p.columns[p.table.Key[0]], key) {
		return false
	}
	size := (len(key) + 1) * (len(b.columns) + 2*bits.OnesCount64(uint64(b.edited)) + 1)
	b.lengths = b.lengths[:0]
	for n, i := range b.columns {
		choices, paths := b.choices[2*n], b.choices[2*n+1]
		b.lengths = append(b.lengths, len(choices), len(paths))
		value, ok := values[i], true
		if b.edited&columnBit(i) != 0 {
			b.path, value, ok = mysqljson.FindEdit(b.path, b.old[i], value)
			b.choices[2*n+1] = sqltext.AppendString(append(paths, ','), b.path)
		}
		if ok = ok && len(value) <= room; ok {
			b.choices[2*n], ok = sqltext.AppendChoice(append(choices, ','), &p.columns[i], value)
		}
		if size += len(b.choices[2*n]) - len(choices) + 2*(len(b.choices[2*n+1])-len(paths)); !ok || size > room {
			for n, length := range b.lengths {
				b.choices[n] = b.choices[n][:length]
			}
			return false
		}
	}
	if b.rows == 0 {
		b.first = b.first[:0].AppendValue(key)
	}
	b.keys, b.rows, b.size = append(append(b.keys, ','), key...), b.rows+1, b.size+size
	return true
}

func (b *patch) send(ctx context.Context, p *plan, out *encoder) error {
	if b.rows == 0 {
		return nil
	}
	key := p.names[p.table.Key[0]]
	text := append(b.text[:0], p.updateHead...)
	for n, i := range b.columns {
		text = append(append(text, p.names[i]...), '=')
		if b.edited&columnBit(i) == 0 {
			text = append(b.appendChoice(text, key, b.choices[2*n]), ',')
			continue
		}
		text = append(append(append(text, "JSON_REPLACE("...), p.names[i]...), ',')
		text = append(b.appendChoice(text, key, b.choices[2*n+1]), ",CAST("...)
		text = append(b.appendChoice(text, key, b.choices[2*n]), " AS JSON)),"...)
	}
	for _, i := range p.writable {
		if mayUpdateItself(&p.columns[i]) && !slices.Contains(b.columns, i) {
			text = append(append(append(append(text, p.names[i]...), '='), p.names[i]...), ',')
		}
	}
	text = append(append(append(text[:len(text)-1], " WHERE "+p.ofShard...), key...), " IN("...)
	text = append(append(text, b.keys[1:]...), ')')
	for n, i := range b.columns {
		if b.edited&columnBit(i) != 0 {
			text = append(append(append(text, " AND JSON_CONTAINS_PATH("...), p.names[i]...), ",'one',"...)
			text = append(b.appendChoice(text, key, b.choices[2*n+1]), ')')
		}
	}
	b.text = text

	if err := out.statement(ctx, b.text, expectation{kind: rowCheck, plan: p, rows: b.rows}); err != nil {
		return err
	}
	out.packet.nameLastRow(b.first)
	b.reset()
	return nil
}

// appendChoice adds an expression that gives each row its own of the choices.
func (b *patch) appendChoice(dst []byte, key string, choices []byte) []byte {
	dst = append(append(append(dst, "ELT(INTERVAL("...), key...), b.keys...)
	return append(append(append(dst, ')'), choices...), ')')
}

// retained returns the bytes that the patch keeps between batches.
func (b *patch) retained() int {
	total := cap(b.text) + cap(b.path) + 16*cap(b.kinds)
	for _, choices := range b.choices {
		total += cap(choices)
	}
	return total
}
