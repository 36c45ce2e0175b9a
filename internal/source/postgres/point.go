package postgres

import (
	"fmt"
	"math"
	"regexp"
	"strconv"

	"github.com/jackc/pglogrepl"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

type lsn = pglogrepl.LSN

// point lies after the transactions whose commits begin before lsn, and after those parts of the one that commits
// there whose rank is below part.
type point struct {
	system string
	lsn    lsn
	part   uint64
}

// firstRows is the rank of the part that is, as a rule, the whole transaction. Its Sequence is 0.
const firstRows = math.MaxUint32

func rank(txn *change.Txn) uint64 {
	if txn.Sequence == 0 {
		return firstRows
	}
	return txn.Sequence
}

// pointAfter returns the point that follows one part of a transaction.
func pointAfter(txn *change.Txn) point { return point{txn.Server, lsn(txn.Offset), rank(txn) + 1} }

func (p point) Position() change.SourcePosition {
	text := "lsn=" + p.lsn.String() + ";system=" + p.system
	if p.part != 0 {
		text += fmt.Sprintf(";part=%X", p.part)
	}
	return change.SourcePosition(text)
}

func (p point) Contains(other source.Point) bool {
	q, ok := other.(point)
	return ok && p.system == q.system && (p.lsn > q.lsn || p.lsn == q.lsn && p.part >= q.part)
}

func (p point) Includes(txn *change.Txn) bool {
	commit := lsn(txn.Offset)
	return p.system == txn.Server && (p.lsn > commit || p.lsn == commit && p.part > rank(txn))
}

var positionForm = regexp.MustCompile(`^lsn=([0-9A-F]{1,8}/[0-9A-F]{1,8});system=(\d+)(?:;part=([0-9A-F]{1,16}))?$`)

func (*driver) Parse(position change.SourcePosition) (source.Point, error) {
	match := positionForm.FindStringSubmatch(string(position))
	if match == nil {
		return nil, fmt.Errorf("%.80q is not a position that Tailrace has stored for PostgreSQL, from which a changefeed starts only with snapshot or now", position)
	}
	at, err := pglogrepl.ParseLSN(match[1])
	part, _ := strconv.ParseUint(match[3], 16, 64) // 0 if it is absent
	return point{match[2], at, part}, err
}

// pointAt may be called once a connection has been made.
func (d *driver) pointAt(at lsn) point {
	return point{system: strconv.FormatUint(d.system.Load(), 10), lsn: at}
}
