package sink

import "context"

// confirmTicks is how many ticks may pass before the mark is stored again although nothing has changed.
const confirmTicks = 60

// doubtMark has the mark stored again. While the source is idle, only that shows that a sink was restored.
func (s *state) doubtMark() bool {
	if !s.marking {
		s.lastMark, s.markDue, s.trustedTicks = nil, true, 0
	}
	return !s.marking
}

// confirm returns once the sink has shown that it still has its checkpoints, or once they are being loaded again.
func (m *Manager) confirm(ctx context.Context) error {
	var doubted *state
	return m.await(ctx, func(s *state) (bool, error) {
		switch {
		case s == nil:
			return true, nil
		case doubted != nil:
			return s != doubted || s.lastMark != nil, nil
		case s.doubtMark():
			doubted, s.markAwaited = s, true
			m.wake(nil)
		}
		return false, nil
	})
}
