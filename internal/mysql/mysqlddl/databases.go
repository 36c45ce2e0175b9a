package mysqlddl

import (
	"errors"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

func (p *parser) databaseName() change.Name { return change.Name{Schema: p.settings.fold(p.name())} }

func (p *parser) databaseOptions() (o textOptions) {
	for {
		if p.accept("DEFAULT", "ENCRYPTION") || p.accept("ENCRYPTION") || p.accept("READ", "ONLY") || p.acceptMariaDB("COMMENT") {
			p.skipValue()
		} else if !p.textOption(&o) {
			return o
		}
	}
}

func (in *interpreter) createDatabase() error {
	in.ddl.Conditional = in.accept("IF", "NOT", "EXISTS")
	name := in.target(in.databaseName())
	if in.err == nil && in.ddl.Conditional && in.catalog.Table(name) != nil {
		return nil
	}
	if in.replaces {
		for _, table := range in.tablesOf(name) {
			in.outcome.set(change.Effect{Name: in.target(table)})
		}
	}
	_, serverDefault, _ := CollationByID(in.settings.ServerCollation)
	return in.defineDatabase(change.CreateDatabase, change.Effect{Name: name, Exists: true}, serverDefault)
}

func (in *interpreter) alterDatabase() error {
	// The name is optional, but any word that is not reserved is taken for it.
	name := change.Name{Schema: in.settings.fold(in.settings.Database)}
	if !in.at("DEFAULT", "CHARACTER", "CHAR", "COLLATE", "READ") && (!in.at("COMMENT") || in.peek().isName()) {
		name = in.databaseName()
	} else if name.Schema == "" {
		in.fail(errors.New("no database is logged for it"))
	}
	effect := change.Effect{Name: in.target(name), Exists: true, From: name}
	return in.defineDatabase(change.AlterDatabase, effect, in.databaseCollation(name))
}

// defineDatabase reads a database's options. inherited is the collation without them, empty if unknown.
func (in *interpreter) defineDatabase(kind change.DDLKind, effect change.Effect, inherited string) error {
	options := in.databaseOptions()
	if err := in.finish(); err != nil {
		return err
	}
	collation, err := options.resolve(inherited, in.settings)
	if err != nil {
		return err
	}
	if collation != "" && (kind == change.CreateDatabase || in.catalog.Table(effect.Name) != nil) {
		effect.Table = &change.Table{Name: effect.Name, Charset: CharsetOf(collation), Collation: collation}
	}
	in.outcome.set(effect)
	in.ddl.Kind, in.ddl.DatabaseCollation = kind, collation
	return nil
}

func (in *interpreter) dropDatabase() error {
	in.accept("IF", "EXISTS")
	name := in.target(in.databaseName())
	for _, table := range in.tablesOf(name) {
		in.target(table)
	}
	if err := in.finish(); err != nil {
		return err
	}
	for _, dropped := range in.targets {
		in.outcome.set(change.Effect{Name: dropped})
	}
	in.carry(change.DropDatabase, name)
	return nil
}

func (in *interpreter) tablesOf(database change.Name) []change.Name {
	return trackedTables(in.catalog, func(t *change.Table) bool { return t.Name.Schema == database.Schema })
}
