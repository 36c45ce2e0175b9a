package sink

import (
	"math"
	"time"
)

// meterMemory is the time over which a meter forgets all but a third of what it has seen.
const meterMemory = 5 * time.Second

// meter is a moving average of rows a second.
type meter struct {
	weight      float64 // rows, less what has been forgotten
	first, last time.Time
}

func (m *meter) add(rows int64, now time.Time) {
	if m.weight = m.fading(now); m.weight < 1 {
		m.first = now
	}
	m.weight, m.last = m.weight+float64(rows), now
}

func (m *meter) fading(now time.Time) float64 {
	return m.weight * math.Exp(-now.Sub(m.last).Seconds()/meterMemory.Seconds())
}

func (m *meter) rate(now time.Time) float64 {
	weight := m.fading(now)
	if weight < 1 {
		return 0
	}
	// A meter that has run only briefly has had less time to fill.
	age := max(now.Sub(m.first), time.Second)
	return weight / meterMemory.Seconds() / (1 - math.Exp(-age.Seconds()/meterMemory.Seconds()))
}
