package mysqlddl

import "fmt"

// alterClauses reads what follows the name in ALTER TABLE. Commas are optional between table options and
// before a partition clause; the server has already checked that they are present elsewhere.
func (p *parser) alterClauses(a *alteration) {
	for ; !p.atEnd(); a.clauses++ {
		if !p.refuseVersioning() && !p.convertPartition(a) && !p.partitionClause(a) && !p.alterClause(a) && !p.tableOption(a) && !p.skipAlterClause() {
			p.unexpected("a clause of ALTER TABLE")
		}
		p.accept(",")
	}
}

func (p *parser) alterClause(a *alteration) bool {
	switch {
	case p.accept("ADD"):
		p.accept("COLUMN")
		columns, indexes, ifAbsent := len(a.columns), len(a.indexes), p.ifNotExists()
		if p.at("(") {
			p.parenthesizedList(func() { p.element(a) })
		} else {
			p.element(a)
		}
		if ifAbsent {
			a.makeConditional(columns, indexes)
		}
	case p.accept("CHANGE"):
		p.accept("COLUMN")
		p.redeclaration(a, true)
	case p.accept("MODIFY"):
		p.accept("COLUMN")
		p.redeclaration(a, false)
	case p.accept("DROP"):
		p.dropClause(a)
	case p.accept("RENAME"):
		p.renameClause(a)
	case p.accept("ALTER"):
		p.attributeClause(a)
	case p.accept("CONVERT", "TO"):
		var to textOptions
		if p.settings.MariaDB && a.defaults != to {
			p.fail(fmt.Errorf("%w which default wins, that of CONVERT TO or the other", errUnclear))
		}
		if !p.acceptCharset() {
			p.unexpected("CHARACTER SET")
		} else if !p.accept("DEFAULT") {
			to.charset = canonical(p.nameOrString())
		}
		if p.accept("COLLATE") {
			to.collation = canonical(p.nameOrString())
		}
		a.convertTo, a.defaults = &to, to
	default:
		return false
	}
	return true
}

// redeclaration reads what follows CHANGE or MODIFY. An IF EXISTS there is an IF NOT EXISTS for the column's keys.
func (p *parser) redeclaration(a *alteration, renames bool) {
	optional, indexes := len(a.optional), len(a.indexes)
	old := p.optionalName(a)
	name := old
	if renames {
		name = p.name()
	}
	if p.column(a, name, old); len(a.optional) > optional {
		a.makeConditional(len(a.columns), indexes)
	}
}

func (p *parser) dropClause(a *alteration) {
	switch {
	case p.accept("PRIMARY", "KEY"):
		a.dropIndexes = append(a.dropIndexes, primaryKey)
	case p.acceptAny("INDEX", "KEY"):
		a.dropIndexes = append(a.dropIndexes, p.optionalName(a))
	case p.accept("FOREIGN", "KEY"):
		a.dropForeignKeys = append(a.dropForeignKeys, p.optionalName(a))
	case p.accept("CONSTRAINT"):
		a.dropConstraints = append(a.dropConstraints, p.optionalName(a))
	case p.accept("CHECK"), p.acceptMariaDB("PERIOD", "FOR"), p.acceptMariaDB("PERIOD", "IF", "EXISTS", "FOR"):
		p.name()
	default:
		p.accept("COLUMN")
		a.dropColumns = append(a.dropColumns, p.optionalName(a))
		p.acceptAny("RESTRICT", "CASCADE")
	}
}

func (p *parser) renameClause(a *alteration) {
	pair := func() rename {
		from := p.optionalName(a)
		p.expect("TO")
		return rename{from, p.name()}
	}
	switch {
	case p.accept("COLUMN"):
		a.renameColumns = append(a.renameColumns, pair())
	case p.acceptAny("INDEX", "KEY"):
		a.renameIndexes = append(a.renameIndexes, pair())
	default:
		p.acceptAny("TO", "AS", "=")
		a.newName = p.tableName()
	}
}

// attributeClause reads an ALTER within ALTER TABLE.
func (p *parser) attributeClause(a *alteration) {
	switch {
	case p.acceptAny("INDEX", "KEY"):
		p.optionalName(a)
		p.acceptMariaDB("NOT")
		p.expectAny("VISIBLE", "INVISIBLE", "IGNORED")
	case p.acceptAny("CHECK", "CONSTRAINT"):
		p.name()
		p.accept("NOT")
		p.expect("ENFORCED")
	default:
		p.accept("COLUMN")
		switch column := p.optionalName(a); {
		case p.accept("SET", "VISIBLE"):
			a.visibility = append(a.visibility, visibilityClause{column, false})
		case p.accept("SET", "INVISIBLE"):
			a.visibility = append(a.visibility, visibilityClause{column, true})
		case p.accept("SET", "DEFAULT"):
			a.columnDefaults = append(a.columnDefaults, defaultClause{column, p.columnDefault()})
		default:
			p.expect("DROP", "DEFAULT")
			a.columnDefaults = append(a.columnDefaults, defaultClause{column, nil})
		}
	}
}

// partitionClause reads a clause on partitions or tablespaces, after which no other may come.
func (p *parser) partitionClause(a *alteration) bool {
	switch {
	case p.accept("EXCHANGE", "PARTITION"):
		p.name()
		p.expect("WITH", "TABLE")
		a.exchange, a.movesRows = p.tableName(), true
		return true
	case p.accept("DROP", "PARTITION"), p.accept("TRUNCATE", "PARTITION"), p.accept("DISCARD"):
		a.movesRows = true
	case p.accept("IMPORT"):
		a.movesRows, a.imports = true, true
	case p.at("ADD", "ANALYZE", "CHECK", "COALESCE", "OPTIMIZE", "REBUILD", "REORGANIZE", "REPAIR") && p.peek().is("PARTITION"):
	case p.accept("PARTITION", "BY"), p.accept("REMOVE", "PARTITIONING"), p.acceptAny("SECONDARY_LOAD", "SECONDARY_UNLOAD"):
	default:
		return false
	}
	p.skipPartitions()
	return true
}

func (p *parser) skipAlterClause() bool {
	if p.accept("ORDER", "BY") {
		p.list(func() {
			for p.name(); p.accept("."); {
				p.name()
			}
			p.acceptAny("ASC", "DESC")
		})
		return true
	}
	return p.skipAlgorithmAndLock() || p.accept("FORCE") || p.accept("DISABLE", "KEYS") || p.accept("ENABLE", "KEYS") ||
		p.accept("WITH", "VALIDATION") || p.accept("WITHOUT", "VALIDATION")
}

func (p *parser) skipAlgorithmAndLock() (found bool) {
	for p.acceptAny("ALGORITHM", "LOCK") {
		p.skipValue()
		found = true
	}
	return found
}
