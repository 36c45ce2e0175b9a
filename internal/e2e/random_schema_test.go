package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// columnType is a type with values at its edges.
type columnType struct {
	sql    string
	values []string
}

var columnTypes = []columnType{
	{"TINYINT", []string{"-128", "127", "0"}},
	{"MEDIUMINT UNSIGNED", []string{"16777215", "8388608", "0"}},
	{"BIGINT UNSIGNED", []string{"18446744073709551615", "9223372036854775808", "1"}},
	{"DECIMAL(30,10)", []string{"-99999999999999999999.9999999999", "0.0000000001", "0"}},
	{"FLOAT", []string{"3.402823e38", "0.1", "-1.17549435e-38", "16777217"}},
	{"DOUBLE", []string{"1.7976931348623157e308", "5e-324", "0.1e0"}},
	{"BIT(13)", []string{"b'1111111111111'", "b'0'", "b'100000000'"}},
	{"CHAR(5)", []string{"''", "'a '", "'A'", "'😀'"}},
	{"VARCHAR(20) CHARACTER SET latin1", []string{"'é'", "_latin1 0x81", `'\\\'\0'`, "'e '"}},
	{"VARCHAR(300) CHARACTER SET utf16", []string{"'𝄞'", "REPEAT('ā', 300)", "''"}},
	{"BINARY(4)", []string{"0x00", "0x2000", "0xFF275C"}},
	{"MEDIUMBLOB", []string{"''", "REPEAT(0x00FF, 300)", "0x27"}},
	{"TEXT", []string{"''", "'NULL'", "REPEAT('é', 200)"}},
	{"DATE", []string{"'0000-00-00'", "'9999-12-31'", "'2023-02-31'"}},
	{"DATETIME(3)", []string{"'1000-01-01 00:00:00.001'", "'2001-00-00 01:02:03'", "'9999-12-31 23:59:59.999'"}},
	{"TIMESTAMP(6)", []string{"'2038-01-18 03:14:07.999999'", "'1970-01-02 00:00:01'", "'0000-00-00 00:00:00'"}},
	{"TIME(2)", []string{"'-838:59:59'", "'-00:00:00.01'", "'24:00:00'"}},
	{"YEAR", []string{"0", "1901", "2155"}},
	{"ENUM('', 'b', 'a''')", []string{"1", "2", "3"}},
	{"SET('x', 'y', 'z')", []string{"0", "5", "7"}},
	{"JSON", []string{"'null'", `'{"a": [1.0, 18446744073709551615], "é": "\\""}'`, "'[]'"}},
	{"GEOMETRY", []string{"POINT(1.5, -2)", "ST_GeomFromText('LINESTRING(0 0, 1 1)', 4326)"}},
}

// keyType is the type of the column k. Its expression makes distinct values from distinct numbers,
// put in for #, in an order that is not theirs.
type keyType struct{ sql, indexed, expression string }

const prefixOfK = "k(8)"

var keyTypes = []keyType{
	{"BIGINT UNSIGNED", "k", "18446744073709551615 - # * 7"},
	{"VARCHAR(30)", "k", "CONCAT(ELT(1 + # % 4, 'a', 'É', 'B', 'e'), #)"},
	{"VARCHAR(30) COLLATE utf8mb4_general_ci", "k DESC", "CONCAT(#, REPEAT(' ', # % 3))"},
	{"VARCHAR(30) CHARACTER SET latin1", prefixOfK, "CONCAT(#, 'ü and a long tail')"},
	{"VARBINARY(16)", "k", "UNHEX(MD5(#))"},
	{"DECIMAL(12,3)", "k", "(500 - #) / 8"},
	{"DOUBLE", "k", "(500 - #) / 7e0"},
	{"DATETIME(6)", "k", "TIMESTAMP'2020-01-01 00:00:00' - INTERVAL # * 1001 MICROSECOND"},
}

// keyShapes take the indexed form of k. A foreign key can refer to the first.
var keyShapes = []string{
	"PRIMARY KEY (id), KEY (%s)",
	"PRIMARY KEY (%s), KEY (id)",
	"PRIMARY KEY (shard, %s), KEY (id)",
	"UNIQUE (%s), KEY (id)",
	"KEY (id), KEY (%s)",
}

// reshaped is the shape of a table whose primary key DDL has changed.
const reshaped = -1

type randomColumn struct {
	name string
	columnType
}

// randomTable has the columns id, shard, k, seat, ref and pad, which stay, and others that DDL changes.
type randomTable struct {
	name      string
	key       keyType
	shape     int
	rows      int // at first; ids are drawn from a little more than that
	padding   int
	columns   []randomColumn
	reference string // the name of its foreign key, if it has one
}

// schema makes random statements. It tracks only enough of the tables for most of them to succeed.
type schema struct {
	dice   *rand.Rand
	tables []*randomTable
	names  int
}

func (s *schema) newName(prefix string) string {
	s.names++
	return fmt.Sprint(prefix, s.names)
}

func (s *schema) oneIn(n int) bool { return s.dice.IntN(n) == 0 }

func (s *schema) newColumn() randomColumn {
	return randomColumn{s.newName("c"), pick(s.dice, columnTypes...)}
}

// createTable returns the statements that create and fill a table.
func (s *schema) createTable() []string {
	t := &randomTable{
		name: s.newName("t"), key: pick(s.dice, keyTypes...), shape: max(0, s.dice.IntN(len(keyShapes)+2)-2),
		rows: pick(s.dice, 8, 40, 400, 1500), padding: pick(s.dice, 0, 100, 2000),
	}
	parts := []string{"id INT NOT NULL", "shard INT NOT NULL", "k " + t.key.sql + " NOT NULL", "seat INT", "ref INT", "pad BLOB"}
	for range s.dice.IntN(5) {
		column := s.newColumn()
		t.columns, parts = append(t.columns, column), append(parts, column.name+" "+column.sql)
	}
	// ref has an index of its own, as a copy cannot tell one that the server made for a foreign key, and may rename.
	parts = append(parts, fmt.Sprintf(keyShapes[t.shape], t.key.indexed), "KEY (ref)")
	if s.oneIn(2) {
		parts = append(parts, pick(s.dice, "UNIQUE (seat)", "UNIQUE (shard, seat)", "UNIQUE ((ABS(seat)))"))
	}
	if s.oneIn(4) {
		parts = append(parts, "twice BIGINT AS (seat * 2) "+pick(s.dice, "VIRTUAL", "STORED"))
	}
	s.tables = append(s.tables, t)
	if parent := s.parent(); parent != nil && !s.oneIn(3) {
		t.reference = s.newName("fk")
		parts = append(parts, s.foreignKey(t.reference, parent))
	}
	statements := []string{"SET foreign_key_checks = 1", fmt.Sprintf("CREATE TABLE %s (%s)", t.name, strings.Join(parts, ", "))}
	for quarter := range 4 {
		statements = append(statements, s.insertRange(t, 1+quarter*t.rows/4, t.rows/4))
	}
	return statements
}

// parent returns a table that a foreign key can refer to, or nil.
func (s *schema) parent() *randomTable {
	able := slices.DeleteFunc(slices.Clone(s.tables), func(t *randomTable) bool { return t.shape != 0 })
	if len(able) == 0 {
		return nil
	}
	return pick(s.dice, able...)
}

func (s *schema) foreignKey(name string, parent *randomTable) string {
	action := func() string { return pick(s.dice, "CASCADE", "CASCADE", "SET NULL", "RESTRICT") }
	return fmt.Sprintf("CONSTRAINT %s FOREIGN KEY (ref) REFERENCES %s (id) ON DELETE %s ON UPDATE %s", name, parent.name, action(), action())
}

// alter returns DDL, and what to note if it succeeds.
func (s *schema) alter() (statement string, succeeded func()) {
	t := pick(s.dice, s.tables...)
	alter := "ALTER TABLE " + t.name + " "
	place := pick(s.dice, "", " FIRST", " AFTER id", " AFTER pad")
	if t.key.indexed == prefixOfK {
		alter += "ALGORITHM = COPY, " // or the source's own ROLLBACK would cut keys short: see dialect.Server.CutsKeys
	}
	switch choice := s.dice.IntN(14); {
	case choice < 3 && len(t.columns) > 0:
		i := s.dice.IntN(len(t.columns))
		old, name := t.columns[i], s.newName("c")
		if choice == 0 {
			return alter + "DROP " + old.name, func() { t.columns = slices.Delete(t.columns, i, i+1) }
		}
		return alter + "CHANGE " + old.name + " " + name + " " + old.sql + place, func() { t.columns[i].name = name }
	case choice == 3:
		name := s.newName("t")
		return "RENAME TABLE " + t.name + " TO " + name, func() { t.name = name }
	case choice == 4:
		other := pick(s.dice, s.tables...)
		return fmt.Sprintf("RENAME TABLE %[1]s TO spare, %[2]s TO %[1]s, spare TO %[2]s", t.name, other.name),
			func() { t.name, other.name = other.name, t.name }
	case choice == 5 && len(s.tables) > 2:
		return "DROP TABLE " + t.name, func() { s.tables = slices.DeleteFunc(s.tables, func(o *randomTable) bool { return o == t }) }
	case choice == 6:
		return "TRUNCATE " + t.name, func() {}
	case choice == 7 && t.reference != "":
		return alter + "DROP FOREIGN KEY " + t.reference, func() { t.reference = "" }
	case choice <= 8 && t.reference == "" && s.parent() != nil:
		name := s.newName("fk")
		return alter + "ADD " + s.foreignKey(name, s.parent()), func() { t.reference = name }
	case choice == 9:
		return alter + pick(s.dice, "DROP PRIMARY KEY", "DROP PRIMARY KEY, ADD PRIMARY KEY (shard, id)", "ADD PRIMARY KEY (id)"),
			func() { t.shape = reshaped }
	case choice == 10:
		index := s.newName("i")
		return alter + pick(s.dice, "ADD UNIQUE "+index+" (seat, id)", "ADD KEY "+index+" (seat)", "MODIFY seat BIGINT"+place, "FORCE"), func() {}
	}
	column := s.newColumn()
	return alter + "ADD " + column.name + " " + column.sql + place, func() { t.columns = append(t.columns, column) }
}
