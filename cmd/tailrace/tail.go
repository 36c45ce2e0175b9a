package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/engine"
	"github.com/tailrace-cdc/tailrace/internal/setup/check"
	"github.com/tailrace-cdc/tailrace/internal/setup/draft"
	"github.com/tailrace-cdc/tailrace/internal/sink"
	"github.com/tailrace-cdc/tailrace/internal/sink/tail"
)

const (
	tailAsText       = "text"
	tailPollInterval = 100 * time.Millisecond
)

func tailCommand() *cobra.Command {
	var format, start string
	var tls tlsFlag
	command := &cobra.Command{
		Use:   "tail URI [TABLES...]",
		Short: "Print a source's changes as they happen",
		Long:  "Prints each change to the tables, or to all, until it is interrupted. It needs no configuration file, and leaves nothing behind.",
		Example: "  tailrace tail 'mysql://cdc:${PASSWORD}@127.0.0.1' 'shop.*' '!shop.sessions'\n" +
			"  tailrace tail mysql://root@127.0.0.1/shop orders --format debezium | jq .after\n" +
			"  tailrace tail postgres://cdc@127.0.0.1/shop 'public.*'",
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("usage: tailrace tail mysql://user:password@host [db.table ...]")
			}
			if !slices.Contains([]string{tailAsText, config.FormatDebezium, config.FormatCanal}, format) {
				return fmt.Errorf("--format %q is not valid; use text, debezium or canal-json", format)
			}
			file, err := draftSource(args[0], tls, args[1:])
			if err != nil {
				return err
			}
			file.FeedName = "tail"
			file.Feed.Set("start", draft.Text(start), "")
			file.Feed.Set("consistency", config.ConsistencyTransaction, "") // keeps the source's order across tables
			file.Sink.Set("uri", draft.Text("stdout:"), "")
			if format != tailAsText {
				file.Sink.Set("format", draft.Text(format), "")
			}
			cfg, err := parseDraft(file)
			if err != nil {
				return err
			}
			for _, source := range cfg.Sources {
				source.Replication.Temporary = source.URI.Scheme == config.SchemePostgres
			}
			if err := runTail(command.Context(), cfg, format == tailAsText, command.ErrOrStderr()); err != nil {
				return failure{err}
			}
			return nil
		},
	}
	command.Flags().StringVar(&format, "format", tailAsText, "text, or for a line of JSON a change, debezium or canal-json")
	command.Flags().StringVar(&start, "start", config.StartNow, "now, snapshot to print the rows first, or on MySQL a GTID set or a `POSITION` like binlog.000042:157")
	tls.register(command, "tls", "source")
	return command
}

func runTail(ctx context.Context, cfg *config.Config, asText bool, messages io.Writer) (err error) {
	// A closed terminal or pipe ends it as cleanly as an interrupt does.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	if cfg.DataDir, err = os.MkdirTemp("", "tailrace-tail-"); err != nil {
		return fmt.Errorf("%w; set TMPDIR to a folder that can hold large transactions", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(cfg.DataDir)) }()
	if err := checkBeforeTail(ctx, cfg, messages); err != nil || ctx.Err() != nil {
		return err
	}
	defer boundMemory(ctx, cfg)()
	env := engine.Real()
	if asText {
		env.Sink = func(*config.Config, *config.Changefeed, *zap.Logger) (sink.Sink, error) {
			return tail.NewSink(os.Stdout), nil
		}
	}
	e, err := engine.Open(cfg, env, zap.NewNop())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	group, ctx := errgroup.WithContext(ctx)
	caughtUp := make(chan struct{})
	group.Go(func() error { return e.Run(ctx) })
	group.Go(func() error {
		if e.Wait(ctx, false) == nil {
			close(caughtUp)
		}
		return nil
	})
	group.Go(func() error { return superviseTail(ctx, e, caughtUp, messages) })
	return group.Wait()
}

// checkBeforeTail fails where `run` would wait for a mend, since somebody is watching.
func checkBeforeTail(ctx context.Context, cfg *config.Config, messages io.Writer) error {
	report := check.Run(ctx, cfg, check.Options{Brief: true})
	hopeless := false
	for _, s := range report {
		s.Findings = slices.DeleteFunc(s.Findings, func(f check.Finding) bool {
			return f.Severity == check.Note || f.Severity == check.Warning && s.Kind == "source" // such as retention
		})
		isProblem := func(f check.Finding) bool { return f.Severity >= check.Problem }
		hopeless = hopeless || len(s.Tables) == 0 && slices.ContainsFunc(s.Findings, isProblem)
		s.Name, s.Kind = "", ""
	}
	fmt.Fprint(messages, printableLines(findingsText(report)))
	if hopeless {
		return errors.New("cannot follow the source")
	}
	return nil
}

// superviseTail says when changes begin to flow, and tells each error once. It fails if they cannot begin, as from
// a start that the source lacks, and when a table stops, since the others would wait for it.
func superviseTail(ctx context.Context, e *engine.Engine, caughtUp <-chan struct{}, messages io.Writer) error {
	var told map[string]bool
	announced := false
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(tailPollInterval):
		}
		var settled bool
		select {
		case <-caughtUp:
			settled = true
		default:
		}
		status := e.Status().Changefeeds[0]
		current, following, failing := map[string]bool{"": true}, 0, 0
		tell := func(message string) {
			if !told[message] && !current[message] && ctx.Err() == nil {
				fmt.Fprintln(messages, "tailrace:", printable(message))
			}
			current[message] = true
		}
		if !announced && status.Error != "" && ctx.Err() == nil {
			return errors.New(printable(status.Error))
		}
		tell(status.Error)
		for _, t := range status.Tables {
			switch {
			case t.State == "stopped":
				return fmt.Errorf("%s: %s", t.Name, t.Error)
			case t.Error != "":
				failing++
				tell(t.Error)
			case t.State == "replicating":
				following++
			}
		}
		if !announced && (settled || following > 0 && following+failing == len(status.Tables)) {
			announced = true
			fmt.Fprintf(messages, "Following %s, and new ones that match. Ctrl-C ends.\n", counted(len(status.Tables)-failing, "table"))
		}
		told = current
	}
}
