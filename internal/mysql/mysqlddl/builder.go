package mysqlddl

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// errUnknownDefault reports a definition that depends on the default collation of an untracked database.
var errUnknownDefault = errors.New("the database's default collation is unknown")

// errUnclear begins the errors for valid statements whose outcome turns on what a definition does not hold.
var errUnclear = errors.New("cannot tell")

// builder applies an alteration to a definition. It leaves the table's own name to the caller.
type builder struct {
	*alteration
	settings          *Settings
	shown             bool                            // as in parser
	old               *change.Table                   // empty for CREATE TABLE
	databaseCollation string                          // empty if unknown
	tracked           func(change.Name) *change.Table // finds the parents of foreign keys

	converted string // the collation of CONVERT TO
	placed    []placedColumn
	result    *change.Table
}

func (b *builder) build() (*change.Table, error) {
	b.result = &change.Table{Name: b.table, Engine: cmp.Or(b.engine, b.old.Engine)}
	for _, step := range []func() error{
		b.dropVoidClauses, b.alterDefaults, b.alterColumns, b.alterIndexes, b.alterForeignKeys, b.checkImplicitGuesses,
	} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	b.result.Key = rowKey(b.result)
	return b.result, nil
}

func (b *builder) alterDefaults() error {
	if b.convertTo != nil {
		var err error
		if b.converted, err = b.convertTo.resolve("", b.settings); err != nil {
			return err
		}
		if b.converted == "" {
			// It is the default of the writer's current database as of its USE, which is not logged.
			return fmt.Errorf("%w which character set CONVERT TO takes for DEFAULT", errUnclear)
		}
	}
	collation, err := b.defaults.resolve(cmp.Or(b.old.Collation, b.databaseCollation), b.settings)
	if err != nil {
		return err
	}
	if collation == "" {
		return errUnknownDefault
	}
	b.result.Charset, b.result.Collation = CharsetOf(collation), collation
	return nil
}

func missing(kind, name string) error {
	return fmt.Errorf("the tracked definition has no %s %q", kind, name)
}

// derive returns a copy of t, sharing its slices, that no longer claims to be the server's own.
func derive(t *change.Table) *change.Table {
	if t == nil {
		return nil
	}
	derived := *t
	derived.Create, derived.DatabaseCollation = nil, ""
	return &derived
}
