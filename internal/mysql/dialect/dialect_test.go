package dialect

import (
	"reflect"
	"strings"
	"testing"
)

var (
	mysql80 = Server{Version: 80033}
	mysql9  = Server{Version: 90600}
	mariaDB = Server{MariaDB: true, Version: 101106}
)

func TestTranslate(t *testing.T) {
	same, toMariaDB, toMySQL := Translation{Source: mysql80, Target: mysql80}, Translation{Source: mysql80, Target: mariaDB}, Translation{Source: mariaDB, Target: mysql80}
	mapped := same
	mapped.Collations, mapped.Implied = Collations{"utf8mb4_x": "utf8mb4_y", "utf8mb3_x": "utf8mb3_y"}, map[string]string{"utf8mb4": "utf8mb4_y"}
	sjis, unescaped := mapped, mapped
	sjis.Charset, unescaped.SQLMode = "sjis", modeNoBackslashEscapes
	for _, test := range []struct {
		Translation
		text, want string // an empty want is the text itself
	}{
		{same, "ALTER TABLE t /* it's */ ADD a INT /*!80023 INVISIBLE*/ /*!80400 x */ /*M! y */ -- '", "ALTER TABLE t /* it's */ ADD a INT INVISIBLE -- '"},
		{toMySQL, "ALTER TABLE t ADD a INT/*!80023 x *//*M!100300 NOT*//*!NULL*/ /*M!110000 y*/", "ALTER TABLE t ADD a INT NOT NULL"},
		{mapped, "CREATE TABLE utf8mb4_x (`COLLATE utf8mb4_x` TEXT COMMENT 'it\\'s COLLATE utf8mb4_x', b INT AS (t.collate)) /* COLLATE utf8mb4_x */", ""},
		{mapped, "ALTER TABLE t ADD a TEXT COLLATE'UTF8_X' CHECK (a COLLATE `utf8mb4_x` > ''), COLLATE=utf8mb4_x", "ALTER TABLE t ADD a TEXT COLLATE utf8mb3_y CHECK (a COLLATE utf8mb4_y > ''), COLLATE=utf8mb4_y"},
		{mapped, "CREATE TABLE t (a TEXT CHAR SET utf8mb4 NULL, charset TEXT) CHARSET=utf8mb4", "CREATE TABLE t (a TEXT CHAR SET utf8mb4 COLLATE utf8mb4_y NULL, charset TEXT) CHARSET=utf8mb4 COLLATE utf8mb4_y"},
		{mapped, "ALTER TABLE t ADD a TEXT CHARSET utf8mb4 NULL COLLATE z, MODIFY b TEXT BINARY CHARSET utf8mb4, CHARSET utf8mb4, COLLATE z", ""},
		{mapped, "ALTER TABLE t CONVERT TO CHARACTER SET utf8mb4", "ALTER TABLE t CONVERT TO CHARACTER SET utf8mb4 COLLATE utf8mb4_y"},
		{sjis, "ALTER TABLE t COMMENT '\x95\\' COLLATE utf8mb4_x", "ALTER TABLE t COMMENT '\x95\\' COLLATE utf8mb4_y"},
		{unescaped, `ALTER TABLE t COMMENT '\' COLLATE utf8mb4_x`, `ALTER TABLE t COMMENT '\' COLLATE utf8mb4_y`},
		{Translation{Source: mysql80, Target: mysql9}, "ALTER TABLE t ADD p INT REFERENCES d.p (id) ON DELETE SET NULL FIRST, ADD FOREIGN KEY (q) REFERENCES q (id)", "ALTER TABLE t ADD p INT FIRST, ADD FOREIGN KEY (q) REFERENCES q (id)"},
		{toMariaDB, "CREATE TABLE t (g POINT NOT NULL SRID 4326, visible INT VISIBLE, KEY invisible (g) INVISIBLE, CHECK (1) ENFORCED, CHECK (1) NOT ENFORCED)", "CREATE TABLE t (g POINT REF_SYSTEM_ID=4326 NOT NULL , visible INT , KEY invisible (g) IGNORED, CHECK (1) , CHECK (1) NOT ENFORCED)"},
		{toMariaDB, "ALTER TABLE t ALTER INDEX visible VISIBLE, DROP CHECK c, ADD a INT AFTER srid, ALGORITHM=INSTANT", "ALTER TABLE t ALTER INDEX visible NOT IGNORED, DROP CONSTRAINT c, ADD a INT AFTER srid, ALGORITHM=DEFAULT"},
		{toMySQL, "CREATE INDEX i ON t (a) IGNORED LOCK NONE", "CREATE INDEX i ON t (a) INVISIBLE LOCK DEFAULT"},
		{toMySQL, "CREATE OR REPLACE TABLE t (a DATE DEFAULT curdate(), b TEXT DEFAULT '', c DATETIME DEFAULT now(), d BLOB DEFAULT x'00', e INT AS (1) PERSISTENT)", "CREATE TABLE t (a DATE DEFAULT (curdate()), b TEXT DEFAULT (''), c DATETIME DEFAULT now(), d BLOB DEFAULT (x'00'), e INT AS (1) STORED)"},
		{toMySQL, "ALTER TABLE json CHANGE a json JSON NULL AFTER json", "ALTER TABLE json CHANGE a json LONGTEXT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NULL CHECK (json_valid(json)) AFTER json"},
		{Translation{Shown: true, Target: mysql80}, "CREATE TABLE `t` (`j` json /*!90000 X */)", "CREATE TABLE `t` (`j` json X )"},
	} {
		got, err := test.Translate([]byte(test.text))
		if test.want == "" {
			test.want = test.text
		}
		if err != nil || strings.Join(strings.Fields(string(got)), " ") != test.want {
			t.Errorf("%s\n got %s, %v\nwant %s", test.text, got, err, test.want)
		}
	}
}

func TestFractionsAreRoundedAsAtTheSource(t *testing.T) {
	for want, translation := range map[uint64]Translation{
		modeANSIQuotes | mariaDBRoundsFractions: {Source: mysql80, Target: mariaDB, SQLMode: modeANSIQuotes},
		0:                                       {Source: mysql80, Target: mariaDB, SQLMode: mysqlTruncatesFractions},
		mysqlTruncatesFractions:                 {Source: mariaDB, Target: mysql80, SQLMode: 1 << 28},
		mariaDBOracle:                           {Source: mariaDB, Target: mariaDB, SQLMode: mariaDBOracle},
	} {
		if got, err := translation.TargetMode(); got != want || err != nil {
			t.Errorf("%+v: got %b and %v, want %b", translation, got, err, want)
		}
	}
	if _, err := (&Translation{Source: mariaDB, SQLMode: mariaDBEmptyStringIsNull}).TargetMode(); err == nil {
		t.Error("a mode that MySQL lacks is accepted")
	}
}

func TestTimeUse(t *testing.T) {
	for text, want := range map[string]TimeUse{
		"ALTER TABLE t ADD a DATETIME DEFAULT NOW(3) COMMENT '2020-01-01'":           {Clock: true},
		"ALTER TABLE t MODIFY a DATE DEFAULT '0000-00-00', ADD b INT AS (HOUR(a))":   {Redefines: true, Computes: true},
		"ALTER TABLE t ALTER a SET DEFAULT 20200101, ALTER b SET DEFAULT '2020-1-1'": {Dates: []string{"20200101", "2020-1-1"}},
	} {
		if got, err := new(Translation).TimeUse([]byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v and %v", text, got, err)
		}
	}
}

func FuzzTranslate(f *testing.F) {
	for _, seed := range []string{"ALTER TABLE t ADD (a JSON DEFAULT f(), KEY (a) IGNORED), CHARSET x", "CREATE TABLE t (a POINT SRID", "ALTER TABLE t ADD a INT REFERENCES", "'\\", "/*!", ")"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, translation := range []Translation{{Source: mysql80, Target: mariaDB, Charset: "gbk"}, {Source: mariaDB, Target: mysql80}} {
			_, _ = translation.Translate([]byte(text)) // any outcome but a panic will do
			_, _ = translation.TimeUse([]byte(text))
		}
		got, err := (&Translation{Source: mysql80, Target: mysql80}).Translate([]byte(text))
		if err == nil && !strings.Contains(text, "!") && string(got) != text {
			t.Errorf("between like servers, %q became %q", text, got)
		}
	})
}
