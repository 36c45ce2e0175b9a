package mysqlddl

import (
	"fmt"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// inlineKeys is the indexes that a column declares on itself.
type inlineKeys struct{ primary, unique bool }

// column reads the declaration that follows a column's name, and adds it and its keys to a.
func (p *parser) column(a *alteration, name, replaces string) {
	c := columnClause{Column: change.Column{Name: name, Nullable: true}, replaces: replaces}
	var keys inlineKeys
	if p.accept("SERIAL") {
		c.Type, c.Unsigned = change.BigInt, true
		c.Nullable, c.AutoIncrement, keys.unique = false, true, true
	} else {
		p.columnType(&c)
	}
	for more := true; more; {
		if p.at("DEFAULT") && p.peek().kind == tokenString {
			c.shownDefault = p.peek()
		}
		more = !p.refuseVersioning() && p.columnAttribute(&c, &keys) || p.skipColumnAttribute()
	}
	if c.Generated && p.settings.MariaDB {
		c.Nullable = true
	}
	if keys.primary {
		a.indexes = append(a.indexes, indexClause{Index: change.Index{Name: primaryKey, Unique: true, Parts: partsOn(name)}})
	}
	if keys.unique && (!keys.primary || !p.settings.MariaDB) {
		a.indexes = append(a.indexes, indexClause{Index: change.Index{Unique: true, Parts: partsOn(name)}})
	}
	if p.at("REFERENCES") {
		if key := p.references(a, []string{name}); !p.settings.before(90000) {
			a.addForeignKey(key, "")
		}
	}
	if c.first = p.accept("FIRST"); !c.first && p.accept("AFTER") {
		c.after = p.name()
	}
	if !p.atEnd() && !p.at(",", ")", "PARTITION", "REMOVE") {
		p.unexpected(fmt.Sprintf("an attribute of column %q", name))
	}
	a.columns = append(a.columns, c)
}

// columnAttribute reads an attribute that bears on the definition. Of two that conflict, the later wins.
func (p *parser) columnAttribute(c *columnClause, keys *inlineKeys) bool {
	switch {
	case p.accept("NULL"):
		c.Nullable = true
	case p.accept("NOT", "NULL"):
		c.Nullable = false
	case p.accept("AUTO_INCREMENT"):
		c.AutoIncrement, c.Nullable = true, c.Nullable && p.shown
	case p.accept("SERIAL", "DEFAULT", "VALUE"):
		c.AutoIncrement, c.Nullable, keys.unique = true, false, true
	case p.accept("PRIMARY", "KEY"), p.accept("KEY"):
		c.Nullable, keys.primary = false, true
	case p.accept("UNIQUE"):
		p.accept("KEY")
		keys.unique = true
	case p.accept("DEFAULT"):
		c.Default = p.columnDefault()
	case p.accept("COLLATE"):
		c.text.collation = canonical(p.nameOrString())
	case p.accept("GENERATED", "ALWAYS", "AS"), p.accept("AS"):
		p.skipParentheses()
		c.Generated, c.Virtual = true, p.accept("VIRTUAL") || !p.accept("STORED") && !p.acceptMariaDB("PERSISTENT")
	case p.accept("VISIBLE"):
		c.Invisible = false
	case p.accept("INVISIBLE"):
		c.Invisible = true
	default:
		return false
	}
	return true
}

func (p *parser) skipColumnAttribute() bool {
	switch {
	case p.accept("ON", "UPDATE"):
		p.columnDefault()
	case p.acceptAny("COMMENT", "COLUMN_FORMAT", "STORAGE", "SRID", "ENGINE_ATTRIBUTE", "SECONDARY_ENGINE_ATTRIBUTE"):
		p.skipValue()
	case p.at("CONSTRAINT", "CHECK"):
		p.constraintName()
		p.expect("CHECK")
		p.skipParentheses()
	default:
		return p.acceptEnforcement() || p.accept("NOT", "SECONDARY") ||
			p.skipCompression() || p.acceptMariaDB("WITHOUT", "SYSTEM", "VERSIONING") || p.skipEngineOption()
	}
	return true
}

func (p *parser) acceptEnforcement() bool { return p.accept("ENFORCED") || p.accept("NOT", "ENFORCED") }
