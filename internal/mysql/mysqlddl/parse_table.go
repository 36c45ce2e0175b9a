package mysqlddl

import (
	"errors"
	"slices"
	"strings"
)

// errLoggedSelect reports a CREATE TABLE ... SELECT whose rows are not in the log.
var errLoggedSelect = errors.New("CREATE TABLE takes its rows from a query")

var ignoredTableOptions = []string{
	"AUTOEXTEND_SIZE", "AUTO_INCREMENT", "AVG_ROW_LENGTH", "CHECKSUM", "COMMENT", "COMPRESSION", "CONNECTION",
	"DELAY_KEY_WRITE", "ENCRYPTION", "ENGINE_ATTRIBUTE", "INSERT_METHOD", "KEY_BLOCK_SIZE", "MAX_ROWS", "MIN_ROWS",
	"PACK_KEYS", "PASSWORD", "ROW_FORMAT", "SECONDARY_ENGINE", "SECONDARY_ENGINE_ATTRIBUTE", "STATS_AUTO_RECALC",
	"STATS_PERSISTENT", "STATS_SAMPLE_PAGES", "STORAGE", "TABLESPACE", "TABLE_CHECKSUM",
}

var (
	engineAliases = map[string]string{"heap": "memory", "innobase": "innodb", "merge": "mrg_myisam", "ndb": "ndbcluster"}
	// The server never puts its default engine in the place of one of these.
	builtInEngines = []string{"archive", "aria", "blackhole", "csv", "innodb", "memory", "mrg_myisam", "myisam"}
)

// tableBody reads what follows the name in CREATE TABLE.
func (p *parser) tableBody(a *alteration) {
	if p.at("(") && !startsQuery(p.peek()) {
		p.parenthesizedList(func() { p.element(a) })
	}
	for p.tableOption(a) {
		p.accept(",")
	}
	if p.accept("PARTITION", "BY") {
		p.skipPartitions()
	}
	if startsQuery(p.token) || p.at("AS", "IGNORE", "REPLACE") {
		p.fail(errLoggedSelect)
	}
}

func startsQuery(t token) bool {
	return t.is("SELECT") || t.is("TABLE") || t.is("VALUES") || t.is("WITH") || t.is("(")
}

// skipPartitions passes over a partition clause, which ends a statement unless a query follows.
func (p *parser) skipPartitions() {
	for !p.atEnd() {
		if p.at("SELECT", "TABLE") || p.at("VALUES") && p.peek().is("ROW") {
			p.fail(errLoggedSelect)
		}
		p.advance()
	}
}

func (p *parser) tableOption(a *alteration) bool {
	switch offset := p.token.offset; {
	case p.accept("ENGINE"):
		p.accept("=")
		a.engine = p.engine()
	case p.accept("START", "TRANSACTION"):
		a.startTransaction = offset
	case p.accept("UNION"):
		p.accept("=")
		p.skipParentheses()
	case p.acceptAny(ignoredTableOptions...), p.accept("DATA", "DIRECTORY"), p.accept("INDEX", "DIRECTORY"):
		p.skipValue()
	case p.acceptMariaDB("SEQUENCE"):
		if p.accept("="); !p.accept("DEFAULT") && p.size() != 0 {
			p.fail(errSequence)
		}
	case p.acceptMariaDB("TRANSACTIONAL"), p.acceptMariaDB("PAGE_CHECKSUM"):
		p.skipValue()
	default:
		return p.textOption(&a.defaults) || p.refuseVersioning() || !p.at("ALGORITHM", "LOCK") && p.skipEngineOption()
	}
	return true
}

// engine returns "" for one that the server may have lacked and passed over.
func (p *parser) engine() string {
	engine := strings.ToLower(p.nameOrString())
	if name, isAlias := engineAliases[engine]; isAlias {
		engine = name
	}
	if p.shown || p.settings.mode(modeNoEngineSubstitution) || slices.Contains(builtInEngines, engine) {
		return engine
	}
	return ""
}

// textOption reads the default character set or collation of a table or database.
func (p *parser) textOption(o *textOptions) bool {
	start := *p
	p.accept("DEFAULT")
	switch {
	case p.acceptCharset():
		p.accept("=")
		o.charset = canonical(p.nameOrString())
	case p.accept("COLLATE"):
		p.accept("=")
		o.collation = canonical(p.nameOrString())
	default:
		*p = start
		return false
	}
	return true
}
