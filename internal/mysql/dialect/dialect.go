// Package dialect rewrites DDL so that it means on a target what it meant at its source.
//
// A statement is split into tokens in its own character set, and only whole tokens are changed, so strings,
// names and comments pass byte for byte. Version comments are resolved as the source resolved them, because a
// target would skip, without a word, those meant for another server. What has no equivalent is left as it is,
// for the target to refuse.
package dialect

import (
	"fmt"
	"strings"
)

// Server is a kind and version of server.
type Server struct {
	MariaDB bool
	Version int // such as 80403 or 101106; zero stands for the newest
}

// ParseVersion reads @@version.
func ParseVersion(text string) (Server, error) {
	var major, minor, patch int
	if _, err := fmt.Sscanf(text, "%d.%d.%d", &major, &minor, &patch); err != nil {
		return Server{}, fmt.Errorf("read the version %q: %w", text, err)
	}
	return Server{MariaDB: strings.Contains(text, "MariaDB"), Version: major*10000 + minor*100 + patch}, nil
}

// SameSeries reports whether the servers differ at most in their patch level.
func (s Server) SameSeries(other Server) bool {
	return s.MariaDB == other.MariaDB && s.Version/100 == other.Version/100
}

func (s Server) atLeast(version int) bool { return s.Version == 0 || s.Version >= version }

// obeysInlineReferences reports whether REFERENCES in a column's definition makes a foreign key.
func (s Server) obeysInlineReferences() bool { return s.MariaDB || s.atLeast(90000) }

// Collations maps collations to others of the same character set.
type Collations map[string]string

// Map returns the collation that stands for the given one in the target.
func (c Collations) Map(collation string) string {
	if mapped, ok := c[canonical(collation)]; ok {
		return mapped
	}
	return collation
}

func canonical(name string) string {
	name = strings.ToLower(name)
	if name == "utf8" || strings.HasPrefix(name, "utf8_") {
		return "utf8mb3" + name[len("utf8"):]
	}
	return name
}

// Translation says where a statement comes from and where it goes.
type Translation struct {
	Source, Target Server
	// Shown is set for the text of SHOW CREATE TABLE, which may be either kind of server's. Source is then unused.
	Shown   bool
	SQLMode uint64 // the source's bits
	Charset string // of the statement's text; empty for UTF-8

	Collations Collations
	// Implied gives, by character set, the collation to spell out where the statement names only the set.
	Implied map[string]string
	// Algorithm, if set, is the one that an ALTER TABLE must use.
	Algorithm string
}

// Translate returns a CREATE, ALTER, TRUNCATE or DROP INDEX statement in the target's dialect.
func (t *Translation) Translate(text []byte) ([]byte, error) {
	s, err := t.parse(text)
	if err != nil {
		return nil, err
	}
	t.mapCollations(s)
	if !t.Shown && !t.Source.obeysInlineReferences() && t.Target.obeysInlineReferences() {
		for _, c := range s.columns {
			c.dropInlineReference()
		}
	}
	switch {
	case !t.Shown && t.Source.MariaDB == t.Target.MariaDB:
	case t.Target.MariaDB:
		forMariaDB(s)
	default:
		t.forMySQL(s)
	}
	if t.Algorithm != "" {
		if err := s.demand(t.Algorithm); err != nil {
			return nil, err
		}
	}
	return s.render(), nil
}
