package wal

import (
	"cmp"
	"slices"
)

// maxEarlyRecords bounds the places that replay remembers, to about 40 MiB. A log further out of order
// than this is taken to have a hole.
const maxEarlyRecords = 1 << 19

// sequencer decides which records replay applies, and when. It does no I/O.
type sequencer struct {
	next    LSN // to apply
	whole   LSN // the end of the last whole transaction, checkpoint or skip record before next
	safe    LSN // the highest safe LSN seen
	highest LSN // the highest LSN seen
	early   map[LSN]place
	skips   []skip // not yet passed, by rising keep
}

func newSequencer(checkpointed LSN, skips []skip) *sequencer {
	slices.SortFunc(skips, func(a, b skip) int { return cmp.Compare(a.keep, b.keep) })
	s := &sequencer{
		next: checkpointed + 1, whole: checkpointed, highest: checkpointed,
		early: map[LSN]place{}, skips: skips,
	}
	s.passSkips()
	return s
}

// offer notes a frame, and reports whether it is the record to apply now.
func (s *sequencer) offer(h frameHeader, at place) bool {
	s.highest, s.safe = max(s.highest, h.lsn), max(s.safe, h.safe)
	switch {
	case !h.kind.isRecord() || h.lsn < s.next:
		return false
	case h.lsn == s.next:
		return true
	}
	// Once there is damage, the missing record cannot be further on: it was synced before this was written.
	if !s.damaged() && len(s.early) < maxEarlyRecords &&
		!slices.ContainsFunc(s.skips, func(k skip) bool { return k.voids(h.lsn) }) {
		s.early[h.lsn] = at
	}
	return false
}

// applied moves past the next record, and returns the place of the one after it if that came early.
func (s *sequencer) applied(kind frameKind) (place, bool) {
	if kind&endsTransaction != 0 {
		s.whole = s.next
	}
	s.next++
	s.passSkips()
	at, ok := s.early[s.next]
	if ok {
		delete(s.early, s.next)
	}
	return at, ok
}

func (s *sequencer) passSkips() {
	for ; len(s.skips) > 0 && s.skips[0].keep < s.next; s.skips = s.skips[1:] {
		if k := s.skips[0]; k.voids(s.next) {
			s.whole, s.next = k.lsn, k.lsn+1
		}
	}
}

func (s *sequencer) damaged() bool { return s.safe >= s.next }

// leftover returns the skip record that drops what follows the last whole transaction, or nil if nothing does.
func (s *sequencer) leftover() *skip {
	if s.highest <= s.whole {
		return nil
	}
	return &skip{keep: s.whole, lsn: s.highest + 1}
}
