package wal

// watermark follows the highest LSN up to which all have been added, in whatever order.
type watermark struct {
	level LSN
	ahead map[LSN]struct{}
}

func (w *watermark) add(lsn LSN) {
	if lsn == w.level+1 {
		w.level++
		w.absorb()
	} else if lsn > w.level {
		if w.ahead == nil {
			w.ahead = map[LSN]struct{}{}
		}
		w.ahead[lsn] = struct{}{}
	}
}

// addThrough adds all LSNs up to lsn.
func (w *watermark) addThrough(lsn LSN) {
	w.level = max(w.level, lsn)
	for early := range w.ahead {
		if early <= w.level {
			delete(w.ahead, early)
		}
	}
	w.absorb()
}

func (w *watermark) absorb() {
	for len(w.ahead) > 0 {
		if _, ok := w.ahead[w.level+1]; !ok {
			return
		}
		w.level++
		delete(w.ahead, w.level)
	}
}
