package mysqlddl

import (
	"cmp"
	"fmt"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// element reads a column, index or constraint. The words that begin the last two are all reserved.
func (p *parser) element(a *alteration) {
	if p.period(a) {
		return
	}
	if !p.at("CONSTRAINT", "PRIMARY", "UNIQUE", "FOREIGN", "CHECK", "KEY", "INDEX", "FULLTEXT", "SPATIAL") {
		p.column(a, p.name(), "")
		return
	}
	constraint, first, ifAbsent := p.constraintName(), len(a.indexes), false
	switch {
	case p.accept("CHECK"):
		p.skipParentheses()
		p.acceptEnforcement()
	case p.accept("FOREIGN", "KEY"):
		ifAbsent = p.ifNotExists()
		indexName := p.indexName()
		key := p.references(a, p.columnNames())
		if key.Name = constraint; p.settings.MariaDB {
			key.Name = cmp.Or(constraint, indexName)
		}
		a.addForeignKey(key, indexName)
	case p.accept("PRIMARY", "KEY"):
		ifAbsent = p.ifNotExists()
		if name := cmp.Or(p.indexName(), constraint); name != "" && ifAbsent {
			p.fail(fmt.Errorf("%w whether IF NOT EXISTS finds a primary key called %q", errUnclear, name))
		}
		p.indexBody(a, indexClause{Index: change.Index{Name: primaryKey, Unique: true}})
	default:
		index := p.indexKind()
		p.acceptAny("KEY", "INDEX")
		ifAbsent = p.ifNotExists()
		index.Name = cmp.Or(p.indexName(), constraint)
		p.indexBody(a, index)
	}
	if ifAbsent {
		a.makeConditional(len(a.columns), first)
	}
}

func (p *parser) constraintName() string {
	if p.accept("CONSTRAINT") && !p.at("PRIMARY", "UNIQUE", "FOREIGN", "CHECK") {
		p.ifNotExists() // only a CHECK takes it
		return p.name()
	}
	return ""
}

func (p *parser) indexKind() indexClause {
	return indexClause{Index: change.Index{Unique: p.accept("UNIQUE")}, search: p.acceptAny("FULLTEXT", "SPATIAL")}
}

// indexName reads the optional name and structure that precede an index's parts.
func (p *parser) indexName() (name string) {
	if p.token.kind == tokenQuoted && p.token.text == "" {
		p.advance()
	} else if !p.at("(", "USING") {
		name = p.name()
	}
	if p.acceptAny("USING", "TYPE") {
		p.skipValue()
	}
	return name
}

func (p *parser) indexBody(a *alteration, index indexClause) {
	p.parenthesizedList(func() {
		var part change.IndexPart
		if p.at("(") {
			p.skipParentheses()
		} else {
			part.Column, part.Prefix = p.name(), int(p.optionalSize(0))
		}
		if p.acceptMariaDB("WITHOUT", "OVERLAPS") {
			p.fail(errOverlaps)
		}
		part.Descending = !p.accept("ASC") && p.accept("DESC")
		index.Parts = append(index.Parts, part)
	})
	a.indexes = append(a.indexes, index)
	p.skipWait()
	for {
		if p.accept("WITH", "PARSER") ||
			p.acceptAny("USING", "TYPE", "COMMENT", "KEY_BLOCK_SIZE", "ENGINE_ATTRIBUTE", "SECONDARY_ENGINE_ATTRIBUTE") {
			p.skipValue()
		} else if !p.acceptAny("VISIBLE", "INVISIBLE", "IGNORED") && !p.accept("NOT", "IGNORED") && !p.skipEngineOption() {
			return
		}
	}
}

func (p *parser) columnNames() (names []string) {
	p.parenthesizedList(func() {
		names = append(names, p.name())
		p.accept("ASC")
	})
	return names
}

// references reads a REFERENCES clause. Without parent columns it means the parent's primary key.
func (p *parser) references(a *alteration, columns []string) change.ForeignKey {
	p.expect("REFERENCES")
	key := change.ForeignKey{Columns: columns, Parent: p.tableNameIn(a.newName.Schema)}
	if p.at("(") {
		key.ParentColumns = p.columnNames()
	}
	if p.accept("MATCH") {
		p.expectAny("FULL", "PARTIAL", "SIMPLE")
	}
	for {
		switch {
		case p.accept("ON", "DELETE"):
			key.CascadesDelete = p.cascades()
		case p.accept("ON", "UPDATE"):
			key.NullsOnUpdate = p.accept("SET", "NULL")
			key.CascadesUpdate = key.NullsOnUpdate || p.cascades()
		default:
			return key
		}
	}
}

// cascades reads a referential action. InnoDB takes SET DEFAULT for RESTRICT.
func (p *parser) cascades() bool {
	if p.accept("CASCADE") || p.accept("SET", "NULL") {
		return true
	}
	if !p.accept("RESTRICT") && !p.accept("NO", "ACTION") && !p.accept("SET", "DEFAULT") {
		p.unexpected("a referential action")
	}
	return false
}

func (a *alteration) addForeignKey(key change.ForeignKey, indexName string) {
	index := change.Index{Name: cmp.Or(key.Name, indexName), Parts: partsOn(key.Columns...)}
	a.foreignKeys = append(a.foreignKeys, key)
	a.indexes = append(a.indexes, indexClause{Index: index, implicit: true})
}

func partsOn(columns ...string) []change.IndexPart {
	parts := make([]change.IndexPart, len(columns))
	for i, column := range columns {
		parts[i].Column = column
	}
	return parts
}
