package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tailrace-cdc/tailrace/internal/api"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/engine"
)

func pauseCommand() *cobra.Command {
	return controlCommand(api.Pause, "Stop delivering a changefeed or one table, through restarts too", "paused %s\n")
}

func resumeCommand() *cobra.Command {
	return controlCommand(api.Resume, "End the pause of one table, or all pauses of a changefeed", "resumed %s\n")
}

func resyncCommand() *cobra.Command {
	return controlCommand(api.Resync, "Copy a changefeed or one table again, over what the sink holds",
		"%s will be copied again; `tailrace wait` ends when that is done\n")
}

func controlCommand(action api.Command, short, outcome string) *cobra.Command {
	return &cobra.Command{
		Use:   string(action) + " CHANGEFEED [DB.TABLE]",
		Short: short,
		Args:  names(1),
		RunE: withConfig(func(command *cobra.Command, cfg *config.Config) error {
			subject := subjectOf(command)
			if err := api.NewClient(cfg).Do(command.Context(), action, subject); err != nil {
				return err
			}
			_, err := fmt.Fprintf(command.OutOrStdout(), outcome, printable(subject.String()))
			return err
		}),
	}
}

func skipCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "skip CHANGEFEED DB.TABLE",
		Short: "Pass over the one change that a table is stuck on, and keep it in the dead-letter file",
		Args:  names(2),
		RunE: withConfig(func(command *cobra.Command, cfg *config.Config) error {
			skipped, err := api.NewClient(cfg).Skip(command.Context(), subjectOf(command))
			if err != nil {
				return err
			}
			if skipped.Node != "" {
				skipped.File += ", on node " + skipped.Node
			}
			_, err = fmt.Fprintf(command.OutOrStdout(), "skipped one change (%s) of %s at %s\n  cause:   %s\n  kept in: %s\n",
				skipped.Kind, printable(skipped.Table), printable(skipped.Position), printable(skipped.Cause), printable(skipped.File))
			return err
		}),
	}
}

func approveCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "approve CHANGEFEED [DB.TABLE]",
		Short: "Let through the DDL, or the new table, that waits for approval",
		Args:  names(1),
		RunE: withConfig(func(command *cobra.Command, cfg *config.Config) error {
			approved, err := api.NewClient(cfg).Approve(command.Context(), subjectOf(command))
			for i := 0; i < len(approved) && err == nil; i++ {
				_, err = fmt.Fprintf(command.OutOrStdout(), "approved %s, which had stopped with:\n  %s\n", printable(approved[i].Table), printable(approved[i].Reason))
			}
			return err
		}),
	}
}

// names admits a changefeed and a table. An empty table, as from an unset variable, must not stand for all.
func names(required int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) < required || len(args) > 2 || slices.Contains(args, "") {
			return fmt.Errorf("usage: %s", command.UseLine())
		}
		return nil
	}
}

func subjectOf(command *cobra.Command) engine.Subject {
	return engine.Subject{Changefeed: command.Flags().Arg(0), Table: command.Flags().Arg(1)}
}
