package mysql

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/binlog"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

// point is a place in the log. If it has both a set and a file, the set holds every transaction before the
// offset, and may hold more.
type point struct {
	gtids   *binlog.GTIDSet // nil if not known, which differs from empty
	domains *binlog.GTIDPos // MariaDB's, likewise; but it is exact for the offset
	server  string          // the UUID of the server that file belongs to; empty stands for any
	file    logFile
	offset  uint64
	// elsewhere stands in for a high mark in the log of another server, so that waits for it outlast a failover.
	elsewhere *point
}

// logFile is a binlog's name. The zero value means none.
type logFile struct {
	name   string
	base   string
	number uint64
}

func parseLogFile(name string) (logFile, error) {
	dot := strings.LastIndexByte(name, '.')
	number, err := strconv.ParseUint(name[dot+1:], 10, 64)
	if dot <= 0 || err != nil {
		return logFile{}, fmt.Errorf("%q is not the name of a binlog file", name)
	}
	return logFile{name: name, base: name[:dot], number: number}, nil
}

// Parse reads a Position, plain GTIDs of either kind or FILE:OFFSET.
func (d *driver) Parse(position change.SourcePosition) (source.Point, error) {
	p, err := parsePoint(strings.TrimSpace(string(position)))
	if err != nil {
		return nil, fmt.Errorf("position %q: %w; give a GTID set, or a file and offset such as binlog.000007:157", position, err)
	}
	return p, nil
}

func parsePoint(text string) (p *point, err error) {
	text = strings.TrimPrefix(text, withinPrefix)
	switch {
	case strings.Contains(text, "="):
	case strings.Contains(text, "."):
		text = "at=" + text
	case text != "" && !strings.Contains(text, ":") && strings.Count(text, "-") == 2*(strings.Count(text, ",")+1):
		text = "domains=" + text
	case text != "":
		text = "gtids=" + text
	}
	p = new(point)
	if rest, ok := strings.CutPrefix(text, "gtids="); ok {
		var set string
		set, text, _ = strings.Cut(rest, ";")
		if p.gtids, err = binlog.ParseGTIDSet(set); err != nil {
			return nil, err
		}
	}
	if rest, ok := strings.CutPrefix(text, "domains="); ok && p.gtids == nil {
		var list string
		list, text, _ = strings.Cut(rest, ";")
		if p.domains, err = binlog.ParseGTIDPos(list); err != nil {
			return nil, err
		}
	}
	if rest, ok := strings.CutPrefix(text, "server="); ok {
		p.server, text, _ = strings.Cut(rest, ";")
	}
	if text == "" && (p.gtids != nil || p.domains != nil) {
		return p, nil
	}
	place, ok := strings.CutPrefix(text, "at=")
	colon := strings.LastIndexByte(place, ':')
	if !ok || colon < 0 {
		return nil, errors.New("not a place in a binlog")
	}
	return p, p.setPlace(place[:colon], place[colon+1:])
}

func (p *point) setPlace(file, offset string) (err error) {
	if p.offset, err = strconv.ParseUint(offset, 10, 63); err != nil || p.offset < binlog.FirstOffset {
		return fmt.Errorf("%q is not an offset in a binlog file", offset)
	}
	p.file, err = parseLogFile(file)
	return err
}

// ownPoint unwraps a point that this driver made.
func ownPoint(p source.Point) (*point, error) {
	own, ok := p.(*point)
	if !ok || own == nil {
		return nil, fmt.Errorf("a %T is not a MySQL position", p)
	}
	return own, nil
}

func (p *point) Position() change.SourcePosition {
	text := make([]byte, 0, 256)
	if p.gtids != nil {
		text = append(p.gtids.AppendText(append(text, "gtids="...)), ';')
	}
	if p.domains != nil {
		text = append(p.domains.AppendText(append(text, "domains="...)), ';')
	}
	if p.server != "" {
		text = append(append(append(text, "server="...), p.server...), ';')
	}
	if p.file.name == "" {
		return change.SourcePosition(text[:max(len(text)-1, 0)])
	}
	text = append(append(append(text, "at="...), p.file.name...), ':')
	return change.SourcePosition(strconv.AppendUint(text, p.offset, 10))
}

func (p *point) Contains(other source.Point) bool {
	o, ok := other.(*point)
	if !ok || o == nil {
		return false
	}
	switch {
	case p.gtids != nil && o.gtids != nil:
		return p.gtids.Contains(o.gtids)
	case p.sharesLog(o.server, o.file.name):
		return p.reaches(o.file, o.offset)
	case p.domains != nil && o.domains != nil:
		return p.domains.Contains(o.domains)
	}
	return o.elsewhere != nil && !p.onServer(o.server) && p.Contains(o.elsewhere)
}

func (p *point) Includes(txn *change.Txn) bool {
	if p.gtids != nil && txn.Domain != "" {
		return p.gtids.Has(txn.Domain, txn.Sequence)
	}
	if !p.sharesLog(txn.Server, txn.File) {
		return p.domains != nil && p.domains.Has(txn.Domain, txn.Sequence)
	}
	file, err := parseLogFile(txn.File)
	return err == nil && p.reaches(file, txn.Offset+1)
}

// sharesLog reports whether the point has a place that can be compared with one in a server's file.
func (p *point) sharesLog(server, file string) bool {
	return p.file.name != "" && file != "" && p.onServer(server)
}

func (p *point) onServer(server string) bool {
	return p.server == server || p.server == "" || server == ""
}

// reaches reports whether the point is at or after a place in its own server's log.
func (p *point) reaches(file logFile, offset uint64) bool {
	return file.base != "" && p.file.base == file.base &&
		cmp.Or(cmp.Compare(p.file.number, file.number), cmp.Compare(p.offset, offset)) >= 0
}
