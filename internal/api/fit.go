package api

import (
	"context"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/engine"
)

// Files that `init` wrote share their `listen` and their changefeed's name, and a file may have been edited since it
// was loaded. So the client makes sure that a name means to the process what it means in the file.

const misfitRemedy = "reload it if you have edited the file, or give each file its own `listen`"

// fit is how much of what a changefeed carries must be as in the file.
type fit int

const (
	sameServers fit = iota
	sameTables      // and servers; for commands whose answer is taken to cover the file's tables
)

// confirm leaves a name that either side lacks to the process, whose refusal suggests another.
func (c *Client) confirm(ctx context.Context, changefeed string, needed fit) error {
	summary, err := c.Summary(ctx)
	if err != nil {
		return err
	}
	for _, running := range summary.Changefeeds {
		if running.Name == changefeed {
			return c.checkCarries(changefeed, running.Carries, needed)
		}
	}
	return nil
}

// ConfirmMigrations makes sure that the process, or its cluster, has no changefeeds into MySQL but the named ones.
func (c *Client) ConfirmMigrations(ctx context.Context, names []string) error {
	summary, err := c.Summary(ctx)
	if err != nil {
		return err
	}
	for _, running := range summary.Changefeeds {
		// A node does not know the sink of a changefeed that its file lacks, unless some node runs that.
		mayBeMigration := running.Sink == config.SchemeMySQL || running.Sink == "" && c.config.Changefeeds[running.Name] == nil
		if mayBeMigration && !slices.Contains(names, running.Name) {
			return UsageError(fmt.Sprintf("the process at %s also has changefeed %s, which this file would leave out; name a changefeed, or use the file that is in force",
				c.config.Listen, running.Name))
		}
	}
	return nil
}

// checkChangefeeds makes sure that the process runs all of the file's.
func (c *Client) checkChangefeeds(status engine.Status) error {
	for name := range c.config.Changefeeds {
		i := slices.IndexFunc(status.Changefeeds, func(s engine.ChangefeedStatus) bool { return s.Name == name })
		if i < 0 {
			return fmt.Errorf("the process at %s does not run changefeed %s; %s", c.config.Listen, name, misfitRemedy)
		}
		if err := c.checkCarries(name, status.Changefeeds[i].Carries, sameServers); err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) checkCarries(name string, running engine.Carries, needed fit) error {
	if c.config.Changefeeds[name] == nil || running.From == "" { // a node may know nothing of another's changefeed
		return nil
	}
	var misfit string
	switch own := engine.CarriesOf(c.config, name); {
	case own.From != running.From || own.To != running.To:
		misfit = fmt.Sprintf("from %s to %s, but this file from %s to %s", running.From, running.To, own.From, own.To)
	case needed == sameTables && !slices.Equal(own.Tables, running.Tables):
		misfit = fmt.Sprintf("with the tables %q, but this file with %q", running.Tables, own.Tables)
	default:
		return nil
	}
	return UsageError(fmt.Sprintf("the process at %s runs changefeed %s %s; %s", c.config.Listen, name, misfit, misfitRemedy))
}
