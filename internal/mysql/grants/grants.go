// Package grants tells what a connection to MySQL or MariaDB may do, and writes the GRANT for what it may not.
//
// It reads SHOW GRANTS, which on both servers includes the roles that are active. A privilege counts if it is
// held on the server, on the database or on the table. Of one grantee's database grants only one that matches
// counts, as on the server. Servers differ in which of several with wildcards that is, so a privilege that only
// some of those give is taken to be missing.
package grants

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

const all = "ALL PRIVILEGES"

type privileges []string

func (p privileges) has(privilege string) bool {
	// ALL PRIVILEGES is shown in place of the static ones only, whose names have no underscore.
	return slices.Contains(p, privilege) || slices.Contains(p, all) && !strings.Contains(privilege, "_")
}

// Set is the privileges of one connection.
type Set struct {
	// Account is the user and host as SQL.
	Account string
	// IdleRoles is set if the account has roles, and none is active.
	IdleRoles bool

	literal   bool // under partial_revokes, _ and % are no wildcards
	foldsCase bool
	// byName is set for MySQL with an active role, where of the patterns with a _ or %, even an escaped one, the first by name counts.
	byName    bool
	global    privileges
	revoked   map[string]privileges      // by database
	databases map[string][]databaseGrant // by grantee
	tables    map[change.Name]privileges
}

type databaseGrant struct {
	pattern    string
	matcher    *regexp.Regexp
	wildcards  bool
	privileges privileges
}

func newSet() *Set {
	return &Set{revoked: map[string]privileges{}, databases: map[string][]databaseGrant{}, tables: map[change.Name]privileges{}}
}

// Read asks the server. The connection's sql_mode must not have ANSI_QUOTES.
func Read(ctx context.Context, db *sql.DB) (*Set, error) {
	s := newSet()
	var account, role string
	var mariaDB bool
	err := db.QueryRowContext(ctx, "SELECT CURRENT_USER(), IFNULL(CURRENT_ROLE(), 'NONE'), @@lower_case_table_names <> 0, "+
		"0 /*!80016 OR @@partial_revokes */, @@version LIKE '%MariaDB%'").Scan(&account, &role, &s.foldsCase, &s.literal, &mariaDB)
	if err != nil {
		return nil, fmt.Errorf("identify the user: %w", err)
	}
	s.byName = role != "NONE" && !mariaDB
	at := max(strings.LastIndexByte(account, '@'), 0)
	s.Account = sqltext.Quote(account[:at]) + "@" + sqltext.Quote(strings.TrimPrefix(account[at:], "@"))

	rows, err := db.QueryContext(ctx, "SHOW GRANTS")
	if err != nil {
		return nil, fmt.Errorf("read the grants: %w", err)
	}
	defer rows.Close()
	for rows.Next() {
		var line string // may hold a password's hash
		if err := rows.Scan(&line); err != nil {
			return nil, fmt.Errorf("read the grants: %w", err)
		}
		s.add(line)
		s.IdleRoles = s.IdleRoles || role == "NONE" && roleGrant.MatchString(line)
	}
	return s, rows.Err()
}

const identifier = "(?:`(?:[^`]|``)*`|[^`. ,()@]+)"

var (
	roleGrant      = regexp.MustCompile("^GRANT `")
	columnGrant    = regexp.MustCompile(`[A-Z]+ \((?:` + identifier + `(?:, )?)+\)`)
	privilegeGrant = regexp.MustCompile(`^(GRANT|REVOKE) ((?:[A-Z0-9_ ,]|` + columnGrant.String() + `)+) ON (` + identifier + `)\.(` + identifier +
		`) (?:TO|FROM) (` + identifier + `(?:@` + identifier + `)?)`)
)

// add passes over grants of roles, proxies, routines and single columns.
func (s *Set) add(line string) {
	match := privilegeGrant.FindStringSubmatch(line)
	if match == nil {
		return
	}
	granted := privileges(strings.Split(columnGrant.ReplaceAllString(match[2], ""), ","))
	for i := range granted {
		granted[i] = strings.TrimSpace(granted[i])
	}
	name, grantee := s.fold(change.Name{Schema: unquote(match[3]), Table: unquote(match[4])}), match[5]
	switch {
	case match[1] == "REVOKE":
		s.revoked[name.Schema] = append(s.revoked[name.Schema], granted...)
	case match[3] == "*":
		s.global = append(s.global, granted...)
	case match[4] == "*":
		s.addDatabase(grantee, name.Schema, granted)
	default:
		s.tables[name] = append(s.tables[name], granted...)
	}
}

func (s *Set) addDatabase(grantee, pattern string, granted privileges) {
	if !strings.Contains(grantee, "@") && grantee != "PUBLIC" {
		grantee = "roles" // MariaDB merges the active role with those that it has
	}
	grants := s.databases[grantee]
	if at := slices.IndexFunc(grants, func(g databaseGrant) bool { return g.pattern == pattern }); at >= 0 {
		grants[at].privileges = append(grants[at].privileges, granted...)
	} else {
		s.databases[grantee] = append(grants, s.compile(pattern, granted))
	}
}

func unquote(identifier string) string {
	if !strings.HasPrefix(identifier, "`") {
		return identifier
	}
	return strings.ReplaceAll(identifier[1:len(identifier)-1], "``", "`")
}

func (s *Set) fold(name change.Name) change.Name {
	if s.foldsCase {
		return change.Name{Schema: strings.ToLower(name.Schema), Table: strings.ToLower(name.Table)}
	}
	return name
}

var patternPart = regexp.MustCompile(`(?s)\\.|.`)

func (s *Set) compile(pattern string, granted privileges) databaseGrant {
	grant := databaseGrant{pattern: pattern, privileges: granted}
	expression := ""
	for _, part := range patternPart.FindAllString(strings.ToValidUTF8(pattern, "?"), -1) {
		switch {
		case s.literal:
			expression += regexp.QuoteMeta(part)
		case part == "%":
			expression, grant.wildcards = expression+".*", true
		case part == "_":
			expression, grant.wildcards = expression+".", true
		default:
			expression += regexp.QuoteMeta(strings.TrimPrefix(part, `\`))
		}
	}
	grant.matcher = regexp.MustCompile("(?s)^" + expression + "$")
	return grant
}

// onDatabase returns for each grantee the grants of which one counts.
func (s *Set) onDatabase(database string) (rivals [][]databaseGrant) {
	for _, grantee := range slices.Sorted(maps.Keys(s.databases)) {
		matching := slices.DeleteFunc(slices.Clone(s.databases[grantee]), func(g databaseGrant) bool { return !g.matcher.MatchString(database) })
		slices.SortFunc(matching, func(a, b databaseGrant) int { return strings.Compare(a.pattern, b.pattern) })
		exact := slices.IndexFunc(matching, func(g databaseGrant) bool { return !g.wildcards && (!s.byName || isPlain(g.pattern)) })
		switch {
		case len(matching) == 0:
		case exact >= 0:
			rivals = append(rivals, matching[exact:exact+1])
		case s.byName:
			rivals = append(rivals, matching[:1])
		default:
			rivals = append(rivals, matching)
		}
	}
	return rivals
}

func isPlain(pattern string) bool { return !strings.ContainsAny(pattern, "_%") }

// Has reports whether the privilege is held on a table, on the whole of a database, or, for the zero name, on the server.
func (s *Set) Has(privilege string, on change.Name) bool {
	on = s.fold(on)
	if s.global.has(privilege) && !s.revoked[on.Schema].has(privilege) || s.tables[on].has(privilege) {
		return true
	}
	return on.Schema != "" && slices.ContainsFunc(s.onDatabase(on.Schema), func(rivals []databaseGrant) bool {
		return !slices.ContainsFunc(rivals, func(g databaseGrant) bool { return !g.privileges.has(privilege) })
	})
}

// Missing returns those of the privileges that are not held.
func (s *Set) Missing(on change.Name, wanted ...string) []string {
	return slices.DeleteFunc(slices.Clone(wanted), func(privilege string) bool { return s.Has(privilege, on) })
}

var wildcards = strings.NewReplacer(`\`, `\\`, "_", `\_`, "%", `\%`)

// Statement returns the GRANT that gives the privileges, and takes none away.
func (s *Set) Statement(on change.Name, wanted ...string) string {
	object := sqltext.QuoteName(on)
	switch {
	case on.Schema == "":
		object = "*.*"
	case on.IsDatabase():
		pattern := on.Schema
		if !s.literal {
			pattern = wildcards.Replace(pattern)
		}
		counting := slices.Concat(s.onDatabase(s.fold(on).Schema)...)
		if len(counting) == 1 && (counting[0].pattern == on.Schema || s.byName && !isPlain(pattern) && counting[0].pattern < pattern) {
			pattern = counting[0].pattern // it is this database's own, or would hide a new one
		}
		for _, grant := range counting {
			if grant.pattern != pattern { // the new grant is going to hide it
				wanted = slices.Concat(wanted, slices.DeleteFunc(slices.Clone(grant.privileges), privileges(wanted).has))
			}
		}
		object = sqltext.Quote(pattern) + ".*"
	}
	return fmt.Sprintf("GRANT %s ON %s TO %s;", strings.Join(wanted, ", "), object, s.Account)
}
