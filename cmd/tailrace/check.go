package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/tailrace-cdc/tailrace/internal/cluster"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/engine"
	"github.com/tailrace-cdc/tailrace/internal/setup/check"
)

// startPatience bounds the checks before a run, since a slow server must hold up no other.
const startPatience = 3 * time.Second

func checkCommand() *cobra.Command {
	var all bool
	timeout := timeoutFlag(10 * time.Minute)
	command := &cobra.Command{
		Use:   "check",
		Short: "Report every problem with the servers, and how to mend it",
		Long: "Logs in to each source and sink, lists the tables that match, and reports every problem with the statement\n" +
			"or setting that mends it. It changes nothing, and exits with 1 if there is a problem.",
		Args: noArguments,
		RunE: withConfig(func(command *cobra.Command, cfg *config.Config) error {
			ctx, cancel := timeout.limit(command.Context())
			defer cancel()
			report := check.Run(ctx, cfg, check.Options{})
			if cfg.Cluster != nil {
				report = slices.Insert(report, 1, checkCluster(ctx, cfg))
			}
			if _, err := io.WriteString(command.OutOrStdout(), printableLines(inventoryText(cfg, report, all)+findingsText(report))); err != nil {
				return err
			}
			if unfinished := unfinishedParts(report); unfinished != "" {
				return fmt.Errorf("the checks of %s were cut short; raise --timeout", unfinished)
			}
			if problems(report) > 0 {
				return errors.New(verdict(report))
			}
			_, err := fmt.Fprintln(command.OutOrStdout(), "Ready to run: "+verdict(report)+".")
			return err
		}),
	}
	command.Flags().BoolVar(&all, "all", false, fmt.Sprintf("list every table, and not only a changefeed's %d largest", listedTables))
	timeout.register(command)
	return command
}

func checkCluster(ctx context.Context, cfg *config.Config) *check.Section {
	section := &check.Section{Kind: "cluster", Name: cfg.Cluster.Name}
	switch differences, nodes, err := cluster.Inspect(ctx, cfg); {
	case ctx.Err() != nil:
		section.Unfinished = true
	case err != nil:
		section.Findings = []check.Finding{{Severity: check.Problem, Cause: err.Error()}}
	case len(differences) > 0:
		section.Findings = []check.Finding{{
			Severity: check.Warning,
			Cause:    fmt.Sprintf("this file differs from the one in force on the nodes %s: it %s", strings.Join(nodes, ", "), strings.Join(differences, ", ")),
			Remedy:   "it applies once most nodes have it",
		}}
	}
	return section
}

func problems(report check.Report) int {
	return report.Count(check.Problem) + report.Count(check.Danger)
}

func unfinishedParts(report check.Report) string {
	var titles []string
	for _, section := range report {
		if section.Unfinished {
			titles = append(titles, section.Title())
		}
	}
	return strings.Join(titles, ", ")
}

// checkBeforeRun logs the findings, and fails only for those that would damage a source. The pipeline meets
// each problem again, stops only what it concerns, and goes on once it is mended.
func checkBeforeRun(ctx context.Context, cfg *config.Config, log *zap.Logger) (err error) {
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	report := check.Run(ctx, cfg, check.Options{Brief: true})
	levels := map[check.Severity]zapcore.Level{check.Note: zap.InfoLevel, check.Warning: zap.WarnLevel, check.Problem: zap.ErrorLevel}
	for _, section := range report {
		for _, finding := range section.Findings {
			if finding.Severity == check.Danger {
				err = errors.Join(err, fmt.Errorf("%w: %s: %s; %s", engine.ErrConfiguration, section.Title(), finding.Cause, finding.Remedy))
				continue
			}
			var fields []zap.Field
			if section.Name != "" {
				fields = append(fields, zap.String(section.Kind, section.Name))
			}
			if finding.Remedy != "" {
				fields = append(fields, zap.String("remedy", remedyLine(finding)))
			}
			log.Log(levels[finding.Severity], "check: "+printable(finding.Cause), fields...)
		}
	}
	if unfinished := unfinishedParts(report); unfinished != "" && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		log.Warn("check: starting without waiting for the checks of "+unfinished, zap.String("remedy", "`tailrace check` waits longer"))
	}
	return err
}

func remedyLine(finding check.Finding) string {
	const most = 5
	switch {
	case len(finding.Fix) == 0:
		return finding.Remedy
	case len(finding.Fix) > most:
		return "see `tailrace check`"
	}
	return finding.Remedy + ": " + strings.Join(finding.Fix, " ")
}
