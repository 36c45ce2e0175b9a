package postgres

import (
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgconnect"
)

func TestTimeoutsOfTheRoleDoNotApply(t *testing.T) {
	uri := newFixture(t, newest).driver.uri
	uri.User = "impatient"
	_, err := newest.DB.Exec(`DROP ROLE IF EXISTS impatient; CREATE ROLE impatient LOGIN;
		ALTER ROLE impatient SET transaction_timeout = '1h'; ALTER ROLE impatient SET statement_timeout = '1h'`)
	must(t, err)
	conn, err := pgconnect.Connect(t.Context(), uri)
	must(t, err)
	defer func() { must(t, conn.Close(t.Context())) }()
	for _, name := range []string{"transaction_timeout", "statement_timeout"} {
		var value string
		must(t, conn.QueryRow(t.Context(), "SELECT current_setting($1)", name).Scan(&value))
		if value != "0" {
			t.Errorf("%s is %s", name, value)
		}
	}
}
