package mysqlddl

// volatileFunctions give another result on another connection or server, even under the writer's clock, zone
// and sql_mode. MySQL refuses most of them in a new column's default while it logs rows; MariaDB refuses none.
var volatileFunctions = []string{
	"CONNECTION_ID", "DATABASE", "DATE_FORMAT", "DAYNAME", "FOUND_ROWS", "LAST_INSERT_ID", "MONTHNAME", "RAND", "RANDOM_BYTES",
	"ROW_COUNT", "SCHEMA", "SESSION_USER", "SYSDATE", "SYSTEM_USER", "SYS_GUID", "USER", "UUID", "UUID_SHORT", "VERSION",
	"AES_DECRYPT", "AES_ENCRYPT", "WEEK", "YEARWEEK", // these follow settings that are not logged, as a division does
}

// fillsUnrepeatably reports whether an ALTER TABLE adds a column whose default gives other values elsewhere.
func (in *interpreter) fillsUnrepeatably() bool {
	p := newParser(in.text, in.settings)
	adding, depth := false, 0
	for p.token.kind != tokenEnd {
		switch t := p.advance(); {
		case t.is("("):
			depth++
		case t.is(")"):
			depth--
		case t.is("ADD"), t.is(",") && depth == 0:
			adding = t.is("ADD")
		case t.is("DEFAULT") && adding && p.atVolatileDefault():
			return true
		}
	}
	return false
}

func (p *parser) atVolatileDefault() bool {
	past := *p
	if past.columnDefault(); past.err != nil { // the word began something else, such as DEFAULT CHARSET
		return false
	}
	for within := *p; within.token.offset < past.token.offset; {
		t := within.token
		isCall := within.at(volatileFunctions...) && within.peek().is("(")
		if within.advance(); isCall || t.is("CURRENT_USER") || t.is("CURRENT_ROLE") || t.is("@") || t.is("/") {
			return true
		}
	}
	return false
}
