package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/tailrace-cdc/tailrace/internal/api"
	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/engine"
)

const (
	maxReasons = 10
	// lastLookPatience is longer than a node waits for a silent one.
	lastLookPatience = 4 * time.Second
)

func waitCommand() *cobra.Command {
	var timeout timeoutFlag
	command := &cobra.Command{
		Use:   "wait",
		Short: "Wait until every table is copied and holds all that was committed before this call",
		Args:  noArguments,
		RunE: withConfig(func(command *cobra.Command, cfg *config.Config) error {
			return wait(command.Context(), api.NewClient(cfg), timeout, stderrDisplay.Above(command.ErrOrStderr()))
		}),
	}
	timeout.register(command)
	return command
}

func wait(ctx context.Context, client *api.Client, timeout timeoutFlag, notes io.Writer) error {
	limited, stop := timeout.limit(ctx)
	defer stop()
	noting, stopNoting := context.WithCancel(limited)
	var noter sync.WaitGroup
	noter.Go(func() { notePauses(noting, client, notes) })
	stopProgress := stderrDisplay.Watch(limited, catchUpProgress(client))
	err := client.Wait(limited)
	stopProgress()
	stopNoting()
	noter.Wait()
	if err != nil && ctx.Err() != nil {
		return errInterrupted
	}
	if err == nil || !errors.Is(limited.Err(), context.DeadlineExceeded) {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, lastLookPatience)
	defer cancel()
	status, err := client.Status(ctx)
	if err != nil {
		return fmt.Errorf("not caught up after %s: %w", timeout, err)
	}
	return fmt.Errorf("not caught up after %s%s", timeout, reasons(status))
}

// notePauses tells once of each pause, since only the operator can end it.
func notePauses(ctx context.Context, client *api.Client, notes io.Writer) {
	told := map[engine.Subject]bool{}
	for backoff.Sleep(ctx, time.Second) == nil {
		paused, _ := client.Paused(ctx) // the wait itself reports a process that does not answer
		for _, subject := range paused {
			if !told[subject] {
				told[subject] = true
				fmt.Fprintf(notes, "tailrace: %s is paused; waiting for `tailrace resume`\n", printable(subject.String()))
			}
		}
	}
}

// reasons lists what is behind, errors first.
func reasons(status engine.Status) string {
	var failing, behind []string
	for _, trouble := range clusterTroubles(status.Cluster) {
		failing = append(failing, "\n  "+trouble)
	}
	for _, c := range status.Changefeeds {
		if c.Error != "" {
			failing = append(failing, fmt.Sprintf("\n  %s: %s", c.Name, printable(c.Error)))
		}
		for _, t := range c.Tables {
			line := fmt.Sprintf("\n  %s: %s is %s", c.Name, printable(t.Name), t.State)
			if t.Error != "" {
				failing = append(failing, line+": "+printable(t.Error))
			} else if t.State != "replicating" || t.LagSeconds > 0 {
				behind = append(behind, fmt.Sprintf("%s, %.1f s behind", line, t.LagSeconds))
			}
		}
	}
	lines := append(failing, behind...)
	if len(lines) > maxReasons {
		lines = append(lines[:maxReasons], "\n  and more: see `tailrace status`")
	}
	return strings.Join(lines, "")
}
