package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/tailrace-cdc/tailrace/internal/api"
	"github.com/tailrace-cdc/tailrace/internal/base/progress"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/cutover"
	"github.com/tailrace-cdc/tailrace/internal/engine"
	"github.com/tailrace-cdc/tailrace/internal/sink/routes"
)

type cutoverOptions struct {
	quiet     time.Duration
	timeout   timeoutFlag
	dir       string
	noObjects bool
	unnamed   bool // the changefeed was chosen as the file's only one
}

func cutoverCommand() *cobra.Command {
	var options cutoverOptions
	command := &cobra.Command{
		Use:   "cutover [CHANGEFEED]",
		Short: "End a changefeed for good once writes have stopped, so that its target can take the source's place",
		Long: "End a changefeed for good once writes have stopped, so that its target can take the source's place.\n\n" +
			"It carries AUTO_INCREMENT counters over, writes the views, triggers, routines and events to a file, and prints\n" +
			"the position from which a changefeed can lead back. It is safe to interrupt and to repeat.",
		Args: cobra.MaximumNArgs(1),
		PreRunE: func(*cobra.Command, []string) error {
			if options.quiet <= 0 {
				return errors.New("--quiet-period must be above zero")
			}
			return nil
		},
		RunE: withConfig(func(command *cobra.Command, cfg *config.Config) error {
			names, err := migrations(cfg, command.Flags().Args())
			if err != nil {
				return err
			}
			if len(names) > 1 {
				return api.UsageError("name the changefeed to cut over: " + strings.Join(names, " or "))
			}
			options.unnamed = command.Flags().NArg() == 0
			return cutOver(command.Context(), cfg, cfg.Changefeeds[names[0]], options, command.OutOrStdout())
		}),
	}
	flags := command.Flags()
	flags.DurationVar(&options.quiet, "quiet-period", engine.DefaultQuiet, "how long the tables must go without a write")
	options.timeout.register(command)
	flags.StringVar(&options.dir, "dir", ".", "the `FOLDER` for the SQL files")
	flags.BoolVar(&options.noObjects, "no-objects", false, "write no files for views, triggers, routines and events")
	return command
}

func cutOver(ctx context.Context, cfg *config.Config, feed *config.Changefeed, options cutoverOptions, out io.Writer) error {
	// Whatever can fail here does so before the changefeed is stopped.
	var files []scriptFile
	defer func() {
		for _, file := range files {
			_ = os.Remove(file.draft()) // it is gone if it was put in place
		}
	}()
	if !options.noObjects {
		var err error
		if files, err = draftScripts(ctx, cfg, feed, options.dir); err != nil {
			return fmt.Errorf("%w\nNothing was changed. With --no-objects, views, triggers, routines and events are left to you", err)
		}
	}
	ctx, cancel := options.timeout.limit(ctx)
	defer cancel()
	if options.unnamed {
		// A timeout is reported below, where the request fails at once.
		if err := api.NewClient(cfg).ConfirmMigrations(ctx, []string{feed.Name}); err != nil && ctx.Err() == nil {
			return err
		}
	}
	result, err := askCutover(ctx, cfg, engine.CutoverRequest{Changefeed: feed.Name, QuietPeriodSeconds: options.quiet.Seconds()})
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%w; repeat the command, which finishes the cutover or shows its outcome", context.Cause(ctx))
	}
	if err != nil {
		return err
	}
	report := describeCutover(feed.Name, result, cfg.Sources[feed.Source])
	for _, file := range files {
		// After a cutover the source may have lost its triggers, so the first files are the true ones.
		if _, missing := os.Stat(file.path); result.Repeated && missing == nil {
			report += fmt.Sprintf("kept %s from before\n", printable(file.path))
		} else if failure := os.Rename(file.draft(), file.path); failure != nil {
			err = errors.Join(err, failure)
		} else {
			report += fmt.Sprintf("wrote %s: %s\n", printable(file.path), file.purpose)
		}
	}
	_, failure := io.WriteString(out, report)
	return errors.Join(err, failure)
}

func askCutover(ctx context.Context, cfg *config.Config, request engine.CutoverRequest) (result engine.CutoverResult, err error) {
	var current atomic.Pointer[[]progress.Task]
	current.Store(new([]progress.Task))
	defer stderrDisplay.Watch(ctx, func(context.Context) []progress.Task { return *current.Load() })()
	err = api.NewClient(cfg).Cutover(ctx, request, func(event engine.CutoverEvent) {
		if event.Result != nil {
			result = *event.Result
		} else if step := event.Step; step != nil {
			task := progress.Task{Name: step.Name, Done: int64(step.Done), Total: int64(step.Total)}
			if step.Total > 0 {
				task.Unit = "tables"
			}
			current.Store(&[]progress.Task{task})
		}
	})
	return result, err
}

func describeCutover(changefeed string, result engine.CutoverResult, from *config.Source) string {
	text := fmt.Sprintf("changefeed %s is cut over, and stays stopped; %s raised\n", changefeed, counted(result.CountersRaised, "AUTO_INCREMENT counter"))
	if result.Repeated {
		text = fmt.Sprintf("changefeed %s was already cut over at %s\n", changefeed, result.At.Format(time.RFC3339))
	}
	text += "source position: " + printable(result.SourcePosition) + "\n"
	if from.URI.Scheme == config.SchemePostgres {
		text += fmt.Sprintf("the slot %s keeps the source's WAL until it is removed; once no changefeed needs it, run `tailrace teardown`\n", from.Replication.Slot)
	}
	if result.TargetPosition == "" {
		return text + "the target keeps no binlog, so no changefeed can lead back from it\n"
	}
	return text + "target position: " + printable(result.TargetPosition) + "\n"
}

// scriptFile is written as a draft, and put in place once the changefeed has stopped.
type scriptFile struct{ path, purpose, text string }

func (f scriptFile) draft() string { return f.path + ".draft" }

func draftScripts(ctx context.Context, cfg *config.Config, feed *config.Changefeed, dir string) ([]scriptFile, error) {
	from, err := cutover.OpenSource(cfg.Sources[feed.Source], nil)
	if err != nil {
		return nil, err
	}
	defer from.Close()
	scripts, err := from.Scripts(ctx, feed.Tables)
	if err != nil {
		return nil, err
	}
	if scripts.Objects > 0 && routes.Of(feed).Renames() {
		return nil, fmt.Errorf("the source has %s, such as views or triggers, whose text would need the names that the changefeed's routes give the tables",
			counted(scripts.Objects, "object"))
	}
	files := []scriptFile{
		{filepath.Join(dir, feed.Name+"-objects.sql"), counted(scripts.Objects, "object") + " to create on the target", scripts.Create},
		{filepath.Join(dir, feed.Name+"-retire.sql"), "for the source, before a changefeed leads back into it", scripts.Retire},
	}
	if scripts.Retire == "" {
		files = files[:1]
		files[0].purpose = fmt.Sprintf("%s for the target, and %s to translate yourself", counted(scripts.Objects, "constraint"), counted(scripts.Untranslated, "object"))
	}
	for _, file := range files {
		// A routine's text may hold secrets.
		if err := os.WriteFile(file.draft(), []byte(file.text), 0o600); err != nil {
			return files, err
		}
	}
	return files, nil
}
