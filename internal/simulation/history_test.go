package simulation

import (
	"strconv"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
)

func TestHistories(t *testing.T) { runHistories(t, 0, 8) }

// Each of these has found a fault.
func TestHistoriesThatOnceFailed(t *testing.T) {
	for _, seed := range []uint64{1216, 2450, 2801, 3955} {
		runHistories(t, seed, 1)
	}
}

func runHistories(t *testing.T, first, count uint64) {
	for seed := first; seed < first+count; seed++ {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) { simulate(t, seed, randomHistory) })
	}
}

func randomHistory(w *world) {
	w.disk = newDisk()
	targets := w.randomSettings()
	w.randomTables()
	operated := w.random.IntN(2) == 0
	for _, t := range targets {
		t.atomicDDL, t.sortsOtherwise = operated, w.random.IntN(5) == 0
	}
	weathers := []*weather{w.server.weather}
	backups := map[*target]durable{}
	for _, t := range targets {
		weathers = append(weathers, t.weather)
	}
	for _, weather := range weathers {
		weather.set(pick(w.random, 0, 5*time.Millisecond, 100*time.Millisecond), pick(w.random, 0, 0.01, 0.05))
	}
	calmDown := func() {
		for _, weather := range weathers {
			weather.set(5*time.Millisecond, 0)
		}
	}
	outage := func() { pick(w.random, weathers...).goDown(pick(w.random, time.Second, 4*time.Second, 20*time.Second)) }
	restart := func(how string, end func()) {
		w.t.Logf("%s at %d", how, w.server.end())
		end()
		if operated && w.random.IntN(3) == 0 {
			w.randomTableSet(pick(w.random, targets...))
		}
		for range w.random.IntN(4) {
			w.randomWrite()
		}
		if w.random.IntN(3) == 0 {
			outage()
		}
		w.start()
	}
	ddlShare := pick(w.random, 0, 5, 25, 40)

	restart("first start", func() {})
	for step := 0; step < 120 && !w.broken.Load(); step++ {
		time.Sleep(pick(w.random, 0, time.Millisecond, 10*time.Millisecond, 100*time.Millisecond, 700*time.Millisecond))
		switch dice, t := w.random.IntN(100), pick(w.random, targets...); {
		case dice < 2:
			restart("restart", w.stop)
		case dice < 4:
			restart("crash", w.crash)
		case dice < 5:
			restart("loss of data-dir", func() {
				w.crash()
				w.loseDisk()
			})
		case dice < 7:
			outage()
		case dice < 9:
			t.locked(func() { backups[t] = t.clone() })
		case dice < 11 && backups[t].tables != nil:
			w.restore(t, backups[t])
		case dice < 13:
			// Under so many failures a large transaction may never get through.
			calm := time.AfterFunc(20*time.Second, calmDown)
			w.resumeAll()
			w.converge()
			calm.Stop()
		case dice < 13+ddlShare:
			w.randomDDL()
			if ddl := w.server.at(w.server.end()).ddl; ddl != nil {
				w.t.Logf("%d: %s %v", w.server.end(), ddl.Kind, ddl.Effects)
			}
		case dice >= 88 && operated:
			w.randomOrder(t)
		default:
			w.randomWrite()
		}
	}
	calmDown()
	w.resumeAll()
	w.converge()
}

// restore puts an older state back under the running process, which notices at its next mark.
func (w *world) restore(t *target, backup durable) {
	w.t.Logf("restoring %s at %d", t.config.Name, w.server.end())
	t.locked(func() { t.durable, t.rewound, t.wholeAfter = backup.clone(), true, 0 })
	for noticed := false; !noticed && !w.broken.Load(); t.locked(func() { noticed = !t.rewound }) {
		w.write(1, w.names()...)
		time.Sleep(time.Second)
	}
}

func (w *world) randomSettings() []*target {
	w.config.MemoryQuota = pick[int64](w.random, 1<<20, 2<<20, 16<<20)
	w.config.DiskQuota = pick[int64](w.random, 0, 0, 3<<20)
	w.config.Workers, w.config.MaxPulls = pick(w.random, 1, 2, 8), pick(w.random, 1, 2, 50)
	targets := []*target{w.addChangefeed("one")}
	if w.random.IntN(2) == 0 {
		targets = append(targets, w.addChangefeed("two", "!db.a"))
	}
	for _, t := range targets {
		t.config.Consistency = pick(w.random, config.ConsistencyTable, config.ConsistencyTransaction)
		t.config.SplitTxn = w.random.IntN(3) == 0
		w.t.Logf("%s: consistency %s, split-txn %t", t.config.Name, t.config.Consistency, t.config.SplitTxn)
	}
	w.t.Logf("%+v", w.config)
	return targets
}

func (w *world) randomTables() {
	for _, name := range freeNames[:1+w.random.IntN(4)] {
		w.create(name, contents{keyless: w.random.IntN(4) == 0}, pick(w.random, 0, 20, 600))
	}
	var parent change.Name
	for _, name := range family[:w.random.IntN(len(family)+1)] {
		w.create(name, contents{parent: parent}, pick(w.random, 20, 400))
		parent = name
	}
}

func (w *world) randomWrite() {
	names := w.names()
	if w.random.IntN(2) == 0 {
		names = []change.Name{pick(w.random, names...)}
	}
	count := 1 + w.random.IntN(8)
	if w.random.IntN(20) == 0 {
		count = pick(w.random, 50, 500)
	}
	w.write(count, names...)
}
