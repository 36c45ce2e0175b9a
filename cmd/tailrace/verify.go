package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/tailrace-cdc/tailrace/internal/api"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/engine"
)

func verifyCommand() *cobra.Command {
	var request engine.VerifyRequest
	var patience time.Duration
	var asJSON bool
	command := &cobra.Command{
		Use:   "verify [CHANGEFEED [DB.TABLE]...]",
		Short: "Compare a MySQL target with its source while writes go on, and print the keys that differ",
		Long: "Compare a MySQL target with its source while writes go on, and print the keys that differ.\n\n" +
			"Tables are patterns, as in the file. The exit status is 0 only if every table was found equal.",
		Example: "  tailrace verify\n  tailrace verify --repair --rows-per-second 50000 reporting 'shop.order*'",
		PreRunE: func(command *cobra.Command, args []string) error {
			switch {
			case slices.Contains(args, ""):
				return fmt.Errorf("usage: %s", command.UseLine())
			case request.RowsPerSecond < 0:
				return errors.New("--rows-per-second is negative; give 0 for no limit")
			case patience <= 0 || request.MaxShown <= 0:
				return errors.New("--patience and --max-shown must be above zero")
			}
			return nil
		},
		RunE: withConfig(func(command *cobra.Command, cfg *config.Config) error {
			args := command.Flags().Args()
			names, err := migrations(cfg, args[:min(len(args), 1)])
			if err != nil {
				return err
			}
			if len(args) == 0 {
				if err := api.NewClient(cfg).ConfirmMigrations(command.Context(), names); err != nil && !errors.Is(err, syscall.ECONNREFUSED) {
					return err
				}
			}
			request.Tables, request.PatienceSeconds = args[min(len(args), 1):], patience.Seconds()
			printer := &verifyPrinter{out: stderrDisplay.Above(command.OutOrStdout()), notes: stderrDisplay.Above(command.ErrOrStderr()), asJSON: asJSON}
			if err := verifyChangefeeds(command.Context(), cfg, names, request, printer); err != nil {
				return err
			}
			return printer.conclude(request.Repair)
		}),
	}
	flags := command.Flags()
	flags.BoolVar(&request.Repair, "repair", false, "mend the target's rows through the running process, and compare again")
	flags.IntVar(&request.RowsPerSecond, "rows-per-second", 0, "read at most `N` rows a second on each server (default: no limit)")
	flags.DurationVar(&patience, "patience", engine.DefaultPatience, "how long to wait for a table that lags")
	flags.IntVar(&request.MaxShown, "max-shown", engine.DefaultMaxShown, "print at most `N` rows of each table, and count the rest")
	flags.BoolVar(&asJSON, "json", false, "print each difference and result as a line of JSON")
	return command
}

// migrations returns the named changefeeds, or else all that write to MySQL.
func migrations(cfg *config.Config, named []string) ([]string, error) {
	for _, name := range named {
		if _, err := engine.IntoMySQL(cfg, name); err != nil {
			return nil, api.UsageError(err.Error())
		}
	}
	if len(named) > 0 {
		return named, nil
	}
	all := slices.DeleteFunc(slices.Sorted(maps.Keys(cfg.Changefeeds)), func(name string) bool {
		_, err := engine.IntoMySQL(cfg, name)
		return err != nil
	})
	if len(all) == 0 {
		return nil, api.UsageError("no changefeed writes to MySQL, and other sinks have no tables")
	}
	return all, nil
}

func verifyChangefeeds(ctx context.Context, cfg *config.Config, names []string, request engine.VerifyRequest, printer *verifyPrinter) error {
	defer stderrDisplay.Watch(ctx, printer.tasks)()
	for _, name := range names {
		if request.Changefeed, printer.changefeed = name, name; len(names) > 1 {
			printer.prefix = name + ": "
		}
		if err := verifyChangefeed(ctx, cfg, request, printer); err != nil {
			return fmt.Errorf("changefeed %s: %w", name, err)
		}
	}
	return nil
}

func verifyChangefeed(ctx context.Context, cfg *config.Config, request engine.VerifyRequest, printer *verifyPrinter) error {
	err := api.NewClient(cfg).Verify(ctx, request, printer.print)
	// Any other failure may be that of a process which is writing.
	if !errors.Is(err, syscall.ECONNREFUSED) {
		return err
	}
	if request.Repair {
		return fmt.Errorf("--repair writes through the running process: %w", err)
	}
	fmt.Fprintf(printer.notes, "no process answers at %s, so the tables are compared as they stand: changes that are yet to be delivered count as differences\n", cfg.Listen)
	err = engine.VerifyAtRest(ctx, cfg, request, printer.print)
	if errors.Is(err, engine.ErrName) {
		return api.UsageError(err.Error())
	}
	return err
}
