// Package draft writes a configuration file with one source and one changefeed.
package draft

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

// Setting is one key of the file.
type Setting struct {
	Key, Value string // the value is YAML
	Comment    string
	// Suggested keys are written as comments.
	Suggested bool
	Below     Settings // in place of a value
}

// Settings are the keys at one level, in order.
type Settings []Setting

// Set adds a key, or replaces it in its place.
func (s *Settings) Set(key, value, comment string) {
	setting := Setting{Key: key, Value: value, Comment: comment}
	if at := slices.IndexFunc(*s, func(other Setting) bool { return other.Key == key }); at >= 0 {
		(*s)[at] = setting
	} else {
		*s = append(*s, setting)
	}
}

// Suggest adds a key as a comment.
func (s *Settings) Suggest(key, value, comment string) {
	*s = append(*s, Setting{Key: key, Value: value, Comment: comment, Suggested: true})
}

func (s Settings) write(text *strings.Builder, depth int) {
	for _, setting := range s {
		line := strings.Repeat("  ", depth)
		if setting.Suggested {
			line += "# "
		}
		line += strings.TrimSpace(strings.ReplaceAll(setting.Key+": "+setting.Value, " \n", "\n"))
		if setting.Comment != "" {
			line = fmt.Sprintf("%-38s  # %s", line, oneLine(setting.Comment))
		}
		text.WriteString(line + "\n")
		setting.Below.write(text, depth+1)
	}
}

// File is a configuration under way.
type File struct {
	Preamble             []string // lines of comment
	SourceName, FeedName string
	Top, Source, Sink    Settings
	Feed                 Settings // besides source, tables and sink
	Tables               []string
	// Withheld puts the tables in a comment, so that the file cannot run as it is.
	Withheld bool
	// Secrets gives the variables that stand for passwords, with their values.
	Secrets map[string]string
}

// Text returns the file's content.
func (f *File) Text() []byte {
	var text strings.Builder
	for _, line := range f.Preamble {
		text.WriteString(strings.TrimRight("# "+oneLine(line), " ") + "\n")
	}
	write := func(depth int, settings Settings) { settings.write(&text, depth) }
	text.WriteString("\n")
	write(0, f.Top)
	text.WriteString("sources:\n  " + Text(f.SourceName) + ":\n")
	write(2, f.Source)
	text.WriteString("changefeeds:\n  " + Text(f.FeedName) + ":\n")
	write(2, Settings{{Key: "source", Value: Text(f.SourceName)}, f.tablesSetting()})
	write(2, f.Feed)
	text.WriteString("    sink:\n")
	write(3, f.Sink)
	return []byte(text.String())
}

func (f *File) tablesSetting() Setting {
	const longestLine = 80
	switch value := List(f.Tables); {
	case f.Withheld:
		return Setting{Key: "tables", Value: value, Comment: "uncomment this once you have dealt with the settings at the top", Suggested: true}
	case len(value) <= longestLine:
		return Setting{Key: "tables", Value: value, Comment: `* is any text; "!db.tmp_*" excludes`}
	}
	var value strings.Builder
	for _, pattern := range f.Tables {
		value.WriteString("\n      - " + quoted(pattern))
	}
	return Setting{Key: "tables", Value: value.String()}
}

// oneLine keeps text inside its comment.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if !strconv.IsPrint(r) {
			return ' '
		}
		return r
	}, text)
}

var (
	plainText = regexp.MustCompile(`^([A-Za-z/][\w./-]*|[1-9]\d{0,8})$`)
	yamlWord  = regexp.MustCompile(`(?i)^(true|false|null|yes|no|on|off|y|n)$`)
	plainURI  = regexp.MustCompile(`^[a-z]+://[\w.:@/%${},-]*[\w}]$`)
	plainName = regexp.MustCompile(`^[\w$-]+$`)
)

// Text returns a value in which nothing is taken for a variable.
func Text(text string) string {
	if plainText.MatchString(text) && !yamlWord.MatchString(text) {
		return text
	}
	return quoted(text)
}

func quoted(text string) string { return strconv.Quote(strings.ReplaceAll(text, "${", "$${")) }

// Template returns a value whose variables count.
func Template(text string) string {
	if plainURI.MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}

// List returns a list of texts, on one line.
func List(items []string) string {
	values := make([]string, len(items))
	for i, item := range items {
		values[i] = quoted(item)
	}
	return "[" + strings.Join(values, ", ") + "]"
}

// Pattern returns the entry of `tables` that matches just this table, or all of this database.
func Pattern(name change.Name) string {
	if name.IsDatabase() {
		return Literal(name.Schema) + ".*"
	}
	return Literal(name.Schema) + "." + Literal(name.Table)
}

// Literal returns the part of a pattern that stands for just this text.
func Literal(text string) string {
	if plainName.MatchString(text) {
		return text
	}
	return sqltext.Quote(text)
}
