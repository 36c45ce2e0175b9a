package simulation

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/base/bubble"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/engine"
	"github.com/tailrace-cdc/tailrace/internal/memquota"
	"github.com/tailrace-cdc/tailrace/internal/sink"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

// patience is how long, on the virtual clock, the pipeline may take to catch up.
const patience = 10 * time.Minute

// world is a source, some targets, a disk, and at times a process between them.
type world struct {
	*application
	t       *testing.T
	config  *config.Config
	targets map[string]*target
	disk    *vfs.MemFS
	process *process
	broken  atomic.Bool
}

type process struct {
	*engine.Engine
	metrics     *prometheus.Registry
	connections []*connection
	cancel      context.CancelFunc
	running     sync.WaitGroup
}

// simulate runs a script on a virtual clock. A goroutine that outlives it fails the test.
func simulate(t *testing.T, seed uint64, script func(*world)) {
	// A goroutine that spins stops the virtual clock, so only the real one can tell.
	watchdog := time.AfterFunc(3*time.Minute, func() {
		debug.SetTraceback("all")
		panic(t.Name() + " spins or is deadlocked")
	})
	defer watchdog.Stop()
	bubble.TestWithPebble(t, func(t *testing.T) {
		w := &world{t: t, targets: map[string]*target{}, disk: vfs.NewMem(), application: &application{random: rand.New(rand.NewPCG(seed, 0))}}
		w.server = newServer(w.newWeather())
		// Only the dead letters are in a real file.
		w.config = &config.Config{
			DataDir: t.TempDir(), MemoryQuota: 2 << 20, MaxPulls: 4, Workers: 4,
			Sources: map[string]*config.Source{"source": {Name: "source"}}, Changefeeds: map[string]*config.Changefeed{},
		}
		defer w.stop()
		script(w)
	})
}

// newDisk returns one that can crash. A world starts with one that cannot, as that syncs at far less cost.
func newDisk() *vfs.MemFS { return vfs.NewCrashableMem() }

// failf reports only the first failure, as the others follow from it.
func (w *world) failf(format string, args ...any) {
	if !w.broken.Swap(true) {
		w.t.Errorf("FAILURE: "+format, args...)
	}
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.failf("%v", err)
		w.t.FailNow()
	}
}

func (w *world) newWeather() *weather {
	return &weather{failf: w.failf, random: rand.New(rand.NewPCG(w.random.Uint64(), 0))}
}

func (w *world) allBut(excluded ...string) config.TableFilter {
	filter, err := config.NewTableFilter(append([]string{"db.*", "!db.outside"}, excluded...))
	w.must(err)
	return filter
}

func (w *world) addChangefeed(name string, excluded ...string) *target {
	cfg := &config.Changefeed{Name: name, Source: "source", Tables: w.allBut(excluded...), Start: config.StartSnapshot, Consistency: config.ConsistencyTable}
	w.config.Changefeeds[name] = cfg
	w.targets[name] = &target{weather: w.newWeather(), source: w.server, config: cfg, durable: durable{
		tables: tables{}, checkpoints: map[change.Name]sink.Checkpoint{}, intents: map[change.Name]string{},
	}, plans: map[string]string{}, paused: map[change.Name]bool{}}
	return w.targets[name]
}

func (w *world) start() {
	p := &process{metrics: prometheus.NewRegistry()}
	var err error
	p.Engine, err = engine.Open(w.config, engine.Environment{
		FS:     w.disk,
		Source: func(*config.Source, *memquota.Quota, *zap.Logger) (source.Driver, error) { return w.server, nil },
		Sink: func(_ *config.Config, cfg *config.Changefeed, _ *zap.Logger) (sink.Sink, error) {
			c := &connection{target: w.targets[cfg.Name], writing: map[change.Name]*writer{}, failed: map[change.Name]bool{}}
			p.connections = append(p.connections, c)
			return c, nil
		},
	}, zaptest.NewLogger(w.t, zaptest.Level(zap.InfoLevel)))
	w.must(err)
	p.metrics.MustRegister(p.Engine)
	ctx, cancel := context.WithCancel(context.Background())
	w.process, p.cancel = p, cancel
	p.running.Go(func() {
		if err := p.Run(ctx); err != nil {
			w.failf("the process ended: %v", err)
		}
	})
	p.running.Go(func() {
		for backoff.Sleep(ctx, 230*time.Millisecond) == nil {
			w.checkBounds(p)
		}
	})
}

// gauges returns the values of the metrics, by their names and then their labels.
func (w *world) gauges(p *process) map[string]map[string]int64 {
	families, err := p.metrics.Gather()
	if err != nil {
		w.failf("gather the metrics: %v", err)
	}
	values := map[string]map[string]int64{}
	for _, family := range families {
		byLabel := map[string]int64{}
		values[strings.TrimPrefix(family.GetName(), "tailrace_")] = byLabel
		for _, metric := range family.GetMetric() {
			label := ""
			for _, pair := range metric.GetLabel() {
				label += pair.GetValue()
			}
			byLabel[label] = int64(metric.GetGauge().GetValue())
		}
	}
	return values
}

// checkBounds holds each share to its limit. The slack is one request that is larger than these tiny shares:
// a span for each reader, a chunk, or a copied block for each changefeed.
func (w *world) checkBounds(p *process) {
	slack := map[string]int64{"stream": 512 << 10, "copies": 512 << 10, "sinks": int64(len(w.targets)) * 768 << 10}
	gauges := w.gauges(p)
	limits := gauges["memory_quota_bytes"]
	for share, used := range gauges["memory_buffered_bytes"] {
		if used < 0 || used > limits[share]+slack[share] {
			w.failf("the share of %s counts %d bytes of %d", share, used, limits[share])
		}
	}
}

// stop ends the process cleanly, and checks that it gives everything back.
func (w *world) stop() {
	p := w.process
	if p == nil {
		return
	}
	w.process = nil
	began := time.Now()
	p.cancel()
	p.running.Wait()
	if err := p.Close(); err != nil {
		w.failf("close: %v", err)
	}
	if took := time.Since(began); took > 15*time.Second {
		w.failf("stopping took %s", took)
	}
	for share, used := range w.gauges(p)["memory_buffered_bytes"] {
		if used != 0 {
			w.failf("the share of %s counts %d bytes at rest", share, used)
		}
	}
	if open := w.server.countSnapshots(0); open != 0 {
		w.failf("%d snapshots are left open", open)
	}
}

// crash ends the process so that nothing more reaches disk or targets, and some unsynced data is lost.
func (w *world) crash() {
	for _, c := range w.process.connections {
		c.locked(func() { c.killed = true })
	}
	left := w.disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: pick(w.random, 0, 50, 100), RNG: rand.New(rand.NewPCG(w.random.Uint64(), 0))})
	w.stop()
	w.disk = left
}

func (w *world) wait(giveUp bool) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if err := w.process.Wait(ctx, giveUp); err != nil {
		return fmt.Errorf("wait: %w; status: %+v", err, w.process.Status())
	}
	return nil
}

// converge waits for the pipeline, and checks that every target equals the source.
func (w *world) converge() {
	w.t.Helper()
	w.must(w.wait(false))
	for _, t := range w.targets {
		t.locked(func() { t.wholeAfter = w.server.end() })
		for _, name := range w.names() {
			if t.matches(name) {
				w.expectCurrent(t, name)
			}
		}
		t.locked(func() {
			for name := range t.tables {
				if w.present()[name] == nil && t.checkpoints[name].Phase != sink.Removed {
					w.failf("%s is left in the target of %s", name, t.config.Name)
				}
			}
		})
	}
}

func (w *world) expectCurrent(t *target, name change.Name) { w.expectAt(t, name, w.server.end()) }

func (w *world) expectAt(t *target, name change.Name, at point) {
	t.locked(func() {
		if phase := t.checkpoints[name].Phase; phase != sink.Replicating {
			w.failf("%s of %s is %q", name, t.config.Name, phase)
		}
		t.compare(name, at)
	})
}

// expectState checks a table's state, and that its error has some text, in the first changefeed's status.
func (w *world) expectState(name change.Name, state, text string) {
	status := w.process.Status().Changefeeds[0]
	for _, table := range status.Tables {
		if table.Name == name.String() && table.State == state && strings.Contains(table.Error, text) {
			return
		}
	}
	w.failf("%s is not %s with %q: %+v", name, state, text, status)
}
