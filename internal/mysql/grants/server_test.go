package grants_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/mysql/grants"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlconn"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

var (
	databases = []string{"my_shop", "myshop"}
	patterns  = []string{"my_shop", `my\_shop`, "myshop", `my\_sh%`, "my%", "m%", "%shop", "my_s%", "mysh_p", "%"}
	probes    = map[string]string{"SELECT": "SELECT 1 FROM %s.t", "INSERT": "INSERT INTO %s.t VALUES (1)", "DELETE": "DELETE FROM %s.t"}
	wanted    = []string{"SELECT", "INSERT", "DELETE"}
)

func TestServersAgreeOnRolesAndWildcards(t *testing.T) {
	for _, version := range []string{"8.4", testenv.MariaDB} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			server, err := testenv.StartMySQL(t.Context(), testenv.MySQLOptions{Version: version})
			if err != nil {
				t.Fatal(err)
			}
			defer server.Close()
			run := func(script string) {
				if _, err := server.DB.Exec(script); err != nil {
					t.Fatalf("%s: %v", script, err)
				}
			}
			for _, database := range databases {
				run(fmt.Sprintf("CREATE DATABASE %[1]s; CREATE TABLE %[1]s.t (n INT)", database))
			}
			random := rand.New(rand.NewPCG(1, 2))
			for n := range 60 {
				user := fmt.Sprint("u", n)
				script := randomGrants(random, user, version == testenv.MariaDB)
				run(script)
				uri := config.URI{User: user, Hosts: []string{fmt.Sprint("127.0.0.1:", server.Port)}}
				for _, database := range databases {
					held, refused := try(t, uri, database)
					name := change.Name{Schema: database}
					missing := held.Missing(name, wanted...)
					overlooked := slices.ContainsFunc(refused, func(privilege string) bool { return !slices.Contains(missing, privilege) })
					if overlooked || strings.Count(script, " ON ") == 1 && len(missing) != len(refused) {
						t.Errorf("after %s, the server refuses %v on %s, not %v", script, refused, database, missing)
					} else if len(missing) > 0 {
						script += "; " + held.Statement(name, missing...)
						run(held.Statement(name, missing...))
						if held, refused = try(t, uri, database); len(refused)+len(held.Missing(name, wanted...)) > 0 {
							t.Errorf("after %s the server still refuses %v on %s", script, refused, database)
						}
					}
				}
			}
		})
	}
}

func randomGrants(random *rand.Rand, user string, mariaDB bool) string {
	script, grantees := "CREATE USER "+user, []string{user}
	if random.IntN(2) == 0 {
		script += fmt.Sprintf("; CREATE ROLE %[1]sa, %[1]sb; GRANT %[1]sb TO %[1]sa; GRANT %[1]sa TO %[1]s; SET DEFAULT ROLE %[1]sa %[2]s %[1]s",
			user, map[bool]string{true: "FOR", false: "TO"}[mariaDB])
		grantees = append(grantees, user+"a", user+"b")
	}
	for range 1 + random.IntN(4) {
		script += fmt.Sprintf("; GRANT %s ON `%s`.* TO %s", wanted[random.IntN(len(wanted))], patterns[random.IntN(len(patterns))], grantees[random.IntN(len(grantees))])
	}
	return script
}

// try logs in anew, and returns the privileges whose use the server refuses.
func try(t *testing.T, uri config.URI, database string) (held *grants.Set, refused []string) {
	db, err := mysqlconn.Open(uri, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if held, err = grants.Read(t.Context(), db); err != nil {
		t.Fatal(err)
	}
	for _, privilege := range wanted {
		const tableDenied = 1142
		if _, err := db.Exec(fmt.Sprintf(probes[privilege], database)); mysqlconn.Number(err) == tableDenied {
			refused = append(refused, privilege)
		} else if err != nil {
			t.Fatal(err)
		}
	}
	return held, refused
}
