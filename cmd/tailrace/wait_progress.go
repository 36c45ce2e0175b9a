package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/api"
	"github.com/tailrace-cdc/tailrace/internal/base/progress"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/engine"
)

const (
	shownCopies = 8
	// manyTables is where a count of tables says more about the time left than the copies under way.
	manyTables = 100
	// notableLag, in seconds, is worth a bar.
	notableLag = 5
	// A poll looks at every table, so the next waits until this many times its cost has passed.
	pollThrift      = 10
	maxPollInterval = 3 * time.Second
)

// observer is a process, seen through the API or from inside.
type observer interface {
	Summary(context.Context) (engine.Summary, error)
	Tables(context.Context, engine.TableQuery) (engine.TablePage, error)
}

type ownEngine struct{ engine *engine.Engine }

func (o ownEngine) Summary(context.Context) (engine.Summary, error) { return o.engine.Summary(), nil }

func (o ownEngine) Tables(_ context.Context, query engine.TableQuery) (engine.TablePage, error) {
	return o.engine.Tables(query)
}

// awaitCaughtUp is the wait of `run --exit-when-caught-up`.
func awaitCaughtUp(ctx context.Context, cfg *config.Config, served api.Options, flags logFlags) error {
	display := stderrDisplay
	if !display.HasBars() || flags.format != "text" || printsToTerminal(cfg) {
		display = progress.Lines(func(line string) { served.Log.Info(line) })
	}
	if served.Node != nil {
		gateway := api.NewGateway(served)
		defer display.Watch(ctx, catchUpProgress(gateway))()
		return gateway.Wait(ctx, true)
	}
	defer display.Watch(ctx, catchUpProgress(ownEngine{served.Engine}))()
	return served.Engine.Wait(ctx, true)
}

// printsToTerminal reports whether a sink's lines would run into the bars.
func printsToTerminal(cfg *config.Config) bool {
	for _, c := range cfg.Changefeeds {
		if c.Sink.URI.Scheme == config.SchemeStdout {
			return isTerminal(os.Stdout)
		}
	}
	return false
}

// catchUpProgress returns a poll for what keeps a process from having caught up.
func catchUpProgress(process observer) func(context.Context) []progress.Task {
	var tasks []progress.Task
	var due time.Time
	worstLags := map[string]float64{}
	return func(ctx context.Context) []progress.Task {
		if began := time.Now(); !began.Before(due) {
			tasks = pollTasks(ctx, process, worstLags)
			due = began.Add(min(pollThrift*time.Since(began), maxPollInterval))
		}
		return tasks
	}
}

func pollTasks(ctx context.Context, process observer, worstLags map[string]float64) (tasks []progress.Task) {
	ctx, cancel := context.WithTimeout(ctx, statusPatience)
	defer cancel()
	summary, err := process.Summary(ctx)
	if err != nil {
		return []progress.Task{{Name: "tailrace run", Note: "no answer yet"}}
	}
	copying := 0
	for _, c := range summary.Changefeeds {
		worstLags[c.Name] = max(worstLags[c.Name], c.LagSeconds)
		tasks = append(tasks, changefeedTask(c, worstLags[c.Name]))
		copying += c.Tables["copying"]
	}
	if copying == 0 {
		return tasks
	}
	page, _ := process.Tables(ctx, engine.TableQuery{State: "copying", Limit: shownCopies}) // the next poll reports a failure
	for _, t := range page.Tables {
		task := progress.Task{Name: t.Name, Unit: "rows", Done: t.RowsCopied}
		if t.RowsEstimated > 0 {
			task.Total = max(t.RowsEstimated, t.RowsCopied+1) // it is not done, whatever the estimate
		}
		if len(summary.Changefeeds) > 1 {
			task.Name = t.Changefeed + "/" + t.Name
		}
		tasks = append(tasks, task)
	}
	return tasks
}

func changefeedTask(c engine.ChangefeedSummary, worstLag float64) progress.Task {
	total := c.TableCount()
	task := progress.Task{Name: c.Name, Note: stateCounts(c.Tables)}
	switch replicating := c.Tables["replicating"]; {
	case c.Error != "":
		task.Note = c.Error
	case !c.Running:
		task.Note = "starting"
	case total == 0:
		task.Note = "no tables"
	case replicating+c.Tables["catching-up"] == total && worstLag >= notableLag:
		return progress.Task{Name: c.Name + " lag", Unit: "s", Done: int64(worstLag - c.LagSeconds), Total: int64(worstLag)}
	case total >= manyTables && replicating < total:
		task.Unit, task.Done, task.Total = "tables", int64(replicating), int64(total)
	default:
		task.Note += fmt.Sprintf("; lag %s", shortDuration(c.LagSeconds))
	}
	return task
}
