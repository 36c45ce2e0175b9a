package main

import (
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/setup/draft"
)

const (
	everyTable        = "*.*"
	systemAuthorities = "system"
)

// tlsFlag is empty for plain text.
type tlsFlag string

func (t *tlsFlag) register(command *cobra.Command, name, server string) {
	command.Flags().StringVar((*string)(t), name, "", "use TLS to the "+server+", and trust the authority in this PEM `FILE`, or the system's")
	command.Flag(name).NoOptDefVal = systemAuthorities
}

func (t tlsFlag) addTo(settings *draft.Settings) {
	switch t {
	case "":
	case systemAuthorities:
		settings.Set("tls", "true", "")
	default:
		settings.Set("tls", "{ca: "+draft.Text(string(t))+"}", "")
	}
}

// draftSource begins a file. A database in a MySQL URI stands for its tables, and completes patterns that name none.
// PostgreSQL's are completed with its usual schema.
func draftSource(uri string, tls tlsFlag, tables []string) (*draft.File, error) {
	file := &draft.File{SourceName: "main"}
	uri, database := draft.CutDatabase(uri)
	value, err := file.WithoutPassword("SOURCE_PASSWORD", uri)
	if err != nil {
		return nil, fmt.Errorf("the source's URI: %w", err)
	}
	file.Source.Set("uri", draft.Template(value), "")
	tls.addTo(&file.Source)
	includes, implied := false, database
	if postgresURI.MatchString(uri) {
		implied = "public"
	}
	for _, pattern := range splitPatterns(tables) {
		name, excludes := strings.CutPrefix(pattern, "!")
		if implied != "" && !strings.Contains(backquoted.ReplaceAllString(name, ""), ".") {
			pattern = strings.TrimSuffix(pattern, name) + draft.Literal(implied) + "." + name
		}
		file.Tables, includes = append(file.Tables, pattern), includes || !excludes
	}
	if !includes && database != "" {
		file.Tables = append([]string{draft.Pattern(change.Name{Schema: database})}, file.Tables...)
	} else if !includes {
		file.Tables = append([]string{everyTable}, file.Tables...)
	}
	return file, nil
}

var (
	postgresURI  = regexp.MustCompile(`(?i)^postgres(ql)?:`)
	backquoted   = regexp.MustCompile("`[^`]*`")
	listedItem   = regexp.MustCompile("(?:`[^`]*`|[^,])+")
	placeInDraft = regexp.MustCompile(`(?m)^draft:\d+: `)
)

// splitPatterns takes lists with commas too.
func splitPatterns(arguments []string) (patterns []string) {
	for _, argument := range arguments {
		for _, item := range listedItem.FindAllString(argument, -1) {
			patterns = append(patterns, strings.TrimSpace(item))
		}
	}
	return patterns
}

// parseDraft reads a file as `run` would, once its passwords are exported.
func parseDraft(file *draft.File) (*config.Config, error) {
	for variable, password := range file.Secrets {
		if err := os.Setenv(variable, password); err != nil {
			return nil, fmt.Errorf("the password for %s: %w", variable, err)
		}
	}
	cfg, err := config.Parse("draft", file.Text())
	if err != nil {
		return nil, fmt.Errorf("%s", placeInDraft.ReplaceAllString(err.Error(), "")) // the user has not seen those lines
	}
	return cfg, nil
}
