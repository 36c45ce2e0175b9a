package mysqlddl

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Catalog gives the definitions before a statement. Databases are names with an empty Table.
type Catalog interface {
	// Table returns nil for a name that is not tracked, and which may or may not exist.
	Table(name change.Name) *change.Table
	// Tables calls yield for every tracked table and database.
	Tables(yield func(*change.Table) bool)
}

// uncarried has the words that, after CREATE, ALTER or DROP, begin something other than a base table or database.
var uncarried = []string{
	"AGGREGATE", "ALGORITHM", "DEFINER", "EVENT", "FUNCTION", "INSTANCE", "JSON", "LIBRARY", "LOGFILE", "PACKAGE",
	"PROCEDURE", "RESOURCE", "ROLE", "SEQUENCE", "SERVER", "SQL", "TABLESPACE", "TEMPORARY", "TRIGGER", "UNDO", "USER", "VIEW",
}

// Interpret returns what a logged statement, other than transaction control, did to tables and databases.
// It fills in all of the DDL but Txn. It returns nil for a statement that changes none, such as one on a
// view, routine, user or temporary table. Its only error is *[Unsupported].
//
// A temporary table that hides a tracked one cannot be told from it in ALTER or TRUNCATE, which the server
// logs for such tables only outside the ROW format.
func Interpret(statement []byte, settings Settings, catalog Catalog) (*change.DDL, error) {
	in := newInterpreter(statement, settings, catalog)
	if in.skipStatementSettings(); isWrite(in.token) {
		return nil, in.refuseWrite()
	}
	if err := in.statement(); err != nil {
		return nil, in.refuse(err)
	}
	if in.ddl.Kind == "" {
		return nil, nil
	}
	if in.undecided != nil {
		return nil, in.refuse(in.undecided)
	}
	in.outcome.addNeighbors()
	in.ddl.Session, in.ddl.Effects = in.settings.Session, in.outcome.effects
	in.ddl.Statement = bytes.Clone(in.logged)
	return in.ddl, nil
}

// interpreter is the state of one call of Interpret.
type interpreter struct {
	*parser
	logged   []byte
	catalog  Catalog
	outcome  outcome
	ddl      *change.DDL   // without a Kind if the statement is not carried
	targets  []change.Name // the names that the statement is known to change, in case it fails
	replaces bool          // OR REPLACE
	// undecided is set if the text can be read in two ways.
	undecided error
}

func newInterpreter(statement []byte, settings Settings, catalog Catalog) *interpreter {
	in := &interpreter{logged: statement, catalog: catalog, ddl: new(change.DDL)}
	shown, undecided := adoptServerText(statement, &settings)
	in.parser = newParser(decodeStatement(statement, settings.clientCharset()), &settings)
	in.shown, in.undecided = shown, undecided
	if settings.clientCharset() == "" && !isASCII(statement) {
		in.undecided = fmt.Errorf("unknown client collation number %d", settings.ClientCollation)
	}
	in.outcome = outcome{catalog: catalog, settings: &settings}
	return in
}

func (in *interpreter) statement() error {
	switch {
	case in.atEnd():
		return in.finish()
	case in.accept("CREATE"):
		return in.create()
	case in.accept("ALTER"):
		return in.alter()
	case in.accept("DROP"):
		return in.drop()
	case in.accept("RENAME", "TABLE"), in.accept("RENAME", "TABLES"):
		return in.renameTables()
	case in.accept("TRUNCATE"):
		return in.truncateTable()
	case in.at("ANALYZE", "FLUSH", "GRANT", "INSTALL", "OPTIMIZE", "REPAIR", "REVOKE", "UNINSTALL"),
		in.accept("RENAME", "USER"), in.accept("SET", "PASSWORD"), in.accept("SET", "DEFAULT", "ROLE"):
		return nil
	}
	return errors.New("it is of an unknown kind")
}

func (in *interpreter) create() error {
	switch {
	case in.at("OR") && !in.replaces:
		return in.createOrReplace()
	case in.accept("SEQUENCE"):
		return in.createSequence()
	case in.accept("TABLE"):
		return in.createTable()
	case in.acceptAny("DATABASE", "SCHEMA"):
		return in.createDatabase()
	case in.at("INDEX", "UNIQUE", "FULLTEXT", "SPATIAL") && !in.peek().is("REFERENCE"):
		return in.createIndex()
	}
	return in.other()
}

func (in *interpreter) alter() error {
	ignores := false
	for in.at("ONLINE", "IGNORE") {
		ignores = in.advance().is("IGNORE") || ignores
	}
	switch {
	case in.accept("TABLE"):
		in.ifExists()
		a := in.newAlteration()
		a.ignores = ignores
		in.alterClauses(a)
		return in.alterTable(a)
	case in.acceptAny("DATABASE", "SCHEMA"):
		return in.alterDatabase()
	}
	return in.other()
}

func (in *interpreter) drop() error {
	switch {
	case in.acceptAny("TABLE", "TABLES", "SEQUENCE"):
		return in.dropTables()
	case in.acceptAny("DATABASE", "SCHEMA"):
		return in.dropDatabase()
	case in.accept("INDEX"):
		return in.dropIndex()
	}
	return in.other()
}

func (in *interpreter) other() error {
	if in.at(uncarried...) || in.accept("SPATIAL", "REFERENCE") {
		return nil
	}
	in.unexpected("a known kind of object")
	return in.err
}

// target notes a name that the statement changes.
func (in *interpreter) target(name change.Name) change.Name {
	if name.Schema != "" {
		in.targets = append(in.targets, name)
	}
	return name
}

// carry marks the statement as one to pass on, whose table ends up under name.
func (in *interpreter) carry(kind change.DDLKind, name change.Name) {
	in.ddl.Kind, in.ddl.DatabaseCollation = kind, in.databaseCollation(name)
}

func (in *interpreter) databaseCollation(name change.Name) string {
	if database := in.catalog.Table(name.Database()); database != nil {
		return database.Collation
	}
	return ""
}
