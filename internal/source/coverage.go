package source

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sorter"
)

// Events is the name under which a feed subscribes to every event, to learn of new tables.
var Events = sorter.Events

// Resume says from where a table's changes are wanted.
type Resume struct {
	Name  change.Name
	Table *change.Table // the definition at Position; nil if only events are wanted
	// Position is the checkpoint. If Changes is not zero, the table's first Changes of Within are delivered too.
	Position change.SourcePosition
	Within   change.Txn
	Changes  uint64
	// Defined is an earlier position at which Table already held, if one is known.
	Defined change.SourcePosition
	// Bundle, if not zero, puts the table on one stream with the others that have the same, as one Scan needs.
	Bundle int
	// Wake is called, under a lock and so without blocking or calling back, when there is more to deliver.
	Wake func()
}

// request is a Resume with its position parsed.
type request struct {
	Resume
	point Point
}

// oldestRequest takes at least one.
func oldestRequest(requests []request) request {
	return slices.MinFunc(requests, func(a, b request) int { return comparePoints(a.point, b.point) })
}

// points parses positions, each once: thousands of tables share a few.
type points struct {
	driver Driver
	parsed map[change.SourcePosition]Point
}

func (m *Manager) newPoints() *points {
	return &points{driver: m.driver, parsed: map[change.SourcePosition]Point{}}
}

func (p *points) parse(position change.SourcePosition) (Point, error) {
	if point, ok := p.parsed[position]; ok {
		return point, nil
	}
	point, err := p.driver.Parse(position)
	if err == nil {
		p.parsed[position] = point
	}
	return point, err
}

// contains is false for a position that cannot be read, which makes every caller read the source again.
func (p *points) contains(outer Point, inner change.SourcePosition) bool {
	point, err := p.parse(inner)
	return err == nil && outer.Contains(point)
}

func (p *points) requests(resumes []Resume) ([]request, error) {
	requests := make([]request, len(resumes))
	for i, resume := range resumes {
		point, err := p.parse(resume.Position)
		if err != nil {
			return nil, err
		}
		requests[i] = request{resume, point}
	}
	return requests, nil
}

// hasLocked reports whether the stream has, or will get, all that a request needs without being told more.
func (s *stream) hasLocked(r request, points *points) bool {
	if !points.contains(r.point, s.sorter.Floor(r.Name)) {
		return false
	}
	if r.Table == nil {
		return true
	}
	return s.catalog.serves(r.Name, r.Table) && points.contains(r.point, s.catalog.tables[r.Name].Since)
}

// seedLocked plants the definitions of the requests that the reader has not passed, and reports for each
// request whether the stream now serves it. It must run at a boundary.
func (s *stream) seedLocked(requests []request, points *points) []bool {
	served := make([]bool, len(requests))
	var seeds []seed
	for i, r := range requests {
		ahead := points.contains(r.point, s.resolved.Source)
		served[i] = ahead || s.hasLocked(r, points)
		if !ahead || r.Table == nil {
			continue
		}
		at := r.point
		if defined, err := points.parse(r.Defined); r.Defined != "" && err == nil {
			at = defined
		}
		seeds = append(seeds, seed{at, r.Table})
	}
	if now, err := points.parse(s.resolved.Source); err == nil {
		s.plantLocked(now, seeds...)
	}
	return served
}
