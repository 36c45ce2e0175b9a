package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/setup/check"
	"github.com/tailrace-cdc/tailrace/internal/setup/draft"
)

type initFlags struct {
	from, to, connector string
	fromTLS, toTLS      tlsFlag
	tables              []string
	force               bool
}

func initCommand() *cobra.Command {
	var flags initFlags
	command := &cobra.Command{
		Use:   "init --from URI --to URI",
		Short: "Write a configuration file",
		Long:  "Writes a short configuration file, with variables in place of passwords, and checks it against the servers.",
		Example: "  tailrace init --from 'mysql://cdc:${SHOP_PASSWORD}@db1/shop' --to 'mysql://writer:${WRITER_PASSWORD}@db2'\n" +
			"  tailrace init --from mysql://root@127.0.0.1 --to kafka://127.0.0.1 --tables 'shop.*,!shop.tmp_*'\n" +
			"  tailrace init --from 'postgres://cdc:${SHOP_PASSWORD}@db1/shop' --to kafka://127.0.0.1 --tables 'public.*'\n" +
			"  tailrace init --from-debezium connector.json --to kafka://broker:9092",
		Args: noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			path := configPath(command)
			switch _, err := os.Lstat(path); {
			case err == nil && !flags.force:
				return existsError(path)
			case flags.connector != "":
				return initFromDebezium(command.Context(), path, flags, command.OutOrStdout())
			case flags.from == "" || flags.to == "":
				return errors.New("give --from and --to, or --from-debezium; see `tailrace init --help`")
			}
			return initFromURIs(command.Context(), path, flags, command.OutOrStdout())
		},
	}
	set := command.Flags()
	set.StringVar(&flags.from, "from", "", "the source's `URI`: mysql://user:password@host[:port][/database] or postgres://user:password@host[:port]/database")
	set.StringVar(&flags.to, "to", "", "the sink's `URI`: mysql://..., kafka://host[:port], file:path or stdout:")
	set.StringArrayVar(&flags.tables, "tables", nil, "`PATTERNS` of the tables to carry (default: every database or schema that the source's user can see)")
	set.StringVar(&flags.connector, "from-debezium", "", "translate the Debezium connector in this `FILE`, JSON or .properties")
	set.BoolVar(&flags.force, "force", false, "replace the file if it exists")
	flags.fromTLS.register(command, "from-tls", "source")
	flags.toTLS.register(command, "to-tls", "sink")
	command.MarkFlagsMutuallyExclusive("from-debezium", "tables")
	return command
}

func existsError(path string) error {
	return fmt.Errorf("%s exists; name another file with -c, or replace it with --force", path)
}

func initFromURIs(ctx context.Context, path string, flags initFlags, out io.Writer) error {
	file, err := draftSource(flags.from, flags.fromTLS, flags.tables)
	if err != nil {
		return err
	}
	if err := setSink(file, flags); err != nil {
		return err
	}
	cfg, report, err := nameAndCheck(ctx, file)
	if err == nil && learn(file, report[len(report)-1], len(flags.tables) == 0) {
		cfg, report, err = nameAndCheck(ctx, file)
	}
	if err != nil {
		return err
	}
	describeDefaults(file, cfg.Changefeeds[file.FeedName].Sink.URI.Scheme)
	if ctx.Err() != nil {
		return failure{ctx.Err()}
	}
	if err := writeDraft(path, file, flags.force); err != nil {
		return err
	}
	_, err = io.WriteString(out, printableLines(writtenText(path, file, cfg, report, "")))
	return err
}

func setSink(file *draft.File, flags initFlags) error {
	if _, database := draft.CutDatabase(flags.to); database != "" {
		return errors.New("--to names a database, but tables keep their databases' names unless a rule's `to` gives others; remove it")
	}
	value, err := file.WithoutPassword("SINK_PASSWORD", flags.to)
	if err != nil {
		return fmt.Errorf("--to: %w", err)
	}
	file.Sink.Set("uri", draft.Template(value), "")
	flags.toTLS.addTo(&file.Sink)
	return nil
}

// describeDefaults shows the few keys that people are likeliest to want next.
func describeDefaults(file *draft.File, scheme string) {
	file.Preamble = []string{"`tailrace check` tries this file against the servers, and `tailrace run` runs it.", "The keys in comments show their defaults."}
	file.Top.Suggest("data-dir", "tailrace-data", "holds changes that wait for the sink")
	file.Top.Suggest("listen", "127.0.0.1:8300", "dashboard, API and /metrics")
	file.Top.Suggest("memory-quota", "256MiB", "")
	file.Feed.Suggest("start", config.StartSnapshot, "copy the tables first; or now, for changes only")
	switch scheme {
	case config.SchemeMySQL:
		file.Feed.Suggest("consistency", config.ConsistencyTable, "or transaction, to keep transactions whole across tables")
		file.Sink.Suggest("existing-rows", config.ExistingRowsRefuse, "or merge or empty, for tables that hold rows already")
	case config.SchemeKafka:
		file.Sink.Suggest("topic", draft.Text(file.FeedName+".{schema}.{table}"), "")
		file.Sink.Suggest("format", config.FormatDebezium, "or canal-json or avro")
		file.Sink.Suggest("delivery", config.DeliveryAtLeastOnce, "or exactly-once")
	default:
		file.Sink.Suggest("format", config.FormatDebezium, "or canal-json")
	}
}

var notInNames = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// nameAndCheck names the changefeed after its first database. A sink tells changefeeds apart by name alone, so a fixed
// one would have a second migration take the place of the first.
func nameAndCheck(ctx context.Context, file *draft.File) (*config.Config, check.Report, error) {
	file.FeedName = "main"
	cfg, err := parseDraft(file)
	if err != nil {
		return nil, nil, err
	}
	database := cfg.Sources[file.SourceName].URI.Database
	for _, pattern := range cfg.Changefeeds[file.FeedName].Tables.Parts() {
		if !pattern.Excludes {
			database = cmp.Or(database, pattern.Schema)
		}
	}
	file.FeedName = cmp.Or(fmt.Sprintf("%.64s", notInNames.ReplaceAllString(database, "_")), file.FeedName)
	return checkDraft(ctx, file)
}

func checkDraft(ctx context.Context, file *draft.File) (*config.Config, check.Report, error) {
	cfg, err := parseDraft(file)
	if err != nil {
		return nil, nil, err
	}
	return cfg, check.Run(ctx, cfg, check.Options{}), nil
}

// learn names the databases that a file of all tables would carry, and maps the collations that the target lacks.
func learn(file *draft.File, feed *check.Section, mayNameDatabases bool) (changed bool) {
	if mayNameDatabases && file.Tables[0] == everyTable && len(feed.Tables) > 0 {
		file.Tables = nil
		for _, t := range feed.Tables {
			file.Tables = append(file.Tables, draft.Pattern(t.Name.Database()))
		}
		file.Tables, changed = slices.Compact(file.Tables), true
	}
	var pairs []string
	for _, collation := range slices.Sorted(maps.Keys(feed.StandIns)) {
		pairs = append(pairs, collation+": "+feed.StandIns[collation])
	}
	if len(pairs) > 0 {
		file.Sink.Set("collations", "{"+strings.Join(pairs, ", ")+"}", "the nearest that the target has")
	}
	return changed || len(pairs) > 0
}

func writeDraft(path string, file *draft.File, replace bool) error {
	mode := os.O_EXCL
	if replace {
		mode = os.O_TRUNC
	}
	output, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|mode, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return existsError(path)
	}
	if err == nil {
		_, err = output.Write(file.Text())
		err = errors.Join(err, output.Close())
	}
	if err != nil {
		return failure{err}
	}
	return nil
}

// writtenText says what is left to do.
func writtenText(path string, file *draft.File, cfg *config.Config, report check.Report, remarks string) string {
	feed := report[len(report)-1]
	text := "Wrote " + path
	if feed.Tables != nil {
		text += fmt.Sprintf(", which carries %s from %s to %s", counted(len(feed.Tables), "table"),
			cfg.Sources[file.SourceName].URI.Hosts[0], cfg.Changefeeds[file.FeedName].Sink.URI)
	}
	for _, s := range report {
		s.Findings = slices.DeleteFunc(s.Findings, func(f check.Finding) bool { return f.Severity == check.Note })
	}
	text += ".\n\n" + remarks + findingsText(report)
	if problems(report) > 0 {
		return text + nextSteps("Mend what is marked PROBLEM, then", "check", path, file)
	}
	return text + nextSteps("Next", "run", path, file)
}

func nextSteps(heading, verb, path string, file *draft.File) string {
	text := heading + ":\n"
	for _, variable := range slices.Sorted(maps.Keys(file.Secrets)) {
		text += "  export " + variable + "=...   # the password, which is not in the file\n"
	}
	if text += "  tailrace " + verb; path != defaultConfigPath {
		text += " -c " + path
	}
	return text + "\n"
}
