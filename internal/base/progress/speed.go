package progress

import "time"

const (
	// speedWindow is long enough to even out work that arrives in chunks.
	speedWindow = 15 * time.Second
	// maxLeft is the most time left that is worth a guess.
	maxLeft = 1000 * time.Hour
)

// reading is a task with its speed.
type reading struct {
	Task
	rate float64 // units a second; 0 if unknown
}

// left returns the time that remains, or 0 if that is unknown.
func (r reading) left() time.Duration {
	seconds := float64(r.Total-r.Done) / r.rate
	if r.rate <= 0 || seconds <= 0 || seconds > maxLeft.Seconds() {
		return 0
	}
	return max(time.Duration(seconds*float64(time.Second)), time.Second)
}

type sample struct {
	at   time.Time
	done int64
}

// speedometer keeps the recent samples of the tasks that it saw last.
type speedometer struct{ samples map[string][]sample }

func (s *speedometer) read(tasks []Task, now time.Time) []reading {
	readings, kept := make([]reading, len(tasks)), make(map[string][]sample, len(tasks))
	for i, task := range tasks {
		samples := s.samples[task.Name]
		if n := len(samples); n > 0 && samples[n-1].done > task.Done { // it has started over
			samples = nil
		}
		for len(samples) > 1 && now.Sub(samples[0].at) > speedWindow {
			samples = samples[1:]
		}
		samples = append(samples, sample{now, task.Done})
		readings[i].Task, kept[task.Name] = task, samples
		if elapsed := now.Sub(samples[0].at); elapsed > 0 {
			readings[i].rate = float64(task.Done-samples[0].done) / elapsed.Seconds()
		}
	}
	s.samples = kept
	return readings
}
