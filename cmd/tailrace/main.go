// Command tailrace copies tables from MySQL or PostgreSQL into MySQL, Kafka or a file, and keeps them current.
package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tailrace-cdc/tailrace/internal/api"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/engine"
)

const (
	exitFailed = 1
	exitUsage  = 2

	defaultConfigPath = "tailrace.yaml"
)

// failure is an error of the work itself, as opposed to one of usage or configuration.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

func main() { os.Exit(execute()) }

func execute() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	err := rootCommand().ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, "tailrace:", printableLines(strings.ReplaceAll(err.Error(), "\n\t", "\n  "))) // cobra indents its suggestions
	if errors.As(err, new(failure)) && !errors.Is(err, engine.ErrConfiguration) && !errors.As(err, new(api.UsageError)) {
		return exitFailed
	}
	return exitUsage
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "tailrace",
		Short:         "Copy tables from MySQL, MariaDB or PostgreSQL into MySQL, Kafka or a file, and keep them current",
		SilenceErrors: true,
		SilenceUsage:  true,
		Version:       version(),
	}
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, command.CommandPath())
	})
	root.SetVersionTemplate("tailrace {{.Version}}\n")
	root.Flags().Bool("version", false, "print the version")
	root.PersistentFlags().StringP("config", "c", defaultConfigPath, "the configuration `FILE`")
	root.AddCommand(checkCommand(), initCommand(), tailCommand())
	root.AddCommand(runCommand(), waitCommand(), statusCommand(), reloadCommand(),
		pauseCommand(), resumeCommand(), resyncCommand(), skipCommand(), approveCommand())
	root.AddCommand(verifyCommand(), cutoverCommand(), teardownCommand(), versionCommand())
	addCompletions(root)
	return root
}

// noArguments does not show what was given, which may be a URI.
func noArguments(command *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s takes only flags; see `%s --help`", command.Name(), command.CommandPath())
	}
	return nil
}

func configPath(command *cobra.Command) string { return command.Flag("config").Value.String() }

// withConfig makes a command's work out of one that needs the configuration.
func withConfig(work func(*cobra.Command, *config.Config) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, _ []string) error {
		cfg, err := config.Load(configPath(command))
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%w; name the file with -c, or write one with `tailrace init`", err)
		}
		if err != nil {
			return err
		}
		if err := work(command, cfg); err != nil {
			return failure{err}
		}
		return nil
	}
}
