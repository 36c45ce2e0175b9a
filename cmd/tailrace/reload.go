package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tailrace-cdc/tailrace/internal/api"
	"github.com/tailrace-cdc/tailrace/internal/config"
)

func reloadCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "reload",
		Short: "Make the running process follow its configuration file, as SIGHUP does",
		Args:  noArguments,
		RunE: withConfig(func(command *cobra.Command, cfg *config.Config) error {
			reloaded, err := api.NewClient(cfg).Reload(command.Context())
			switch {
			case errors.Is(err, api.ErrNoAnswer):
				return fmt.Errorf("%w\nif you have changed `listen`: that needs a restart", err)
			case err != nil && cfg.Cluster != nil && !errors.As(err, new(api.UsageError)):
				return err // which says what is in force
			case err != nil:
				return fmt.Errorf("%w\nthe old configuration keeps running", err)
			case len(reloaded.Changes) == 0:
				reloaded.Changes = []string{"nothing has changed"}
			}
			if given := configPath(command); filepath.Base(given) != filepath.Base(reloaded.File) {
				reloaded.Changes = append(reloaded.Changes, "that is the process's own file; it has not read "+printable(given))
			}
			_, err = fmt.Fprintf(command.OutOrStdout(), "reloaded %s:\n  %s\n", printable(reloaded.File), strings.Join(reloaded.Changes, "\n  "))
			return err
		}),
	}
}
