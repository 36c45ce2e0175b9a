package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres"
)

func teardownCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "teardown [SOURCE...]",
		Short: "Remove the slot and the publication from PostgreSQL sources",
		Long: "Drops the replication slot of the named PostgreSQL sources, or of all, and the publication if Tailrace made it. " +
			"The server then keeps no WAL for Tailrace, so the tables must be copied again if it runs once more. Stop it first.",
		RunE: func(command *cobra.Command, names []string) error {
			cfg, err := config.Load(configPath(command))
			if err != nil {
				return err
			}
			if names, err = postgresSources(cfg, names); err != nil {
				return err
			}
			var failures error
			for _, name := range names {
				done, err := postgres.Teardown(command.Context(), cfg.Sources[name].URI, cfg.Sources[name].Replication)
				for _, line := range done {
					fmt.Fprintf(command.OutOrStdout(), "source %s: %s\n", name, printable(line))
				}
				if err != nil {
					failures = errors.Join(failures, fmt.Errorf("source %s: %w", name, err))
				}
			}
			if failures != nil {
				return failure{failures}
			}
			return nil
		},
	}
}

// postgresSources checks the names, and without any returns all.
func postgresSources(cfg *config.Config, names []string) ([]string, error) {
	isOther := func(name string) bool {
		return cfg.Sources[name] == nil || cfg.Sources[name].URI.Scheme != config.SchemePostgres
	}
	if i := slices.IndexFunc(names, isOther); i >= 0 {
		return nil, fmt.Errorf("the configuration has no PostgreSQL source %q", names[i])
	}
	if len(names) == 0 {
		names = slices.DeleteFunc(slices.Sorted(maps.Keys(cfg.Sources)), isOther)
	}
	if len(names) == 0 {
		return nil, errors.New("the configuration has no PostgreSQL source, and Tailrace leaves nothing on other kinds")
	}
	return names, nil
}
