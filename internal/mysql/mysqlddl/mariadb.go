package mysqlddl

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// errNotCarried marks a table that no new copy would mend.
var errNotCarried = errors.New("leave it out of the changefeed's tables")

var (
	errSequence  = fmt.Errorf("sequences are not carried; %w", errNotCarried)
	errVersioned = fmt.Errorf("system-versioned tables are not carried; drop the versioning, or %w", errNotCarried)
	errOverlaps  = fmt.Errorf("keys WITHOUT OVERLAPS are not carried; drop the key, or %w", errNotCarried)
	errShortYear = fmt.Errorf("YEAR(2) is not carried; change the column to YEAR, or %w", errNotCarried)
	errTypeModes = errors.New("under sql_mode ORACLE or MAXDB, types have other meanings")
)

var mariaDBTypes = map[string]change.Type{"UUID": change.UUID, "INET4": change.Inet4, "INET6": change.Inet6}

// acceptMariaDB is accept for words that only MariaDB gives a meaning.
func (p *parser) acceptMariaDB(sequence ...string) bool {
	return p.settings.MariaDB && p.accept(sequence...)
}

func (p *parser) ifExists() bool { return p.acceptMariaDB("IF", "EXISTS") }

func (p *parser) ifNotExists() bool { return p.acceptMariaDB("IF", "NOT", "EXISTS") }

func (p *parser) skipWait() {
	if !p.acceptMariaDB("NOWAIT") && p.acceptMariaDB("WAIT") {
		p.skipValue()
	}
}

// skipStatementSettings passes over SET STATEMENT ... FOR, whose settings are also among the logged ones.
func (p *parser) skipStatementSettings() {
	for p.acceptMariaDB("SET", "STATEMENT") {
		for !p.atEnd() && !p.accept("FOR") {
			if strings.EqualFold(p.advance().text, "sql_mode") {
				p.fail(fmt.Errorf("%w under which sql_mode it was read, as it sets its own", errUnclear))
			}
		}
	}
}

// skipEngineOption passes over NAME=VALUE, by which an engine takes options for a table, column or index.
func (p *parser) skipEngineOption() bool {
	if !p.settings.MariaDB || !p.token.isName() || !p.peek().is("=") {
		return false
	}
	p.advance()
	p.skipValue()
	return true
}

// refuseVersioning fails at the words that make a table or column system-versioned.
func (p *parser) refuseVersioning() bool {
	found := p.acceptMariaDB("WITH", "SYSTEM", "VERSIONING") || p.acceptMariaDB("ADD", "SYSTEM", "VERSIONING") ||
		p.acceptMariaDB("GENERATED", "ALWAYS", "AS", "ROW") || p.acceptMariaDB("AS", "ROW")
	if found {
		p.fail(errVersioned)
	}
	return found
}

func (p *parser) mariaDBType(name string, c *columnClause) bool {
	switch {
	case !p.settings.MariaDB:
		return false
	case p.settings.mode(modeOracle | modeMaxDB):
		p.fail(errTypeModes)
	case name == "JSON":
		c.Type, c.Length, c.text = change.Text, longBlob, textOptions{utf8mb4, binaryCollation(utf8mb4)}
	case name == "MARIADB_SCHEMA":
		p.expect(".")
		p.columnType(c)
	default:
		c.Type = mariaDBTypes[name]
		return c.Type != ""
	}
	return true
}

// skipCompression passes over an attribute that each table map repeats.
func (p *parser) skipCompression() bool {
	found := p.acceptMariaDB("COMPRESSED")
	if found && p.at("=") {
		p.skipValue()
	}
	return found
}

// skipOperand passes over a default that is neither a literal nor in parentheses.
func (p *parser) skipOperand() bool {
	next := p.peek()
	introducesLiteral := next.kind == tokenString || next.kind == tokenHex || next.kind == tokenBits
	if !p.settings.MariaDB || !p.token.isName() || introducesLiteral {
		return false
	}
	_ = p.accept("NEXT", "VALUE", "FOR") || p.accept("PREVIOUS", "VALUE", "FOR")
	for p.name(); p.accept("."); {
		p.name()
	}
	if p.at("(") {
		p.skipParentheses()
	}
	return true
}

// period reads an application-time period, which makes its columns NOT NULL.
func (p *parser) period(a *alteration) bool {
	if !p.acceptMariaDB("PERIOD", "FOR") {
		return false
	}
	if p.at("SYSTEM_TIME") {
		p.fail(errVersioned)
	}
	p.name()
	a.periodColumns = append(a.periodColumns, p.columnNames()...)
	return true
}

// convertPartition fails, since one side's definition cannot be derived from the other's, but first notes the table.
func (p *parser) convertPartition(a *alteration) bool {
	switch {
	case p.acceptMariaDB("CONVERT", "PARTITION"):
		p.name()
		p.expect("TO", "TABLE")
	case !p.acceptMariaDB("CONVERT", "TABLE"):
		return false
	}
	a.exchange = p.tableName()
	p.fail(errors.New("it moves rows between a partition and a table"))
	return true
}

// createOrReplace passes on a plain CREATE, since its effects already say that what held the name is gone.
func (in *interpreter) createOrReplace() error {
	start := in.token.offset
	if in.expect("OR", "REPLACE"); !in.settings.MariaDB {
		return in.other()
	}
	if end := in.token.offset; in.at("TABLE", "DATABASE", "SCHEMA") && isASCII([]byte(in.text[:end])) &&
		!strings.Contains(in.text[start:end], "*") && bytes.HasPrefix(in.logged, []byte(in.text[:end])) {
		in.logged = slices.Concat(in.logged[:start], in.logged[end:])
	}
	in.replaces = true
	return in.create()
}

func (in *interpreter) createSequence() error {
	in.ifNotExists()
	in.target(in.tableName())
	return errSequence
}

// isVoidRename reports whether a RENAME ... IF EXISTS surely found nothing: else it would have failed.
func (in *interpreter) isVoidRename(m move) bool {
	taken := in.outcome.current(m.to)
	return !in.outcome.current(m.from).Exists || taken.Table != nil
}
