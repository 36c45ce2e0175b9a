package engine

import (
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/config"
)

// Carries says what a changefeed carries where. It tells apart changefeeds of one name, and holds no login.
type Carries struct {
	From   string   `json:"from"`
	To     string   `json:"to"`
	Tables []string `json:"tables"` // the patterns
}

// CarriesOf returns that of one of a configuration's changefeeds.
func CarriesOf(cfg *config.Config, name string) Carries {
	// A file's path is left out, since a relative one depends on the folder in which a command is given.
	place := func(uri config.URI) string {
		if len(uri.Hosts) == 0 {
			return uri.Scheme + ":"
		}
		return uri.Scheme + "://" + strings.Join(uri.Hosts, ",")
	}
	feed := cfg.Changefeeds[name]
	return Carries{From: place(cfg.Sources[feed.Source].URI), To: place(feed.Sink.URI), Tables: feed.Tables.Patterns()}
}
