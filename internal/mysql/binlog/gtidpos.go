package binlog

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// GTIDPos is MariaDB's form of a position: the last transaction of each replication domain. Its methods name a
// transaction as a GTID does, by DOMAIN-SERVER and sequence number. The zero value is empty.
//
// Comparisons hold only while each domain's numbers rise, which gtid_strict_mode enforces.
type GTIDPos struct {
	last []lastGTID // in order of domain
}

type lastGTID struct {
	domain   string
	origin   string // DOMAIN-SERVER
	sequence uint64
}

// ParseGTIDPos reads a list such as 0-1-57,3-2-9. Of several in one domain, the last counts.
func ParseGTIDPos(text string) (*GTIDPos, error) {
	pos := new(GTIDPos)
	for member := range strings.SplitSeq(text, ",") {
		if member = strings.TrimSpace(member); member == "" {
			continue
		}
		parts := strings.Split(member, "-")
		var numbers []uint64
		for i, bits := range []int{32, 32, 64}[:min(len(parts), 3)] {
			if number, err := strconv.ParseUint(parts[i], 10, bits); err == nil {
				numbers = append(numbers, number)
			}
		}
		if len(parts) != 3 || len(numbers) != 3 {
			return nil, fmt.Errorf("%q is not of the form DOMAIN-SERVER-NUMBER", member)
		}
		pos.Advance(fmt.Sprintf("%d-%d", numbers[0], numbers[1]), numbers[2])
	}
	return pos, nil
}

func (p *GTIDPos) find(origin string) (domain string, place int, found bool) {
	domain, _, _ = strings.Cut(origin, "-")
	place, found = slices.BinarySearchFunc(p.last, domain, func(g lastGTID, domain string) int {
		return cmp.Or(cmp.Compare(len(g.domain), len(domain)), strings.Compare(g.domain, domain))
	})
	return domain, place, found
}

// Advance makes a transaction the last of its domain.
func (p *GTIDPos) Advance(origin string, sequence uint64) {
	domain, place, found := p.find(origin)
	if !found {
		p.last = slices.Insert(p.last, place, lastGTID{})
	}
	p.last[place] = lastGTID{domain, origin, sequence}
}

// Precedes reports whether the transaction has a higher number than its domain's last.
func (p *GTIDPos) Precedes(origin string, sequence uint64) bool {
	_, place, found := p.find(origin)
	return !found || p.last[place].sequence < sequence
}

// Has reports whether the transaction is its domain's last, or precedes that.
func (p *GTIDPos) Has(origin string, sequence uint64) bool {
	_, place, found := p.find(origin)
	return found && (sequence < p.last[place].sequence || sequence == p.last[place].sequence && origin == p.last[place].origin)
}

// Contains reports whether p has reached other in every domain.
func (p *GTIDPos) Contains(other *GTIDPos) bool {
	return !slices.ContainsFunc(other.last, func(g lastGTID) bool { return !p.Has(g.origin, g.sequence) })
}

// Matches reports whether p is the same as other, apart from domains that other has since deleted.
func (p *GTIDPos) Matches(other *GTIDPos) bool {
	return p.Empty() == other.Empty() &&
		!slices.ContainsFunc(other.last, func(g lastGTID) bool { return !slices.Contains(p.last, g) })
}

// Empty reports whether no domain has a transaction.
func (p *GTIDPos) Empty() bool { return len(p.last) == 0 }

// Clone returns a position that shares no memory with p.
func (p *GTIDPos) Clone() *GTIDPos { return &GTIDPos{slices.Clone(p.last)} }

// AppendText appends the position in the form that MariaDB reads.
func (p *GTIDPos) AppendText(dst []byte) []byte {
	for i, g := range p.last {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = strconv.AppendUint(append(append(dst, g.origin...), '-'), g.sequence, 10)
	}
	return dst
}

func (p *GTIDPos) String() string { return string(p.AppendText(nil)) }
