package mysqlddl

import (
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// The bits of sql_mode that change a statement's meaning.
const (
	modeRealAsFloat          = 1 << 0
	modeANSIQuotes           = 1 << 2
	modeOracle               = 1 << 9 // this and the next only on MariaDB
	modeMaxDB                = 1 << 12
	modeNoBackslashEscapes   = 1 << 20
	modeStrict               = 1<<21 | 1<<22
	modeNoEngineSubstitution = 1 << 30
)

// Settings is what gives a logged statement its meaning. A zero ServerVersion stands for the newest
// server, and a zero client or connection collation for UTF-8.
type Settings struct {
	change.Session
	// LowerCaseNames is set if lower_case_table_names is not 0. The names of tables and databases are then
	// folded to lower case, which is how the catalog must hold them.
	LowerCaseNames bool
	// IfExists is MariaDB's sql_if_exists, which adds IF EXISTS to every statement that can take it.
	IfExists bool
}

func (s *Settings) mode(bit uint64) bool { return s.SQLMode&bit != 0 }

func (s *Settings) before(version int) bool { return s.ServerVersion != 0 && s.ServerVersion < version }

func (s *Settings) fold(name string) string {
	if s.LowerCaseNames {
		return strings.ToLower(name)
	}
	return name
}

func (s *Settings) clientCharset() string { return sessionCharset(s.ClientCollation) }

func (s *Settings) connectionCharset() string { return sessionCharset(s.ConnectionCollation) }

func sessionCharset(collation uint16) string {
	if collation == 0 {
		return utf8mb4
	}
	charset, _, _ := CollationByID(collation)
	return charset
}
