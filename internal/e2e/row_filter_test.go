package e2e

import (
	"database/sql"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/memquota"
	"github.com/tailrace-cdc/tailrace/internal/shape/rowfilter"
	"github.com/tailrace-cdc/tailrace/internal/source"
	mysqlsource "github.com/tailrace-cdc/tailrace/internal/source/mysql"
)

const filteredTable = `SET time_zone = '+00:00', sql_mode = '';
	CREATE TABLE t (id INT PRIMARY KEY, i INT, u BIGINT UNSIGNED, d DECIMAL(12,3), f FLOAT, x DOUBLE, b BIT(8), y YEAR,
		ai VARCHAR(20) COLLATE utf8mb4_0900_ai_ci, ci VARCHAR(20) COLLATE utf8mb4_general_ci, cs VARCHAR(20) COLLATE utf8mb4_bin, l1 CHAR(20) CHARSET latin1,
		raw VARBINARY(20), e ENUM('new', 'Paid', '3'), s SET('a', 'b', 'c'), day DATE, at DATETIME(3), ts TIMESTAMP NULL, span TIME, doc JSON) CHARSET utf8mb4;
	INSERT INTO t VALUES
		(1, 0, 0, 0, 0, 0, 0, 0, '', '', '', '', '', 'new', '', '0000-00-00', '0000-00-00', 0, 0, '{}'),
		(2, -7, 18446744073709551615, -1.5, 0.1, 0.1, 255, 2155, 'Été', 'Été', 'Été', 'Été', 'Été', 'Paid', 'a,c', '2024-02-29', '2024-02-29 23:59:59.999',
			'2024-02-29 23:00:00', '-01:00:00', '{"k": "Été", "n": 2}'),
		(3, 7, 18446744073709551614, 10.25, 1.5, 1e100, 1, 2024, 'ete ', 'ete ', 'ete ', 'ete', 'ete ', '3', 'b', '2024-03-01', '2024-03-01', '2024-03-01', '100:00:00', '{"k": "ete", "n": 2.5}'),
		(4, 12, 5, 100, 3, -3, 2, 1999, '12abc', 'ETE', 'a_c%', 'ß', 'ETE', 'new', 'a', '1999-12-31', '1999-12-31 12:00:00', '1999-12-31 12:00:00', '12:00:00', '{"k": null, "n": "2"}');
	INSERT INTO t (id) VALUES (5);
	INSERT INTO t (id, i, u, ai, ci, cs, l1, raw, doc) VALUES
		(6, 7, 9007199254740993, ' ete', ' ete', ' ete', ' ete', ' ete', '{"k": " ete", "n": "1", "o": {"bb": [1.0, 1e100, "\\"é\\n"], "c": true}}'),
		(7, 1, 9007199254740992, 'ete\t', 'ete\t', 'ete \t', 'ete\t', 'ete\t', JSON_OBJECT('k', DATE '2024-01-01', 'n', 10.50, 'o', JSON_ARRAY(1.10)));
	INSERT INTO t (id, ci, cs, doc) VALUES (8, 'ß', CONCAT('ete', _utf8mb4 0xC2A0), '{"k": "ete ", "n": 1e2}'), (9, 'ss ', ' ', '{"k": "ETE", "K": ""}')`

var conditions = strings.Split(strings.ReplaceAll(`i; NOT i; i > 0; i = '7'; i <=> NULL; i IS NULL; i IS NOT TRUE; i IN (7, NULL); i NOT IN (7, NULL); i NOT IN (7, 0); i BETWEEN -7 AND 7
i NOT BETWEEN 0 AND 7; i % 4 = 3; i % 4 = -3; i DIV 2 = 3; i / 2 = 3.5; i / 0 IS NULL; -i = 7; i & 4; i << 1 = 14; i > 0 XOR id > 3; ABS(i) = 7; SIGN(i) < 0; MOD(i, 5) = 2
u = 18446744073709551615; u = '18446744073709551615'; u > -1; u > i; BIT_COUNT(u) = 2; d = 10.25; d = '10.25'; d > i; d * 2 = -3; ROUND(d) = -2; FLOOR(d) = -2; CEIL(d) = 11
TRUNCATE(d, 1) = 10.2; f = 0.1; f = 1.5; x = 0.1; x > 1e99; f > x; b = 255; b & 1; b = b'10'; y = 2024; y > 2000; y = 0
ai = 'ete'; ai = 'ete '; ci = 'ete'; cs = 'ete'; cs = 'été'; l1 = 'ete'; l1 = 'été '; l1 > 'f'; raw = 'ete'; raw = 'ETE'; ai <> ''; ci IN ('ete', ''); cs NOT IN ('ete'); ci < 'f'
ci BETWEEN 'a' AND 'ete'; ai = 12; ci = cs; ai = 'ete' COLLATE utf8mb4_bin; ci COLLATE utf8mb4_bin = 'ETE'; ai LIKE 'et%'; ai NOT LIKE 'et%'; ci LIKE '_te'; cs LIKE 'a\_c\%'
cs LIKE 'É%'; l1 LIKE 'é%'; raw LIKE 'e%'; ai REGEXP '^et'; cs NOT REGEXP '^E'; LENGTH(ai) = 5; CHAR_LENGTH(ai) = 3; LENGTH(l1) = 3; LOWER(cs) = 'été'; UPPER(cs) = 'ETE'
LEFT(cs, 1) = 'É'; RIGHT(ai, 2) = 'BC'; SUBSTRING(ci, 2, 1) = 'T'; TRIM(ai) = 'ete'; CONCAT(ai, '-', i) = 'ete--7'; COALESCE(ai, 'x') = 'x'; IFNULL(i, 7) = 7; ISNULL(d)
IF(i > 0, ai, 'no') = 'NO'; CASE WHEN i > 7 THEN 0 ELSE 1 END; CRC32(id) % 2 = 0; CRC32(ai) % 2 = 0; MD5(cs) < '8'; HEX(raw) = '455445'; raw = UNHEX('455445'); ASCII(cs) = 97
e = 'paid'; e = '3'; e IN ('new', 'x'); e > 'o'; e LIKE 'p%'; e IS NULL; s = 'a,c'; s = ''; s LIKE '%a%'
day = '2024-02-29'; day < '2024-03-01'; day >= '2024-02-29 00:00:01'; at > '2024-02-29 23:59:59.998'; at = '2024-03-01'; at BETWEEN '2000-01-01' AND '2024-02-29'; at > day; ts < at
day IN ('2024-03-01', '1999-12-31'); day IS NULL; ts >= '2024-02-29 23:00:00'; DATE(at) = '2024-02-29'; YEAR(day) = 2024; MONTH(at) = 2; DAY(ts) = 29; QUARTER(day) = 4; HOUR(ts) = 23
MINUTE(at) = 59; WEEKDAY(day) = 3; DAYOFWEEK(day) = 6; YEAR(day) = 0; day > DATE '2000-01-01'; span < '00:00:00'; span > '24:00:00'; span = '12:00'
doc->>'$.k' = 'ete'; doc->>'$.k' = 'été'; doc->'$.n' = 2; doc->'$.n' > 2; doc->>'$.n' = 2; doc->'$.k' IS NULL; doc->'$.k' = 'ete'; JSON_EXTRACT(doc, '$.n') = '2'
ci = ' ete'; ci < 'ete'; ci <= 'ete'; cs > 'ete'; l1 >= 'ete'; cs <=> 'ete'; ci COLLATE utf8mb4_unicode_ci = 'ss'; ci COLLATE utf8mb4_unicode_ci < 'ss'
cs COLLATE utf8mb4_unicode_ci = 'ete'; cs COLLATE utf8mb4_unicode_ci <> 'ete'; NOT cs COLLATE utf8mb4_unicode_ci <=> 'ete'; u = '9007199254740993'; u IN (1, 9007199254740993)
LOWER(doc->>'$.k') = 'ete'; doc->>'$.k' = ai; doc->>'$.K' = '' AND doc->>'$.k' = 'ETE'; doc->>'$.n' = '10.50'; doc->'$.n' = 10.5; doc->>'$.n' = '100.0'; doc->>'$.k' = '2024-01-01'
doc->>'$.o' = '[1.10]'; CRC32(doc->>'$.o') % 7 = 1; doc->>'$.o' LIKE '{"c": true, "bb": [1.0, 1e100, %'; doc->>'$.*' LIKE '["ete%'; COALESCE(doc->>'$.k', 'ete') = 'ete'
doc->'$.k' IN ('ete', 'x'); doc->'$.n' >= 1 AND doc->'$.n' <= 20; CONCAT(COALESCE(i, 0)) = '7'; COALESCE(d, i) = 7`, "\n", "; "), "; ")

// filterTrial is a table's rows, for conditions that both MySQL and a filter are given.
type filterTrial struct {
	t     *testing.T
	conn  *sql.Conn
	table *change.Table
	rows  []change.Image
}

func newFilterTrial(t *testing.T) *filterTrial {
	l := newLab(t)
	l.onSource(filteredTable)
	cfg, err := config.Load(l.tailrace(nil, l.mysqlFeed()).configFile())
	must(t, err)
	driver, err := mysqlsource.New(cfg.Sources["main"].URI, memquota.New(1<<24), zap.NewNop())
	must(t, err)
	defer driver.Close()
	f := &filterTrial{t: t, conn: l.connect(l.source)}
	f.table, err = driver.Describe(t.Context(), change.Name{Schema: l.db, Table: "t"})
	must(t, err)
	must(t, driver.Pull(t.Context(), f.table, source.KeyRange{}, func(row change.Image) bool {
		f.rows = append(f.rows, slices.Clone(row))
		return true
	}))
	must(t, execute(f.conn, "SET time_zone = '+00:00', NAMES utf8mb4 COLLATE utf8mb4_0900_ai_ci"))
	return f
}

// ofMySQL returns a digit for each row. In a WHERE, MySQL would take a zero date for NULL.
func (f *filterTrial) ofMySQL(condition string) (answers string, err error) {
	err = f.conn.QueryRowContext(f.t.Context(), "SELECT GROUP_CONCAT(IF(("+condition+"), 1, 0) ORDER BY id SEPARATOR '') FROM t").Scan(&answers)
	return answers, err
}

// ofFilter has a dot for a row that would stop its table.
func (f *filterTrial) ofFilter(condition string) (answers string, _ error) {
	filter, err := rowfilter.Compile(condition, f.table)
	if err != nil {
		return "", err
	}
	for _, row := range f.rows {
		switch matches, err := filter.Match(row); {
		case err != nil:
			answers += "."
		case matches:
			answers += "1"
		default:
			answers += "0"
		}
	}
	return answers, nil
}

func TestRowFilterAgreesWithMySQL(t *testing.T) {
	t.Parallel()
	f := newFilterTrial(t)
	for _, condition := range conditions {
		want, err := f.ofMySQL(condition)
		must(t, err)
		if got, err := f.ofFilter(condition); got != want {
			t.Errorf("%s gives %s (%v), but in MySQL %s", condition, got, err, want)
		}
	}
}

func TestRowFilterRefusesWhatItWouldGetWrong(t *testing.T) {
	t.Parallel()
	f := newFilterTrial(t)
	for _, condition := range []string{
		"u = 9007199254740993e0", "u IN (1, '9007199254740993')", "u + 0 = '9007199254740993'", "u BETWEEN '1' AND 9007199254740992",
		"doc->'$.n' BETWEEN 1 AND 20", "doc->'$.k' = '2024-01-01'", "doc->'$.k' < 'a'", "doc->'$.k' = ai", "doc->>'$.k' = l1", "COALESCE(doc->>'$.x', 'ETE') = ci", "ai BETWEEN 1 AND 'z'",
		"CONCAT(COALESCE(d, i)) = '7.000'", "ci = 0x657465", "ci = UNHEX('657465')", "ci IN ('ETE', 'x' COLLATE utf8mb4_bin)",
	} {
		if got, err := f.ofFilter(condition); err == nil {
			t.Errorf("%s is accepted, and gives %s", condition, got)
		}
	}
}

const (
	unaryForms = `@; -@; ~@; NOT @; ABS(@); ASCII(@); BIT_COUNT(@); CEIL(@); CHAR_LENGTH(@); CRC32(@); DATE(@); DAY(@); DAYOFWEEK(@); FLOOR(@); HEX(@); HOUR(@)
ISNULL(@); LEFT(@, 2); LENGTH(@); LOWER(@); MD5(@); MINUTE(@); MONTH(@); QUARTER(@); RIGHT(@, 2); ROUND(@); ROUND(@, 1); SIGN(@); SUBSTRING(@, 2); TRIM(@)
TRUNCATE(@, 1); UNHEX(@); UPPER(@); WEEKDAY(@); YEAR(@); CONCAT(@, 'x'); COALESCE(@, 1); COALESCE(@, 'x'); IF(id > 2, @, 0); CASE WHEN id > 2 THEN @ ELSE 'É' END; @ + 1; @ * 1.5; @ / 3; @ % 3; @ DIV 2; @ & 6
@ LIKE '%2%'; @ LIKE 'e%'; @ REGEXP '^[e2]'; @ IN (1, 7); @ IN ('7', 'ete'); @ BETWEEN 1 AND 2024; @ IS TRUE; @ OR 0; @ = 7.0; @ > 1e0; @ = ''; @ > '1'`
	binaryForms = "@ = #; @ < #; @ <=> #; @ + # > 3; @ LIKE #; COALESCE(@, #) = @; IF(id > 2, @, #) = #; CONCAT(@, #) = CONCAT(#, @)"
)

// A filter may refuse what it cannot evaluate, but never gives a row another answer than MySQL.
func TestRowFilterIsNeverWrong(t *testing.T) {
	t.Parallel()
	f := newFilterTrial(t)
	forms := func(text string) []string { return strings.Split(strings.ReplaceAll(text, "\n", "; "), "; ") }
	var generated []string
	operands := append(slices.Clone(f.table.Columns[1:]), change.Column{Name: "doc->>'$.k'"}, change.Column{Name: "doc->>'$.n'"})
	for _, column := range operands {
		for _, form := range forms(unaryForms) {
			value := "(" + strings.ReplaceAll(form, "@", column.Name) + ")"
			generated = append(generated, value, value+" IS NULL")
			for _, literal := range f.valuesOf(value) {
				generated = append(generated, value+" = "+literal, value+" < "+literal)
			}
		}
		for _, other := range operands {
			for _, form := range forms(binaryForms) {
				generated = append(generated, strings.NewReplacer("@", column.Name, "#", other.Name).Replace(form))
			}
		}
	}
	compared := 0
	for _, condition := range generated {
		got, refusal := f.ofFilter(condition)
		if refusal != nil {
			continue
		}
		want, err := f.ofMySQL(condition)
		if err != nil {
			continue
		}
		if compared++; !regexp.MustCompile(got).MatchString(want) {
			t.Errorf("%s gives %s, but in MySQL %s", condition, got, want)
		}
	}
	if compared < 2000 {
		t.Errorf("only %d of %d conditions were accepted by both", compared, len(generated))
	}
}

// valuesOf returns two of an expression's values as literals, as far as MySQL can evaluate it.
func (f *filterTrial) valuesOf(expression string) (literals []string) {
	for _, id := range []int{2, 3} {
		var value string
		if f.conn.QueryRowContext(f.t.Context(), "SELECT "+expression+" FROM t WHERE id = ?", id).Scan(&value) != nil || !utf8.ValidString(value) {
			continue
		}
		if _, err := strconv.ParseFloat(value, 64); err != nil {
			value = "'" + strings.NewReplacer(`\`, `\\`, "'", "''").Replace(value) + "'"
		}
		literals = append(literals, value)
	}
	return literals
}
