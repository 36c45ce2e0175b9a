package pgconnect

import (
	"context"
	"regexp"

	"github.com/jackc/pgx/v5"
)

const applicationName = "tailrace"

// The cause and remedy where [CountsAsStandby] holds.
const (
	StandbyCause  = "synchronous_standby_names matches Tailrace, so its confirmations would release commits that no standby has"
	StandbyRemedy = "list the standbys there by name, in place of * or " + applicationName + ", and reload the server's configuration"
)

var matchingStandby = regexp.MustCompile(`(?i)(^|[\s,(])"?(\*|` + applicationName + `)"?($|[\s,)])`)

// CountsAsStandby reports whether the server takes our replication connections for synchronous standbys.
func CountsAsStandby(ctx context.Context, conn *pgx.Conn) (bool, error) {
	var names string
	err := conn.QueryRow(ctx, "SELECT current_setting('synchronous_standby_names')").Scan(&names)
	return matchingStandby.MatchString(names), err
}
