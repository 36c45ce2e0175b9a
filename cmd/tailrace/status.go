package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/tailrace-cdc/tailrace/internal/api"
	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/config"
)

const (
	statusPatience = 10 * time.Second
	watchInterval  = time.Second
	clearScreen    = "\x1b[H\x1b[2J"
)

type statusFlags struct{ asJSON, all, watch bool }

func statusCommand() *cobra.Command {
	var flags statusFlags
	command := &cobra.Command{
		Use:   "status",
		Short: "Show each table's state, lag, progress and error",
		Args:  noArguments,
		RunE: withConfig(func(command *cobra.Command, cfg *config.Config) error {
			client := api.NewClient(cfg)
			if flags.watch {
				return watchStatus(command, client, flags)
			}
			text, err := statusText(command.Context(), client, flags)
			if err == nil {
				_, err = io.WriteString(command.OutOrStdout(), text)
			}
			return err
		}),
	}
	command.Flags().BoolVar(&flags.asJSON, "json", false, "print JSON, with every table")
	command.Flags().BoolVar(&flags.all, "all", false, fmt.Sprintf("list every table, not only the %d of each changefeed that most need attention", shownTables))
	command.Flags().BoolVar(&flags.watch, "watch", false, "print it again every second, until interrupted")
	return command
}

func statusText(ctx context.Context, client *api.Client, flags statusFlags) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, statusPatience)
	defer cancel()
	status, err := client.Status(ctx)
	if err != nil {
		return "", err
	}
	if !flags.asJSON {
		return statusReport(status, flags.all), nil
	}
	text, err := json.Marshal(status)
	return string(text) + "\n", err
}

// watchStatus goes on while the process does not answer, so that it lasts through a restart.
func watchStatus(command *cobra.Command, client *api.Client, flags statusFlags) error {
	ctx := command.Context()
	for {
		text, problem := statusText(ctx, client, flags)
		switch {
		case ctx.Err() != nil:
			return nil
		case flags.asJSON:
		case isTerminal(os.Stdout):
			text = clearScreen + text
		default:
			text += "\n"
		}
		if _, err := io.WriteString(command.OutOrStdout(), text); err != nil {
			return err
		}
		if problem != nil {
			fmt.Fprintln(command.ErrOrStderr(), "tailrace:", printableLines(problem.Error()))
		}
		if backoff.Sleep(ctx, watchInterval) != nil {
			return nil
		}
	}
}
