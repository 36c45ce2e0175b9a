package change

// DDLKind says what a statement does.
type DDLKind string

// The kinds of DDL that are carried.
const (
	CreateTable    DDLKind = "create table"
	AlterTable     DDLKind = "alter table" // also CREATE INDEX and DROP INDEX
	RenameTables   DDLKind = "rename tables"
	DropTables     DDLKind = "drop tables"
	TruncateTable  DDLKind = "truncate table"
	CreateDatabase DDLKind = "create database"
	AlterDatabase  DDLKind = "alter database"
	DropDatabase   DDLKind = "drop database"
)

// DDL is a statement that changes definitions, and what it did.
type DDL struct {
	Txn  Txn     `json:"txn"`
	Kind DDLKind `json:"kind"`
	// Statement is the logged text, in Session.ClientCollation's character set, less the START TRANSACTION
	// that ends a logged CREATE TABLE ... SELECT.
	Statement []byte  `json:"statement"`
	Session   Session `json:"session"`
	// Effects has one entry for each name that the statement involves, with its net outcome.
	Effects []Effect `json:"effects"`
	// Needs lists tables whose definition or rows the statement takes: the model of a LIKE, both sides of
	// an EXCHANGE PARTITION. Each also has an effect.
	Needs []Name `json:"needs,omitempty"`
	// Conditional is set for CREATE ... IF NOT EXISTS, which is logged even if it did nothing.
	Conditional bool `json:"conditional,omitempty"`
	// DatabaseCollation is the default, at that moment, of the database that the statement's table ends up
	// in. It is empty if unknown.
	DatabaseCollation string `json:"database_collation,omitempty"`
}

// Session is the writer's logged settings, which give a statement its meaning.
type Session struct {
	Database string `json:"database,omitempty"`
	Micros   int64  `json:"micros"`             // the writer's clock
	SQLMode  uint64 `json:"sql_mode,omitempty"` // MySQL's bits
	TimeZone string `json:"time_zone,omitempty"`
	// The collations are MySQL's numeric IDs, zero if not logged.
	ClientCollation     uint16 `json:"client_collation,omitempty"`
	ConnectionCollation uint16 `json:"connection_collation,omitempty"`
	ServerCollation     uint16 `json:"server_collation,omitempty"`
	UTF8MB4Collation    uint16 `json:"utf8mb4_collation,omitempty"`
	// MariaDB is set if the source is MariaDB, whose bits and IDs SQLMode and the collations then are.
	MariaDB bool `json:"mariadb,omitempty"`
	// ServerVersion, such as 80403, decides which version comments count.
	ServerVersion int `json:"server_version,omitempty"`
	// The AUTO_INCREMENT settings are zero if not logged, which means 1.
	AutoIncrementIncrement uint16 `json:"auto_increment_increment,omitempty"`
	AutoIncrementOffset    uint16 `json:"auto_increment_offset,omitempty"`
	// NoForeignKeyChecks is set if foreign_key_checks was off.
	NoForeignKeyChecks bool `json:"no_foreign_key_checks,omitempty"`
	// ImplicitTimestampDefaults is set if explicit_defaults_for_timestamp was off.
	ImplicitTimestampDefaults bool `json:"implicit_timestamp_defaults,omitempty"`
}

// Effect is what one name holds after a statement.
type Effect struct {
	Name   Name `json:"name"`
	Exists bool `json:"exists,omitempty"`
	// From is the name that the table had before the statement. It is zero if the statement created it.
	From Name `json:"from,omitzero"`
	// Table is the definition. It is nil if the table does not exist or its definition is unknown.
	Table *Table `json:"table,omitempty"`
	// Bystander is set for a table that the statement does not itself change: a foreign-key neighbour, whose
	// references may have followed a rename, or the model of a LIKE.
	Bystander bool `json:"bystander,omitempty"`
	// MovesRows is set if rows came or went without being logged, as through partition maintenance.
	MovesRows bool `json:"moves_rows,omitempty"`
	// Recopy is set if the same statement may give other values elsewhere, as when it numbers existing rows.
	Recopy bool `json:"recopy,omitempty"`
}

// Event is a change that is not a row: DDL, or else a fault. It is a barrier for each table that it names.
type Event struct {
	Txn   Txn    `json:"txn"`
	Names []Name `json:"names"`
	DDL   *DDL   `json:"ddl,omitempty"`
	Fault string `json:"fault,omitempty"` // why what the source did here cannot be carried, and the remedy
}
