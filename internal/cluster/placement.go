package cluster

import (
	"cmp"
	"slices"
)

// unit is changefeeds that run on one node, and move together.
type unit struct {
	name, source string
	weight       int // how many changefeeds
}

// place gives each unit one of the nodes. It first evens out the nodes' weights, and then brings the units of a
// source together as far as that leaves the weights as even. A unit leaves its present node only for one of these
// gains, so placing the result again changes nothing.
func place(units []unit, nodes []string, present map[string]string) map[string]string {
	placed := make(map[string]string, len(units))
	if len(nodes) == 0 {
		return placed
	}
	nodes = slices.Sorted(slices.Values(nodes))
	b := board{loads: make([]int, len(nodes))}
	shares := map[string][]int{}
	var homeless []*piece
	for _, u := range slices.SortedFunc(slices.Values(units), compareUnits) {
		if shares[u.source] == nil {
			shares[u.source] = make([]int, len(nodes))
		}
		p := &piece{unit: u, shares: shares[u.source]}
		b.pieces, b.total = append(b.pieces, p), b.total+u.weight
		if node, live := slices.BinarySearch(nodes, present[u.name]); live {
			b.put(p, node)
		} else {
			homeless = append(homeless, p)
		}
	}
	for _, p := range homeless {
		b.put(p, b.homeFor(p))
	}
	for improved := true; improved; {
		improved = b.moveBest() || b.swapAll()
	}
	for _, p := range b.pieces {
		placed[p.name] = nodes[p.node]
	}
	return placed
}

func compareUnits(a, b unit) int {
	return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(a.source, b.source), cmp.Compare(a.name, b.name))
}

type piece struct {
	unit
	node   int
	shares []int // the weight of its source on each node
}

type board struct {
	pieces []*piece
	loads  []int
	total  int
}

// cost is the change in the sum of the loads' squares, and the loss in that of the shares'. Every step lowers it,
// so the steps come to an end.
type cost struct{ unevenness, scatter int }

func (c cost) below(other cost) bool {
	return cmp.Or(cmp.Compare(c.unevenness, other.unevenness), cmp.Compare(c.scatter, other.scatter)) < 0
}

func (b *board) put(p *piece, node int) {
	p.node = node
	b.loads[node] += p.weight
	p.shares[node] += p.weight
}

func (b *board) move(p *piece, node int) {
	b.loads[p.node] -= p.weight
	p.shares[p.node] -= p.weight
	b.put(p, node)
}

func (b *board) costOf(p *piece, node int) cost {
	return cost{p.weight * (b.loads[node] - b.loads[p.node] + p.weight), -p.weight * (p.shares[node] - p.shares[p.node] + p.weight)}
}

// homeFor prefers a node that has the piece's source and room, and else takes the emptiest.
func (b *board) homeFor(p *piece) int {
	best, share := slices.Index(b.loads, slices.Min(b.loads)), 0
	for node, load := range b.loads {
		if p.shares[node] > share && (load+p.weight)*len(b.loads) <= b.total {
			best, share = node, p.shares[node]
		}
	}
	return best
}

func (b *board) moveBest() bool {
	var best *piece
	var to int
	var lowest cost
	for _, p := range b.pieces {
		for node := range b.loads {
			if c := b.costOf(p, node); node != p.node && c.below(lowest) {
				best, to, lowest = p, node, c
			}
		}
	}
	if best != nil {
		b.move(best, to)
	}
	return best != nil
}

func (b *board) swapAll() (swapped bool) {
	for i, p := range b.pieces {
		for _, q := range b.pieces[:i] {
			from, to := p.node, q.node
			if from == to {
				continue
			}
			there := b.costOf(p, to)
			b.move(p, to)
			back := b.costOf(q, from)
			if (cost{there.unevenness + back.unevenness, there.scatter + back.scatter}).below(cost{}) {
				b.move(q, from)
				swapped = true
			} else {
				b.move(p, from)
			}
		}
	}
	return swapped
}
