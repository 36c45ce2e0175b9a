package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/setup/check"
	"github.com/tailrace-cdc/tailrace/internal/setup/connector"
	"github.com/tailrace-cdc/tailrace/internal/setup/draft"
)

func initFromDebezium(ctx context.Context, path string, flags initFlags, out io.Writer) error {
	content, err := os.ReadFile(flags.connector)
	if err != nil {
		return err
	}
	properties, err := connector.Read(content)
	if err != nil {
		return fmt.Errorf("%s: %w", flags.connector, err)
	}
	translation, err := translate(ctx, properties, flags)
	if err != nil {
		return err
	}
	file, gaps := translation.File, gapsText(translation.Gaps)
	file.Preamble = strings.Split("Translated from "+filepath.Base(flags.connector)+".\n\n"+strings.TrimSpace(gaps), "\n")
	if gaps == "" {
		file.Preamble = file.Preamble[:1]
	}
	if err := writeDraft(path, file, flags.force); err != nil {
		return err
	}
	text := "Wrote " + path + ".\n\n" + gaps
	if file.Withheld {
		fmt.Fprint(out, printableLines(text))
		return failure{errors.New("the file cannot run yet: deal with the settings that need a decision, then uncomment its `tables`")}
	}
	if cfg, report, err := checkDraft(ctx, file); err != nil {
		text += err.Error() + "\n\n" + nextSteps("Mend that, then", "check", path, file)
	} else {
		text = writtenText(path, file, cfg, report, gaps)
	}
	_, err = fmt.Fprint(out, printableLines(text))
	return err
}

// translate goes through the connector twice: to find its source, and then knowing the source's tables.
func translate(ctx context.Context, properties connector.Properties, flags initFlags) (connector.Translation, error) {
	given := &draft.File{}
	options := connector.Options{OwnSource: flags.from != ""}
	var err error
	if options.Kafka, err = given.WithoutPassword("KAFKA_PASSWORD", flags.to); err != nil {
		return connector.Translation{}, fmt.Errorf("--to: %w", err)
	}
	if flags.to != "" && !strings.HasPrefix(flags.to, "kafka://") {
		return connector.Translation{}, errors.New("with --from-debezium, --to takes a kafka:// URI")
	}
	from, _ := draft.CutDatabase(flags.from)
	if from, err = given.WithoutPassword("SOURCE_PASSWORD", from); err != nil {
		return connector.Translation{}, fmt.Errorf("--from: %w", err)
	}
	pass := func() connector.Translation {
		t := connector.Translate(properties, options)
		if options.OwnSource {
			t.File.Source = slices.Insert(t.File.Source, 0, draft.Setting{Key: "uri", Value: draft.Template(from)})
		}
		for _, variable := range slices.Sorted(maps.Keys(given.Secrets)) {
			t.File.Secret(variable, given.Secrets[variable])
		}
		flags.fromTLS.addTo(&t.File.Source)
		flags.toTLS.addTo(&t.File.Sink)
		return t
	}

	first := pass()
	source, secrets := first.File.Source, first.File.Secrets
	// A brief check reads no definitions of a source with many tables.
	depth := check.Options{Brief: !slices.ContainsFunc(slices.Collect(maps.Keys(properties)), func(key string) bool { return strings.HasPrefix(key, "column.") })}
	tables, lacksTLS := listTables(ctx, source, secrets, depth)
	if lacksTLS && first.TLSOptional && flags.fromTLS == "" {
		source = slices.DeleteFunc(source, func(s draft.Setting) bool { return s.Key == "tls" })
		tables, _ = listTables(ctx, source, secrets, depth)
	}
	options.Definitions = map[change.Name]*change.Table{}
	for _, t := range tables {
		options.Tables, options.Definitions[t.Name] = append(options.Tables, t.Name), t.Definition
	}
	if ctx.Err() != nil {
		return connector.Translation{}, failure{ctx.Err()}
	}
	final := pass()
	final.File.Source = source
	return final, nil
}

// listTables returns nil if the source shows none.
func listTables(ctx context.Context, source draft.Settings, secrets map[string]string, depth check.Options) (tables []*check.Table, lacksTLS bool) {
	probe := &draft.File{SourceName: "main", FeedName: "probe", Source: source, Secrets: secrets, Tables: []string{everyTable}}
	probe.Sink.Set("uri", draft.Text("stdout:"), "")
	cfg, err := parseDraft(probe)
	if err != nil {
		return nil, false // told when the whole file is checked
	}
	for _, section := range check.Run(ctx, cfg, depth) {
		tables, lacksTLS = append(tables, section.Tables...), lacksTLS || section.LacksTLS
	}
	return tables, lacksTLS
}

func gapsText(gaps []connector.Gap) (text string) {
	for _, part := range []struct {
		blocks  bool
		heading string
	}{
		{false, "Not translated, or not exactly:"},
		{true, "These need a decision, since consumers may otherwise get data that was kept from them, or miss some:"},
	} {
		lines := ""
		for _, gap := range gaps {
			if gap.Blocks == part.blocks {
				lines += "  " + printable(gap.Key+": "+gap.Consequence) + "\n"
			}
		}
		if lines != "" {
			text += part.heading + "\n" + lines + "\n"
		}
	}
	return text
}
