package simulation

import (
	"context"
	"maps"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/engine"
)

// subject names a table of the target's changefeed or, by the database's name, all of it.
func (t *target) subject(name change.Name) engine.Subject {
	if name == database {
		return engine.Subject{Changefeed: t.config.Name}
	}
	return engine.Subject{Changefeed: t.config.Name, Table: name.String()}
}

// command gives an order, and waits a while for its answer.
func command(order func(context.Context, engine.Subject) error, subject engine.Subject) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return order(ctx, subject)
}

func (w *world) pause(t *target, name change.Name) error {
	err := command(w.process.Pause, t.subject(name))
	if err == nil {
		t.locked(func() { t.paused[name] = name == database || t.matches(name) }) // one that is just leaving takes its pause along
	}
	return err
}

func (w *world) resumeAll() {
	for _, t := range w.targets {
		t.locked(func() { clear(t.paused) })
		w.must(command(w.process.Resume, t.subject(database)))
	}
}

func (w *world) loseDisk() {
	w.disk = newDisk()
	for _, t := range w.targets {
		t.locked(func() { clear(t.paused) })
	}
}

func (w *world) resync(t *target, name change.Name) error {
	t.locked(func() { t.wholeAfter = 0 })
	return command(w.process.Resync, t.subject(name))
}

func (w *world) skip(t *target, name change.Name) (skipped engine.Skipped, err error) {
	err = command(func(ctx context.Context, subject engine.Subject) (err error) {
		skipped, err = w.process.Skip(ctx, subject)
		return err
	}, t.subject(name))
	return skipped, err
}

// exclude changes a changefeed's tables, by a reload if a process is running.
func (w *world) exclude(t *target, patterns ...string) {
	all, own := *w.config, *t.config
	all.Changefeeds, own.Tables = maps.Clone(all.Changefeeds), w.allBut(patterns...)
	all.Changefeeds[own.Name], w.config = &own, &all
	t.locked(func() {
		t.config, t.wholeAfter = &own, 0
		// The pause of a table ends when it leaves.
		maps.DeleteFunc(t.paused, func(name change.Name, _ bool) bool { return !t.matches(name) })
	})
	if w.process != nil {
		_, err := w.process.Reload(context.Background(), w.config)
		w.must(err)
	}
}

func (w *world) randomTableSet(t *target) {
	var patterns []string
	for range w.random.IntN(3) {
		patterns = append(patterns, pick(w.random, "!db.a", "!db.b", "!db.c", "!db.grandchild", "!db.*child"))
	}
	w.t.Logf("%s excludes %v at %d", t.config.Name, patterns, w.server.end())
	w.exclude(t, patterns...)
}

// randomOrder gives an order that may well fail, as when the target is down or lacks the table.
func (w *world) randomOrder(t *target) {
	name := pick(w.random, append(w.names(), database)...)
	switch dice := w.random.IntN(10); {
	case dice < 4:
		w.randomTableSet(t)
	case dice < 7:
		w.t.Logf("resync of %s at %d: %v", t.subject(name), w.server.end(), w.resync(t, name))
	case dice < 9:
		w.t.Logf("pause of %s at %d: %v", t.subject(name), w.server.end(), w.pause(t, name))
	default:
		w.resumeAll()
	}
}
