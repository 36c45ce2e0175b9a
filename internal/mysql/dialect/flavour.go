package dialect

import (
	"math"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// jsonCollation is that of the LONGTEXT which MariaDB calls JSON.
const jsonCollation = "utf8mb4_bin"

// Adapt returns a source's column as this server is to have it.
func (s Server) Adapt(column change.Column, collations Collations) change.Column {
	if column.Type == change.JSON && s.MariaDB {
		column.Type, column.Length, column.Charset, column.Collation = change.Text, math.MaxUint32, "utf8mb4", jsonCollation
		return column
	}
	column.Collation = collations.Map(column.Collation)
	return column
}

var clockFunctions = []string{"CURRENT_TIMESTAMP", "NOW", "LOCALTIME", "LOCALTIMESTAMP"}

// forMariaDB rewrites what only MySQL says.
func forMariaDB(s *statement) {
	for _, c := range s.columns {
		if c.dataType.is("GEOMCOLLECTION") {
			c.dataType.output = "geometrycollection"
		}
		if at := c.attributes.find("SRID"); at >= 0 {
			c.dataType.output += " REF_SYSTEM_ID=" + c.attributes.at(at+1).source
			c.attributes[at].remove()
			c.attributes.at(at + 1).remove()
		}
		c.attributes.replace("VISIBLE", "")
		dropEnforced(c.attributes)
	}
	for _, key := range s.keys {
		options := indexOptions(key)
		options.replace("INVISIBLE", "IGNORED")
		options.replace("VISIBLE", "NOT IGNORED")
		dropEnforced(options)
	}
	for _, clause := range s.others {
		switch {
		case clause.at(0).is("ALTER") && clause.at(1).is("INDEX"):
			clause.from(3).replace("INVISIBLE", "IGNORED")
			clause.from(3).replace("VISIBLE", "NOT IGNORED")
		case clause.at(0).is("DROP") && clause.at(1).is("CHECK"):
			clause[1].output = "CONSTRAINT"
		}
	}
	leaveAlgorithmOpen(s)
}

// forMySQL rewrites what only MariaDB says.
func (t *Translation) forMySQL(s *statement) {
	if s.whole.at(1).is("OR") && s.whole.at(3).is("TABLE") {
		// The sink makes way for a new table itself.
		s.whole[1].remove()
		s.whole[2].remove()
	}
	for _, c := range s.columns {
		c.parenthesizeDefault()
		c.attributes.replace("PERSISTENT", "STORED")
		if c.dataType.is("JSON") && !t.Shown {
			c.keepJSONAsText(t.Collations.Map(jsonCollation))
		}
	}
	for _, key := range s.keys {
		replaceIgnored(indexOptions(key))
	}
	for _, clause := range s.others {
		if clause.at(0).is("ALTER") && clause.at(1).is("INDEX", "KEY") {
			clause[1].output = "INDEX"
			replaceIgnored(clause.from(3))
		}
	}
	leaveAlgorithmOpen(s)
}

func indexOptions(key phrase) phrase {
	if at := key.find("("); at >= 0 && key.find("FOREIGN") < 0 {
		return key[at+1:]
	}
	return nil
}

// dropEnforced leaves NOT ENFORCED, which has no equivalent.
func dropEnforced(p phrase) {
	if at := p.find("ENFORCED"); at >= 0 && !p.at(at-1).is("NOT") {
		p[at].remove()
	}
}

func replaceIgnored(p phrase) {
	switch at := p.find("IGNORED"); {
	case at < 0:
	case p.at(at - 1).is("NOT"):
		p[at-1].remove()
		p[at].output = "VISIBLE"
	default:
		p[at].output = "INVISIBLE"
	}
}

// leaveAlgorithmOpen lets the target choose, as the two kinds of server can do different things in place.
func leaveAlgorithmOpen(s *statement) {
	for _, clause := range s.others {
		chooseDefault(clause)
	}
	if len(s.keys) > 0 && !s.whole.at(0).is("ALTER") && s.whole.find("TABLE") < 0 {
		for i := range s.whole {
			chooseDefault(s.whole[i:])
		}
	}
}

func chooseDefault(option phrase) {
	value := option.from(1).after("=").at(0)
	if option.at(0).is("ALGORITHM", "LOCK") && value.is("INSTANT", "INPLACE", "NOCOPY", "NONE", "SHARED") {
		value.output = "DEFAULT"
	}
}

// parenthesizeDefault serves MySQL, which takes a call, or any default of a TEXT or BLOB, only as an expression.
func (c column) parenthesizeDefault() {
	at := c.attributes.find("DEFAULT")
	if at < 0 || c.attributes.at(at-1).is("COLLATE", "SERIAL", "COLUMN_FORMAT", "STORAGE") {
		return
	}
	first, next := c.attributes.at(at+1), c.attributes.at(at+2)
	large := c.dataType.is("TINYTEXT", "TEXT", "MEDIUMTEXT", "LONGTEXT", "TINYBLOB", "BLOB", "MEDIUMBLOB", "LONGBLOB", "JSON")
	isCall := first.kind == word && next.is("(")
	last := first
	switch {
	case first.is(clockFunctions...) && c.dataType.is("DATETIME", "TIMESTAMP"), first.is("NULL"), first.kind == symbol:
		return
	case isCall, large && first.kind == word && next.kind == quotedString:
		last = next.last()
	case !large, next.is("."), next.kind == quotedString:
		return
	}
	first.output = "(" + first.output
	last.output += ")"
}

// keepJSONAsText avoids MySQL's own JSON, which would reorder keys and respell numbers.
func (c column) keepJSONAsText(collation string) {
	c.dataType.output = "LONGTEXT CHARACTER SET utf8mb4 COLLATE " + collation
	if c.attributes.find("CHECK", "AS") >= 0 {
		return
	}
	end := c.attributes.find("FIRST", "AFTER")
	if end < 0 {
		end = len(c.attributes)
	}
	before := slices.Concat(phrase{c.dataType}, c.attributes)[end]
	before.last().output += " CHECK (json_valid(" + c.name.source + ")) "
}

// dropInlineReference removes what the source read and ignored.
func (c column) dropInlineReference() {
	start := c.attributes.find("REFERENCES")
	if start < 0 {
		return
	}
	rest := c.attributes.from(start + 1).afterName()
	for rest.at(0).is("(", "MATCH", "FULL", "PARTIAL", "SIMPLE", "ON", "DELETE", "UPDATE",
		"RESTRICT", "CASCADE", "SET", "NULL", "DEFAULT", "NO", "ACTION") {
		rest = rest[1:]
	}
	for _, t := range c.attributes[start : len(c.attributes)-len(rest)] {
		t.remove()
	}
}
