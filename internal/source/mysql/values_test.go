package mysql

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

// valueCase is a column type, and pairs of an SQL expression and the bytes that it must become.
type valueCase struct {
	column string
	pairs  []string
}

// same is for values that are written as they are stored.
func same(column string, values ...string) valueCase {
	c := valueCase{column: column}
	for _, value := range values {
		c.pairs = append(c.pairs, literal(value), value)
	}
	return c
}

func pairs(column string, pairs ...string) valueCase { return valueCase{column, pairs} }

func float(f float32) string {
	return string(binary.LittleEndian.AppendUint32(nil, math.Float32bits(f)))
}

func double(f float64) string {
	return string(binary.LittleEndian.AppendUint64(nil, math.Float64bits(f)))
}

func members(count int) string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("'m%d'", i+1)
	}
	return "(" + strings.Join(names, ",") + ")"
}

func numberCases() []valueCase {
	nines, negativeZero := func(n int) string { return strings.Repeat("9", n) }, math.Copysign(0, -1)
	return []valueCase{
		pairs("YEAR", "0", "0", "1901", "1901", "2155", "2155"),
		same("TINYINT", "-128", "127", "0"), same("TINYINT UNSIGNED", "255"),
		same("SMALLINT", "-32768", "32767"), same("SMALLINT UNSIGNED", "65535"),
		same("MEDIUMINT", "-8388608", "8388607", "-1"), same("MEDIUMINT UNSIGNED", "16777215"),
		same("INT", "-2147483648", "2147483647"), same("INT UNSIGNED", "4294967295"),
		same("BIGINT", "-9223372036854775808", "9223372036854775807"), same("BIGINT UNSIGNED", "18446744073709551615"),
		same("INT(6) ZEROFILL", "0", "42", "4294967295"),
		pairs("BIT", "0", "0", "1", "1"), pairs("BIT(9)", "257", "257"), pairs("BIT(64)", "~0", "18446744073709551615"),
		pairs("ENUM('2','1','')", "'1'", "2", "''", "3", "'absent'", "0"), pairs("ENUM"+members(300), "'m300'", "300"),
		pairs("SET('a','b')", "''", "0", "'b,a'", "3"), pairs("SET"+members(17), "'m17'", "65536"),
		pairs("SET"+members(64), "'m1,m64'", "9223372036854775809"),
		same("DECIMAL", "0", "-9999999999"), same("DECIMAL(1,1)", "-0.5", "0.0"), same("DECIMAL(65,0)", nines(65), "-"+nines(65)),
		same("DECIMAL(65,30)", nines(35)+"."+nines(30), "-0."+strings.Repeat("0", 29)+"1"),
		same("DECIMAL(30,30)", "-0."+nines(30)), same("DECIMAL(18,9)", "-100000000.000000001", "10.100000000"),
		same("DECIMAL(8,2) ZEROFILL", "0.00", "0.50", "100.00"), pairs("DECIMAL(4,2)", "-0.001", "0.00"),
		pairs("FLOAT", "3.4028234e38", float(math.MaxFloat32), "1.4e-45", float(math.SmallestNonzeroFloat32),
			"1.0000001", float(1.0000001), "-1e-60", float(float32(negativeZero))),
		pairs("FLOAT(9,4)", "1234.5678", float(1234.5678)), pairs("FLOAT ZEROFILL", "0.1", float(0.1)),
		pairs("DOUBLE", "-1.7976931348623157e308", double(-math.MaxFloat64), "4.9e-324", double(math.SmallestNonzeroFloat64),
			"0.1e0 + 0.2e0", double(0.30000000000000004)),
		pairs("DOUBLE(10,2)", "0.25", double(0.25)),
	}
}

func timeCases() []valueCase {
	cases := []valueCase{
		same("DATE", "0000-00-00", "2020-00-05", "2021-02-31", "0001-01-01", "9999-12-31"),
		same("DATETIME", "0000-00-00 00:00:00", "2021-02-31 01:02:03", "9999-12-31 23:59:59"),
		pairs("TIMESTAMP NULL", "0", "0000-00-00 00:00:00", "'1970-01-01 02:00:01'", "1970-01-01 00:00:01",
			"'2038-01-19 05:14:07'", "2038-01-19 03:14:07"),
		pairs("TIMESTAMP(1) NULL", "'0000-00-00 00:00:00.5'", "0000-00-00 00:00:00.0"),
		same("TIME", "-838:59:59", "838:59:59", "00:00:00", "-00:00:01"),
	}
	for scale := 1; scale <= 6; scale++ {
		least, most, zero := ".000000"[:scale]+"1", ".999999"[:scale+1], ".000000"[:scale+1]
		cases = append(cases,
			same(fmt.Sprintf("DATETIME(%d)", scale), "9999-12-31 23:59:59"+most, "1000-01-01 00:00:00"+least),
			same(fmt.Sprintf("TIME(%d)", scale), "-00:00:00"+least, "-838:59:58"+most, "100:00:00"+least, "-01:00:00"+zero),
			pairs(fmt.Sprintf("TIMESTAMP(%d) NULL", scale), "0", "0000-00-00 00:00:00"+zero,
				"'2024-03-01 01:00:00"+least+"'", "2024-02-29 23:00:00"+least))
	}
	return cases
}

func stringCases() []valueCase {
	return []valueCase{
		pairs("CHAR(4)", "' a  '", " a", "''", "", "'é😀'", "é😀"), same("CHAR(255)", strings.Repeat("😀", 255)), same("CHAR(0)", ""),
		pairs("CHAR(3) CHARSET utf16", "'a '", "\x00a"), pairs("CHAR(3) CHARSET utf32", "'† '", "\x00\x00\x20\x20"),
		pairs("CHAR(3) CHARSET ucs2", "'†'", "\x20\x20"),
		pairs("VARCHAR(5) CHARSET latin1", "'é '", "\xe9 "), pairs("VARCHAR(5) CHARSET sjis", "'表'", "\x95\x5c"),
		same("VARCHAR(5) CHARSET utf8mb3", "é"), same("VARCHAR(300)", "", "'\\\x00", strings.Repeat("x", 127)),
		pairs("BINARY(4)", "''", "\x00\x00\x00\x00", "0xAB00", "\xab\x00\x00\x00", "'a '", "a \x00\x00"),
		pairs("BINARY(255)", "'a'", "a"+strings.Repeat("\x00", 254)), pairs("VARBINARY(4)", "0xFF00", "\xff\x00"),
		same("TINYTEXT", "a "), pairs("TEXT CHARSET cp1251", "'я'", "\xff"), same("MEDIUMTEXT", "é"), same("LONGTEXT", ""),
		same("TINYBLOB", "a"), same("BLOB", ""), same("MEDIUMBLOB", "b"), pairs("LONGBLOB", "0xFB00", "\xfb\x00"),
		pairs("POINT", "ST_GeomFromText('POINT(1 2)', 3857)", "\x11\x0f\x00\x00\x01\x01\x00\x00\x00"+double(1)+double(2)),
		same("JSON", "null", `{"a": [1, 1.0, "é😀", 18446744073709551615], "bb": {}}`, `"`+strings.Repeat("j", 200)+`"`),
		same("VARCHAR(9) INVISIBLE", "hidden"),
	}
}

// bothWays returns a table's rows, having checked that the stream, a pull and a scan agree on them.
func (f *fixture) bothWays(table string, from source.Point) []change.Image {
	f.Helper()
	streamed, pulled := f.read(from).committed, f.pull(table, source.KeyRange{})
	scanned := f.scan(table)
	if len(streamed.rows) != len(pulled) || len(scanned) != len(pulled) {
		f.Fatalf("%d rows streamed, %d pulled, %d scanned; faults: %v", len(streamed.rows), len(pulled), len(scanned), streamed.causes)
	}
	for i, image := range pulled {
		if !bytes.Equal(streamed.rows[i].After, image) || !bytes.Equal(scanned[i], image) {
			f.Fatalf("row %d\nstreamed %.3000q\npulled   %.3000q\nscanned  %.3000q", i, streamed.rows[i].After, image, scanned[i])
		}
	}
	return pulled
}

func (f *fixture) scan(table string) (images []change.Image) {
	f.Helper()
	view, err := f.driver.Snapshot(f.Context(), []*change.Table{f.table(table)}, func(source.Point) {})
	must(f, err)
	defer func() { must(f, view.Close()) }()
	must(f, view.Scan(f.Context(), f.table(table), func(image change.Image) error {
		images = append(images, bytes.Clone(image))
		return nil
	}))
	return images
}

func TestEveryTypeHasItsBytes(t *testing.T) {
	for _, metadata := range []string{"MINIMAL", "FULL"} {
		t.Run(metadata, func(t *testing.T) {
			f := newFixture(t, withGTIDs)
			f.setGlobal("binlog_row_metadata", metadata)
			cases := slices.Concat(numberCases(), timeCases(), stringCases())
			cases = append(cases, pairs("CHAR(4) COLLATE utf8mb4_0900_bin", "'a '", "a"), pairs("DOUBLE", "-0e0", double(math.Copysign(0, -1))),
				pairs("TIMESTAMP(1) NULL", "'1970-01-01 02:00:00.5'", "0000-00-00 00:00:00.0"))
			if f.version() >= 90000 {
				cases = append(cases, pairs("VECTOR(2)", "TO_VECTOR('[1, 0.1]')", float(1)+float(0.1)), same("TEXT CHARSET ascii", "z"))
			}
			f.checkValues(cases)
		})
	}
}

func (f *fixture) checkValues(cases []valueCase) {
	create, inserts := "CREATE TABLE t (id INT PRIMARY KEY", "SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+02:00';"
	type cell struct {
		column int
		want   string
	}
	var cells []cell
	for i, c := range cases {
		create += fmt.Sprintf(", c%d %s", i, c.column)
		for j := 0; j < len(c.pairs); j += 2 {
			inserts += fmt.Sprintf("INSERT INTO t (id, c%d) VALUES (%d, %s);\n", i, len(cells), c.pairs[j])
			cells = append(cells, cell{i + 1, c.pairs[j+1]})
		}
	}
	from := f.create(create + ")")
	f.run(inserts)
	rows := f.bothWays("t", from)
	for i, c := range cells {
		if got := rows[i].Values(nil)[c.column]; got == nil || string(got) != c.want {
			f.Errorf("%.40s: got %q, want %q", cases[c.column-1].column, got, c.want)
		}
	}
}

func TestRandomNumbersAgree(t *testing.T) { onBothKinds(t, testRandomNumbers) }

func testRandomNumbers(f *fixture) {
	from := f.create("CREATE TABLE t (id INT PRIMARY KEY, f FLOAT, d DOUBLE, e DOUBLE, m DOUBLE(20,7), n DECIMAL(41,13))")
	random := rand.New(rand.NewPCG(1, 2))
	var rows []string
	for id := range 3000 {
		scaled := func(exponents int) string {
			return strconv.FormatFloat(random.NormFloat64()*math.Pow10(random.IntN(2*exponents)-exponents), 'e', -1, 64)
		}
		rows = append(rows, fmt.Sprintf("(%d,%s,%s,%s,%s,%s)", id, scaled(37), scaled(307), scaled(20), scaled(10), scaled(26)))
	}
	f.run("INSERT INTO t VALUES " + strings.Join(rows, ","))
	if got := len(f.bothWays("t", from)); got != len(rows) {
		f.Fatalf("got %d rows", got)
	}
}

func TestGeneratedAndHiddenColumns(t *testing.T) {
	f := newFixture(t, withGTIDs)
	from := f.create(`SET sql_generate_invisible_primary_key = ON;
		CREATE TABLE t (twice BIGINT AS (a * 2), a INT, shout TEXT AS (UPPER(s)) STORED, s VARCHAR(9), tags JSON,
			KEY ((LOWER(s))), KEY ((CAST(tags AS UNSIGNED ARRAY))));
		ALTER TABLE t ADD last INT UNSIGNED`)
	f.root("SET GLOBAL show_gipk_in_create_table_and_information_schema = OFF")
	defer f.root("SET GLOBAL show_gipk_in_create_table_and_information_schema = ON")
	f.driver = connect(t, f.server.Port, "cdc", password)
	f.create("INSERT INTO t (a, s, tags, last) VALUES (4, 'x', '[1]', 7)")
	wantLines(t, showAll(f.bothWays("t", from)), "1,8,4,X,x,[1],7")
}

func TestLongRows(t *testing.T) {
	f := newFixture(t, withGTIDs)
	from := f.create("CREATE TABLE t (id INT PRIMARY KEY, b LONGBLOB)")
	const packet = 1<<24 - 1
	// The middle ones fill a packet exactly: as an event, and as a result.
	sizes := []int{200_000, packet - 45, packet - 6, packet + 100}
	for id, size := range sizes {
		f.run(fmt.Sprintf("INSERT INTO t VALUES (%d, REPEAT('x', %d))", id, size))
	}
	for i, image := range f.bothWays("t", from) {
		if got := len(image.Values(nil)[1]); got != sizes[i] {
			f.Errorf("got %d bytes, want %d", got, sizes[i])
		}
	}
	if peak := f.read(from).peakQuota; peak < 2*packet {
		f.Errorf("only %d bytes were counted for an event and its image", peak)
	}
}

func TestRowLargerThanTheQuotaLeavesRoom(t *testing.T) {
	f := newFixture(t, withGTIDs)
	from := f.create("CREATE TABLE t (b LONGBLOB)")
	f.run("INSERT INTO t VALUES (REPEAT('x', 2000000))")
	f.quota.SetLimit(1 << 20)
	if r := f.read(from); len(r.committed.rows) != 1 || r.peakQuota != f.quota.Limit()/2 {
		t.Errorf("got %d rows, with %d bytes of the quota taken", len(r.committed.rows), r.peakQuota)
	}
}
