package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/memquota"
	"github.com/tailrace-cdc/tailrace/internal/pgtypes"
	"github.com/tailrace-cdc/tailrace/internal/sink/pgfit"
	"github.com/tailrace-cdc/tailrace/internal/sink/routes"
	"github.com/tailrace-cdc/tailrace/internal/source"
	mysqlsource "github.com/tailrace-cdc/tailrace/internal/source/mysql"
	"github.com/tailrace-cdc/tailrace/internal/verify"
	"github.com/tailrace-cdc/tailrace/internal/verify/pgread"
)

// The defaults of a VerifyRequest.
const (
	DefaultPatience = time.Minute
	DefaultMaxShown = 100
)

// VerifyRequest says what to compare.
type VerifyRequest struct {
	Changefeed string `json:"changefeed"`
	// Tables are patterns that narrow down the changefeed's own.
	Tables          []string `json:"tables,omitempty"`
	Repair          bool     `json:"repair,omitempty"`
	RowsPerSecond   int      `json:"rows_per_second,omitempty"`
	PatienceSeconds float64  `json:"patience_seconds,omitempty"`
	MaxShown        int      `json:"max_shown,omitempty"`
}

// Verify compares a changefeed's tables with its target's, in step with the stream.
func (e *Engine) Verify(ctx context.Context, request VerifyRequest, report func(verify.Event)) error {
	c, cfg, err := e.findIntoMySQL(request.Changefeed)
	if err != nil {
		return err
	}
	return c.callAlone(ctx, func(ctx context.Context) error {
		return compare(ctx, cfg, cfg.Changefeeds[c.name], c.source.driver, c.manager.Pipeline(), e.memory.copies, request, report)
	})
}

// VerifyAtRest compares the tables of a changefeed that no process runs, as they stand.
func VerifyAtRest(ctx context.Context, cfg *config.Config, request VerifyRequest, report func(verify.Event)) error {
	feed, err := IntoMySQL(cfg, request.Changefeed)
	if err != nil {
		return err
	}
	quota := divide(cfg).copies
	driver, err := openSource(cfg.Sources[feed.Source], quota, zap.NewNop())
	if err != nil {
		return err
	}
	return errors.Join(compare(ctx, cfg, feed, driver, nil, quota, request, report), driver.Close())
}

// IntoMySQL returns the named changefeed, which must have a MySQL sink.
func IntoMySQL(cfg *config.Config, name string) (*config.Changefeed, error) {
	feed := cfg.Changefeeds[name]
	if feed == nil {
		return nil, UnknownChangefeed(name, sortedKeys(cfg.Changefeeds))
	}
	if feed.Sink.URI.Scheme != config.SchemeMySQL {
		return nil, fmt.Errorf("%w: changefeed %s does not write to MySQL, so its sink has no tables", ErrName, name)
	}
	return feed, nil
}

func (e *Engine) findIntoMySQL(name string) (*changefeed, *config.Config, error) {
	l := e.layout.Load()
	_, err := IntoMySQL(l.config, name)
	return l.changefeeds[name], l.config, err
}

func compare(ctx context.Context, cfg *config.Config, feed *config.Changefeed, driver source.Driver, pipeline verify.Pipeline, quota *memquota.Quota,
	request VerifyRequest, report func(verify.Event),
) error {
	if request.RowsPerSecond < 0 || request.PatienceSeconds < 0 || request.MaxShown < 0 {
		return fmt.Errorf("%w: a limit is negative", ErrConfiguration)
	}
	match := feed.Tables.Covers
	if len(request.Tables) > 0 {
		chosen, err := config.NewTableFilter(narrowing(request.Tables))
		if err != nil {
			return fmt.Errorf("%w: %w", ErrName, err)
		}
		match = func(name change.Name) bool { return feed.Tables.Covers(name) && chosen.Covers(name) }
	}
	target, err := mysqlsource.New(feed.Sink.URI, quota, zap.NewNop())
	if err != nil {
		return err
	}
	defer func() { _ = target.Close() }() // it has only read
	sourceSide, readsSource := driver.(verify.Side)
	from := cfg.Sources[feed.Source]
	if from.URI.Scheme == config.SchemePostgres {
		reader := pgread.New(from)
		defer reader.Close()
		sourceSide, readsSource = reader, true
	}
	targetSide, readsTarget := target.(verify.Side)
	if !readsSource || !readsTarget {
		return errors.New("this kind of server cannot be compared")
	}
	if err := refuseIdlePatterns(ctx, request.Tables, feed.Tables.Covers, sourceSide, targetSide); err != nil {
		return err
	}
	options := shaped(ctx, feed, verify.Options{
		Source: sourceSide, Target: targetSide, Pipeline: pipeline, Collations: feed.Sink.Collations, Match: match, Routes: routes.Of(feed),
		Repair: request.Repair, RowsPerSecond: request.RowsPerSecond, MaxShown: cmp.Or(request.MaxShown, DefaultMaxShown),
		Patience: cmp.Or(fromSeconds(request.PatienceSeconds), DefaultPatience), Report: report,
	})
	if from.URI.Scheme == config.SchemePostgres {
		options = options.Fitted(func(table *change.Table) *pgtypes.Fitter { return pgfit.Fitter(feed, table) })
	}
	return verify.Run(ctx, options)
}

// narrowing lets exclusions alone stand for all other tables.
func narrowing(patterns []string) []string {
	if slices.ContainsFunc(patterns, func(pattern string) bool { return !strings.HasPrefix(pattern, "!") }) {
		return patterns
	}
	return append([]string{"*.*"}, patterns...)
}

// refuseIdlePatterns keeps a misspelt table from passing for equal beside others.
func refuseIdlePatterns(ctx context.Context, patterns []string, carried func(change.Name) bool, sides ...verify.Side) error {
	if len(patterns) == 0 {
		return nil
	}
	var names []change.Name
	for _, side := range sides {
		own, err := side.List(ctx, func(name change.Name) bool { return !name.IsDatabase() && carried(name) })
		if err != nil {
			return err
		}
		names = append(names, own...)
	}
	spellings := make([]string, len(names))
	for i, name := range names {
		spellings[i] = name.String()
	}
	for _, pattern := range patterns {
		alone, err := config.NewTableFilter([]string{pattern})
		if err == nil && !strings.HasPrefix(pattern, "!") && !slices.ContainsFunc(names, alone.Covers) {
			return unknownTable(pattern, names, spellings)
		}
	}
	return nil
}

// fromSeconds caps a request's time, which would otherwise overflow into one that has already passed.
func fromSeconds(seconds float64) time.Duration {
	return time.Duration(min(seconds, math.MaxInt32) * float64(time.Second))
}
