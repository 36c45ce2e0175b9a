package mysql

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
)

// bequest is the unfinished DDL of a changefeed, as it was when some of its tables moved to another.
type bequest struct {
	Intents []intent `json:"intents"`
	// Connections were still running statements then.
	Connections []runningDDL `json:"connections,omitempty"`
}

type intent struct {
	ID       string `json:"id"`
	Stage    stage  `json:"stage"`
	Evidence string `json:"evidence,omitempty"`
}

type runningDDL struct {
	ID   uint64 `json:"id"`
	Slot string `json:"slot"`
}

func (t *target) Unfinished(ctx context.Context) (string, error) {
	var b bequest
	err := t.store.briefly(ctx, func(c *conn) (err error) {
		var i intent
		if err := c.each(ctx, "SELECT ddl, stage, evidence FROM tailrace.intents WHERE "+t.store.ours,
			func() error { b.Intents = append(b.Intents, i); return nil }, &i.ID, &i.Stage, &i.Evidence); err != nil || b.Intents == nil {
			return err
		}
		if b.Connections, err = t.pool.runningDDL(ctx, c); err != nil {
			return err
		}
		return t.judgeRenames(ctx, c, &b)
	})
	if err != nil || len(b.Intents) == 0 {
		return "", err
	}
	encoded, err := json.Marshal(b)
	return string(encoded) + "\n", err
}

// runningDDL ends the predecessors' connections for DDL that have become idle, and returns the others.
func (p *pool) runningDDL(ctx context.Context, c *conn) (running []runningDDL, err error) {
	if err := p.killPredecessors(ctx, c); err != nil {
		return nil, err
	}
	ids, err := p.predecessors(ctx, c, ddlRole)
	for number := 0; err == nil && len(running) < len(ids) && number < slotsPerRole; number++ {
		found := runningDDL{Slot: p.slotName(ddlRole, number)}
		if found.ID, err = c.holder(ctx, found.Slot); slices.Contains(ids, found.ID) {
			running = append(running, found)
		}
	}
	return running, err
}

// judgeRenames settles now whether they have happened, since two changefeeds cannot share one marker.
func (t *target) judgeRenames(ctx context.Context, c *conn, b *bequest) error {
	for i := range b.Intents {
		if b.Intents[i].Stage != renaming {
			continue
		}
		_, marker := t.store.renameMarker(b.Intents[i].ID)
		pending, err := c.scan(ctx, "SELECT 1 FROM information_schema.TABLES WHERE "+catalogCondition("TABLE_SCHEMA", "TABLE_NAME", marker), new(int))
		switch {
		case err != nil:
			return err
		case !pending:
			b.Intents[i].Stage = renamed
		case len(b.Connections) > 0:
			return errors.New("a RENAME TABLE may still be running in the target; this is tried again")
		default:
			b.Intents[i].Stage = unbegun
		}
	}
	return nil
}

// inherit takes up the statement where the tables' former changefeed left it, if that had begun it.
func (a *application) inherit(ctx context.Context) error {
	var found intent
	var running []runningDDL
	heirs := 0
	for _, encoded := range a.Unfinished {
		begun := false
		for line := range strings.Lines(encoded) {
			var b bequest
			if err := json.Unmarshal([]byte(line), &b); err != nil {
				return fmt.Errorf("the record of a former changefeed's DDL is damaged: %w; %s", err, recopyRemedy)
			}
			if i := slices.IndexFunc(b.Intents, func(i intent) bool { return i.ID == a.id && i.Stage != unbegun }); i >= 0 {
				found, running, begun = b.Intents[i], append(running, b.Connections...), true
			}
		}
		if begun {
			heirs++
		}
	}
	switch {
	case heirs == 0:
		return nil
	case heirs < len(a.Unfinished):
		return fmt.Errorf("another changefeed had begun the statement for some of its tables when they moved here; %s", recopyRemedy)
	}
	slices.SortFunc(running, func(a, b runningDDL) int { return strings.Compare(a.Slot, b.Slot) })
	for _, former := range slices.Compact(running) {
		if err := a.outwait(ctx, former); err != nil {
			return err
		}
	}
	if a.stage == unbegun {
		a.stage, a.evidence = found.Stage, found.Evidence
	}
	return nil
}

// outwait returns once a connection has finished its statement, and ended.
func (d *definer) outwait(ctx context.Context, former runningDDL) error {
	for {
		var holder uint64
		if _, err := d.scan(ctx, "SELECT IFNULL(IS_USED_LOCK("+textLiteral(former.Slot)+"), 0)", &holder); err != nil || holder != former.ID {
			return err
		}
		if err := d.killIfIdle(ctx, former.ID); err != nil {
			return err
		}
		if err := backoff.Sleep(ctx, 5*killPoll); err != nil {
			return err
		}
	}
}
