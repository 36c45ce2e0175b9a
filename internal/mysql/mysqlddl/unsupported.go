package mysqlddl

import (
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Unsupported reports a statement that cannot be understood, or a write that was logged as a statement.
type Unsupported struct {
	// Names lists, in order, what the statement may have changed: tracked tables, and the names that it is
	// known to create or alter, tracked or not. It may be empty.
	Names []change.Name
	// Cause includes the remedy, and never a row's values.
	Cause error
}

func (u *Unsupported) Error() string { return u.Cause.Error() }

func (u *Unsupported) Unwrap() error { return u.Cause }

func (in *interpreter) refuse(cause error) *Unsupported {
	if errors.Is(cause, errLoggedSelect) {
		return in.unsupported(loggedAsStatement("CREATE TABLE ... SELECT"), callsStoredFunction(in.query()))
	}
	if errors.Is(cause, errNotCarried) {
		return &Unsupported{Names: sortedSet(in.targets), Cause: cause}
	}
	return in.unsupported(fmt.Errorf("cannot follow a logged statement: %w; copy the table anew with `tailrace resync`", cause), false)
}

// query returns a parser at the first SELECT, past the types and keys that would look like calls.
func (in *interpreter) query() *parser {
	p := newParser(in.text, in.settings)
	for p.token.kind != tokenEnd && !p.at("SELECT") && !p.accept("VALUES", "ROW") {
		p.advance()
	}
	return p
}

// unsupported names every tracked table if the statement's reach is unbounded.
func (in *interpreter) unsupported(cause error, unbounded bool) *Unsupported {
	names, legible := in.mentionedTables()
	if unbounded || !legible {
		names = trackedTables(in.catalog, func(*change.Table) bool { return true })
	}
	return &Unsupported{Names: sortedSet(append(names, in.targets...)), Cause: cause}
}

// mentionedTables returns the tracked tables that any name in the text could stand for.
func (in *interpreter) mentionedTables() (names []change.Name, legible bool) {
	seen := make(map[change.Name]bool)
	try := func(schema, table string) {
		name := change.Name{Schema: in.settings.fold(schema), Table: in.settings.fold(table)}
		if !name.IsDatabase() && !seen[name] && in.catalog.Table(name) != nil {
			seen[name], names = true, append(names, name)
		}
	}
	p := newParser(in.text, in.settings)
	var last, beforeLast token
	for ; p.token.kind != tokenEnd; beforeLast, last = last, p.advance() {
		switch {
		case !p.token.isName():
		case !utf8.ValidString(p.token.text):
			return nil, false
		case last.is(".") && beforeLast.isName():
			try(beforeLast.text, p.token.text)
		default:
			try(in.settings.Database, p.token.text)
		}
	}
	return names, p.err == nil
}

// trackedTables returns, in order, the names of the tables that match.
func trackedTables(catalog Catalog, match func(*change.Table) bool) (names []change.Name) {
	catalog.Tables(func(t *change.Table) bool {
		if !t.Name.IsDatabase() && match(t) {
			names = append(names, t.Name)
		}
		return true
	})
	return sortedSet(names)
}

func sortedSet(names []change.Name) []change.Name {
	slices.SortFunc(names, change.Name.Compare)
	return slices.Compact(names)
}
