package check

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

// checkMessageKeys names the tables whose rows would change their keys and partitions in a switch from Debezium.
// Its choice turns on the order in which indexes were made, which only a definition read from the server tells.
func (f *feed) checkMessageKeys() {
	if f.config.Sink.Format == config.FormatCanal {
		return
	}
	var tables []change.Name
	var rules []string
	for _, t := range f.delivered() {
		theirs := debeziumKey(t)
		if _, chosen := f.config.Sink.Messages.KeyOf(t); chosen || slices.Equal(theirs, t.Key) {
			continue
		}
		columns := make([]string, len(theirs))
		for i, column := range theirs {
			columns[i] = asKeyPattern(t.Columns[column].Name)
		}
		tables, rules = append(tables, t.Name), append(rules, asKeyPattern(t.Name.String())+":"+strings.Join(columns, ","))
	}
	if len(tables) > 0 {
		f.add(Warning, fmt.Sprintf("%s %s no primary key, and Debezium would take another unique index for the messages' key", list(tables), agree(tables, "has", "have")),
			"to keep Debezium's keys and partitions, add under the sink's messages", fmt.Sprintf("key-columns: %q", strings.Join(rules, ";")))
	}
}

// debeziumKey returns the columns of the first unique index in the table's CREATE TABLE that has only NOT NULL
// columns, whole or not. Without one it returns the table's own key.
func debeziumKey(t *change.Table) []int {
	place := func(index change.Index) int {
		return bytes.Index(t.Create, []byte("\n  UNIQUE KEY "+sqltext.Quote(index.Name)+" ("))
	}
	if slices.ContainsFunc(t.Indexes, func(index change.Index) bool { return index.Name == "PRIMARY" }) {
		return t.Key
	}
	for _, index := range slices.SortedFunc(slices.Values(t.Indexes), func(a, b change.Index) int { return cmp.Compare(place(a), place(b)) }) {
		var key []int
		for _, part := range index.Parts {
			if at := t.ColumnIndex(part.Column); at >= 0 && !t.Columns[at].Nullable {
				key = append(key, at)
			}
		}
		if place(index) >= 0 && len(key) == len(index.Parts) {
			return key
		}
	}
	return t.Key
}

// keySyntax is what key-columns splits at or trims, and what the file expands.
var keySyntax = strings.NewReplacer(";", `\x3b`, ":", `\x3a`, ",", `\x2c`, " ", `\x20`, `\$`, `\x24`)

func asKeyPattern(name string) string { return keySyntax.Replace(regexp.QuoteMeta(name)) }
