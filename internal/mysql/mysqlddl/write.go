package mysqlddl

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// systemSchema holds no views, and managed services write their heartbeats to it as statements.
const systemSchema = "mysql"

func isWrite(first token) bool {
	return slices.ContainsFunc([]string{"INSERT", "REPLACE", "UPDATE", "DELETE", "LOAD", "WITH", "SELECT", "DO", "CALL"}, first.is)
}

func loggedAsStatement(kind string) error {
	return fmt.Errorf("%s was logged as a statement, without its rows; set binlog_format=ROW on the server and "+
		"on every connection, then copy the table anew with `tailrace resync`", kind)
}

// refuseWrite bounds a write by the names in it only if all its targets are known to be base tables, since
// an untracked name may be a view of any table.
func (in *interpreter) refuseWrite() *Unsupported {
	kind := in.token.keyword()
	written := in.writtenTables()
	unbounded := in.err != nil || len(written) == 0 || callsStoredFunction(in.parser)
	for _, name := range written {
		unbounded = unbounded || name.Schema != systemSchema && in.catalog.Table(name) == nil
	}
	if !unbounded {
		in.targets = in.cascadeReach(written)
	}
	return in.unsupported(loggedAsStatement(kind), unbounded)
}

// writtenTables reads as far as the last table that a write may change. It returns none if it cannot tell.
func (in *interpreter) writtenTables() []change.Name {
	switch in.advance().keyword() {
	case "INSERT", "REPLACE":
		in.skipModifiers()
		in.accept("INTO")
		return []change.Name{in.tableName()}
	case "LOAD":
		for in.token.kind != tokenEnd && !in.accept("INTO", "TABLE") {
			in.advance()
		}
		return []change.Name{in.tableName()}
	case "UPDATE":
		in.skipModifiers()
		return in.tableReferences()
	case "DELETE":
		for in.token.kind != tokenEnd && !in.accept("FROM") {
			in.advance()
		}
		return in.tableReferences()
	}
	return nil
}

func (p *parser) skipModifiers() {
	for p.at("LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "IGNORE") {
		p.advance()
	}
}

// tableReferences returns the tables of a join, or none if it is nested or calls a stored function.
func (p *parser) tableReferences() []change.Name {
	if callsStoredFunction(p) {
		return nil
	}
	names := []change.Name{p.tableName()}
	for !p.atEnd() && !p.at("SET", "WHERE", "ORDER", "LIMIT") {
		switch {
		case p.at("("):
			p.skipParentheses()
		case p.at("USING") && p.peek().is("("):
			p.advance()
		case p.acceptAny(",", "JOIN", "STRAIGHT_JOIN", "USING"):
			names = append(names, p.tableName())
		default:
			p.advance()
		}
	}
	return names
}

// cascadeReach returns the tracked tables that cascades from the given ones can change.
func (in *interpreter) cascadeReach(written []change.Name) (reach []change.Name) {
	children := make(map[change.Name][]change.Name)
	in.catalog.Tables(func(t *change.Table) bool {
		for i := range t.ForeignKeys {
			if key := &t.ForeignKeys[i]; key.Cascades() {
				children[key.Parent] = append(children[key.Parent], t.Name)
			}
		}
		return true
	})
	for pending := slices.Clone(written); len(pending) > 0; pending = pending[1:] {
		found := children[pending[0]]
		delete(children, pending[0])
		reach, pending = append(reach, found...), append(pending, found...)
	}
	return reach
}

// callsStoredFunction reports whether the rest of the text may call a function that can write to tables.
func callsStoredFunction(from *parser) bool {
	p := *from
	var last, beforeLast token
	for ; p.token.kind != tokenEnd; beforeLast, last = last, p.advance() {
		if p.at("(") && last.isName() && (beforeLast.is(".") || !harmlessBeforeParenthesis[last.keyword()]) {
			return true
		}
	}
	return false
}

// harmlessBeforeParenthesis has keywords and common built-in functions, whose names no stored function can
// take without its database. Leaving one out only stops more tables than need be.
var harmlessBeforeParenthesis = wordSet(`
	ALL AND ANY AS BETWEEN BY CASE DISTINCT ELSE EXISTS FROM HAVING IN INDEX INTERVAL JOIN KEY LIKE NOT ON OR OVER
	PARTITION ROW SELECT SET THEN UNION USING VALUE VALUES WHEN WHERE XOR
	ABS AVG BINARY BIT_XOR CAST CEIL CEILING CHAR CHAR_LENGTH COALESCE CONCAT CONCAT_WS CONV CONVERT COUNT CRC32
	CURDATE CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP CURTIME DATE DATEDIFF DATE_ADD DATE_FORMAT DATE_SUB DAY
	DECIMAL FLOOR FROM_UNIXTIME GREATEST GROUP_CONCAT HEX IF IFNULL ISNULL JSON_ARRAY JSON_EXTRACT JSON_OBJECT
	JSON_REMOVE JSON_REPLACE JSON_SET JSON_UNQUOTE LAST_INSERT_ID LEAST LEFT LENGTH LOWER LPAD MAX MD5 MIN MOD MONTH
	NAME_CONST NOW NULLIF RAND REPEAT REPLACE RIGHT ROUND RPAD SHA1 SHA2 SUBSTR SUBSTRING SUM SYSDATE TIME
	TIMESTAMP TRIM UNHEX UNIX_TIMESTAMP UPPER UTC_TIMESTAMP UUID YEAR`)

func wordSet(words string) map[string]bool {
	set := make(map[string]bool)
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}
