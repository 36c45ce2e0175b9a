// Package check looks at the servers of a configuration, and reports all that is wrong with the way to mend it.
//
// It changes nothing anywhere, and needs no grant beyond those that running needs. Each kind of server has its
// own files: a source implements [origin], and a sink [destination]. sources.go and tables.go have what holds
// for every kind.
package check

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/shape"
)

// Options says how far the checks go. The zero Options are thorough.
type Options struct {
	// Brief leaves out what only informs: sizes, and what is not carried. Of a source with more than
	// briefTables tables it reads no definitions, which the pipeline checks as each table starts.
	Brief bool
}

// briefTables keeps a start's checks to a fraction of a second.
const briefTables = 200

const reachRemedy = "check the host and port in the uri, that the server is running, and that no firewall is in the way"

// loginPatience is how long a server may take to let us in.
func (o Options) loginPatience() time.Duration {
	if o.Brief {
		return 2 * time.Second
	}
	return 10 * time.Second
}

// origin is one kind of source.
type origin interface {
	// connect reports false if nothing more can be asked.
	connect(ctx context.Context, s *Section) bool
	// survey checks the server, and returns nil if it cannot list the tables.
	survey(ctx context.Context, s *Section, feeds []*config.Changefeed) *inventory
	// describe returns nil for a table that cannot be read.
	describe(ctx context.Context, name change.Name) *change.Table
	// sample passes a table's first [SampledRows] to emit, until that returns false. It may be called concurrently.
	sample(ctx context.Context, table *change.Table, emit func(change.Image) bool) error
	// checkFeed checks what depends on one changefeed's settings and tables.
	checkFeed(ctx context.Context, f *feed)
	close()
}

// destination is one kind of sink.
type destination interface {
	// connect checks what needs no source, and reports false if nothing more can be asked.
	connect(ctx context.Context, f *feed) bool
	// checkTables is called even if the source could not list any.
	checkTables(ctx context.Context, f *feed)
	close()
}

// inventory is what a source holds, as far as its user can see.
type inventory struct {
	databases    []string
	tables       []*Table // in the order of their names, also those that no changefeed takes
	objects      []Object
	logsCascades bool
}

// sourceCheck asks a source each thing once, for all its changefeeds.
type sourceCheck struct {
	origin
	section   *Section
	connected func() bool
	inventory func() *inventory
}

// feed is one changefeed under check.
type feed struct {
	*Section
	config    *config.Changefeed
	source    *sourceCheck
	sink      destination
	brief     bool
	connected bool
	databases []string // of the source, that the changefeed may take tables from
	// shapes has those of the tables with rules, and nil for a table that they refuse.
	shapes map[change.Name]*shape.Shape
}

// Run checks all servers at once. If the context ends, it returns what it has found.
func Run(ctx context.Context, cfg *config.Config, options Options) Report {
	report := Report{checkDataDir(cfg)}
	sources := map[string]*sourceCheck{}
	var feeds []*feed
	for _, name := range slices.Sorted(maps.Keys(cfg.Changefeeds)) {
		c := cfg.Changefeeds[name]
		if sources[c.Source] == nil {
			sources[c.Source] = newSourceCheck(ctx, cfg, c.Source, options)
			defer sources[c.Source].close()
			report = append(report, sources[c.Source].section)
		}
		f := &feed{Section: &Section{Kind: "changefeed", Name: name}, config: c, source: sources[c.Source], sink: newDestination(c.Sink, options), brief: options.Brief}
		defer f.sink.close()
		feeds = append(feeds, f)
	}

	var logins, work sync.WaitGroup
	logins.Add(len(feeds))
	for _, f := range feeds {
		report = append(report, f.Section)
		work.Go(func() { f.source.inventory() })
		work.Go(func() {
			f.connected = f.sink.connect(ctx, f)
			logins.Done()
			f.check(ctx)
		})
	}
	// Which servers are one is asked early, since a locked table may use up the time.
	logins.Wait()
	servers := identify(ctx, feeds)
	work.Wait()
	servers.checkOverlaps(feeds)
	return report
}

func newSourceCheck(ctx context.Context, cfg *config.Config, name string, options Options) *sourceCheck {
	s := &sourceCheck{origin: newOrigin(cfg.Sources[name], options), section: &Section{Kind: "source", Name: name}}
	s.connected = sync.OnceValue(func() bool { return s.connect(ctx, s.section) })
	s.inventory = sync.OnceValue(func() *inventory {
		if !s.connected() {
			return nil
		}
		feeds := slices.DeleteFunc(slices.Collect(maps.Values(cfg.Changefeeds)), func(c *config.Changefeed) bool { return c.Source != name })
		return s.survey(ctx, s.section, feeds)
	})
	return s
}

func newOrigin(source *config.Source, options Options) origin {
	if source.URI.Scheme == config.SchemePostgres {
		return &postgresSource{config: source, options: options}
	}
	return &mysqlSource{uri: source.URI, options: options}
}

func newDestination(sink config.Sink, options Options) destination {
	switch sink.URI.Scheme {
	case config.SchemeMySQL:
		return &mysqlTarget{options: options}
	case config.SchemeKafka:
		return kafkaSink{}
	}
	return fileSink{}
}

func (f *feed) check(ctx context.Context) {
	if held := f.source.inventory(); held != nil {
		f.choose(held)
		f.checkPatterns(held)
		f.checkRules(ctx, held)
		f.source.checkFeed(ctx, f)
		f.checkCascades(ctx, held)
		f.checkRouting()
	}
	if f.connected {
		f.sink.checkTables(ctx, f)
	}
}
