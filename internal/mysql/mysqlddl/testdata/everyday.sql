-- The schema changes of the end-to-end cases, without their rows.

-- case auto-increment-zero
SET SESSION sql_mode = 'NO_AUTO_VALUE_ON_ZERO';
CREATE TABLE early (id INT AUTO_INCREMENT PRIMARY KEY, s VARCHAR(10));
CREATE TABLE late LIKE early;
CREATE TABLE lowered LIKE early;
CREATE TABLE side (k CHAR(1) PRIMARY KEY, seq BIGINT UNSIGNED AUTO_INCREMENT, UNIQUE KEY (seq));
SET SESSION sql_mode = 'NO_AUTO_VALUE_ON_ZERO';

-- case bit-and-binary-padding
CREATE TABLE bits (id INT PRIMARY KEY, b1 BIT(1), b8 BIT(8), b9 BIT(9), b63 BIT(63), b64 BIT(64));
CREATE TABLE bit_key (k BIT(64) PRIMARY KEY, n INT);
CREATE TABLE fixed_key (k BINARY(6) PRIMARY KEY, body BINARY(4), n INT);
CREATE TABLE var_key (k VARBINARY(6) PRIMARY KEY, n INT);

-- case collation-equal-keys
CREATE TABLE folded (k VARCHAR(10) COLLATE utf8mb4_0900_ai_ci PRIMARY KEY, n INT);
CREATE TABLE padded (k VARCHAR(10) COLLATE utf8mb4_bin PRIMARY KEY, n INT);
CREATE TABLE exact (k VARCHAR(10) COLLATE utf8mb4_0900_bin PRIMARY KEY, n INT);
CREATE TABLE logins (id INT PRIMARY KEY, name VARCHAR(10) COLLATE utf8mb4_general_ci, UNIQUE KEY (name));

-- case column-changes-between-writes
CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT, s VARCHAR(10));
ALTER TABLE t ADD COLUMN head CHAR(2) NOT NULL DEFAULT 'h' FIRST, ALGORITHM = INSTANT;
ALTER TABLE t MODIFY b INT AFTER id;
ALTER TABLE t RENAME COLUMN a TO b, RENAME COLUMN b TO a;
ALTER TABLE t MODIFY a INT UNSIGNED, CHANGE s label VARCHAR(300) CHARACTER SET latin1;
ALTER TABLE t DROP COLUMN b;
ALTER TABLE t ADD (b DECIMAL(6,2) DEFAULT 1.50, c DATE), MODIFY a VARCHAR(20);
ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (head, id);
ALTER TABLE t DROP PRIMARY KEY;

-- case compressed-transactions
CREATE TABLE packed (id INT PRIMARY KEY, u BIGINT UNSIGNED, d DECIMAL(40,20), ts TIMESTAMP(6) NULL, j JSON, body TEXT);
CREATE TABLE tally (id INT PRIMARY KEY, n INT);
ALTER TABLE tally ADD COLUMN s TEXT;

-- case create-like-and-as-select
CREATE TABLE model (id INT PRIMARY KEY, u TINYINT UNSIGNED, s VARCHAR(10) CHARACTER SET latin1 DEFAULT 'é', UNIQUE KEY (u));
CREATE TABLE twin LIKE model;
ALTER TABLE model ADD COLUMN later INT FIRST;
CREATE TABLE selected AS SELECT u, s, id * 1.5 AS scaled FROM model;
CREATE TABLE keyed (PRIMARY KEY (id)) SELECT id, s FROM model;
CREATE TABLE no_rows AS SELECT * FROM model WHERE FALSE;
CREATE TEMPORARY TABLE twin (id INT PRIMARY KEY, shadow CHAR(3));
/* unknown */ CREATE TABLE from_temp LIKE twin;
DROP TABLE twin;

-- case ddl-comments-and-quoting
CREATE TABLE t (id INT PRIMARY KEY COMMENT 'it''s; /* not */ a -- comment', s VARCHAR(20) DEFAULT '\\''') COMMENT 'naïve 表';
/* DROP TABLE t; */ ALTER /* one */ TABLE t -- two
  ADD COLUMN a INT DEFAULT 1 # three
  COMMENT 'DROP TABLE t';
/*!50100 ALTER TABLE t ADD COLUMN b INT DEFAULT 2 */;
ALTER TABLE t ADD COLUMN c INT /*!80000 DEFAULT 3 */ /*!99999 , ADD COLUMN future INT */;
ALTER TABLE t ADD COLUMN d INT /*T! , ADD COLUMN foreign_dialect INT */ /*M! , ADD COLUMN other_dialect INT */;
/*!40000 ALTER TABLE t DISABLE KEYS */;
/*!40000 ALTER TABLE t ENABLE KEYS */;
SET SESSION sql_mode = 'ANSI_QUOTES,PIPES_AS_CONCAT,REAL_AS_FLOAT';
CREATE TABLE "ansi ""name""" ("key" INT PRIMARY KEY, "r" REAL, "joined" VARCHAR(20) AS ("key" || '-x'));
CREATE TABLE "short lived" ("id" INT PRIMARY KEY);
DROP TABLE "short lived";
SET SESSION sql_mode = 'NO_BACKSLASH_ESCAPES';
ALTER TABLE t ADD COLUMN dir VARCHAR(10) DEFAULT 'c:\new\';
SET SESSION sql_mode = DEFAULT;
ALTER TABLE t ADD COLUMN q VARCHAR(10) DEFAULT "double";

-- case decimal-and-float-extremes
CREATE TABLE decs (id INT PRIMARY KEY, wide DECIMAL(65,30), whole DECIMAL(65,0), frac DECIMAL(30,30), money DECIMAL(19,9));
CREATE TABLE dec_key (k DECIMAL(65,30) PRIMARY KEY, n INT);
CREATE TABLE floats (id INT PRIMARY KEY, f FLOAT, d DOUBLE, fixed FLOAT(9,4), exact_f DOUBLE AS (f) VIRTUAL);

-- case expression-indexes-and-checks
CREATE TABLE people (id INT PRIMARY KEY, mail VARCHAR(30) COLLATE utf8mb4_bin, tags JSON, age TINYINT UNSIGNED,
  UNIQUE KEY folded ((LOWER(mail))), KEY by_tag ((CAST(tags AS UNSIGNED ARRAY))), CONSTRAINT sane CHECK (age < 200) NOT ENFORCED);
ALTER TABLE people ADD COLUMN score INT UNSIGNED, ADD CONSTRAINT positive CHECK (score > 0);
CREATE INDEX by_sum ON people ((age + 1) DESC, id);
CREATE TABLE labels (id INT PRIMARY KEY, j JSON, s VARCHAR(5) CHARACTER SET latin1, KEY by_word ((CAST(j -> '$.w' AS CHAR(8) ARRAY))));
ALTER TABLE people DROP INDEX by_tag, ALTER INDEX by_sum INVISIBLE, DROP CHECK positive;

-- case foreign-key-cascades
CREATE TABLE z_parent (id INT PRIMARY KEY);
CREATE TABLE m_child (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES z_parent (id) ON DELETE CASCADE ON UPDATE CASCADE);
CREATE TABLE a_leaf (id INT PRIMARY KEY, c INT, FOREIGN KEY (c) REFERENCES m_child (id) ON DELETE CASCADE);
CREATE TABLE notes (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES z_parent (id) ON DELETE SET NULL ON UPDATE SET NULL);
CREATE TABLE tree (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES tree (id) ON DELETE CASCADE);

-- case generated-and-invisible-columns
CREATE TABLE calc (twice BIGINT AS (a * 2) VIRTUAL, id INT PRIMARY KEY, a INT UNSIGNED, shout VARCHAR(20) AS (UPPER(s)) STORED,
  s VARCHAR(20), hidden INT INVISIBLE DEFAULT 7, token CHAR(36) DEFAULT (UUID()), UNIQUE KEY (shout));
CREATE TABLE derived_key (s VARCHAR(10), k BINARY(4) AS (LEFT(CAST(s AS BINARY), 4)) STORED NOT NULL, n INT, PRIMARY KEY (k));
SET SESSION sql_generate_invisible_primary_key = ON;
CREATE TABLE auto_key (v INT);
ALTER TABLE calc ADD COLUMN late INT INVISIBLE AFTER id, ALTER COLUMN hidden SET VISIBLE;
ALTER TABLE calc ADD COLUMN plus BIGINT AS (a + 1) STORED FIRST;
SET SESSION sql_generate_invisible_primary_key = ON;
CREATE TABLE late_auto_key (v INT);

-- case geometry-with-srid
CREATE TABLE shapes (id INT PRIMARY KEY, spot POINT NOT NULL SRID 4326, g GEOMETRY, label VARCHAR(10) CHARACTER SET latin1, SPATIAL KEY (spot));
CREATE TABLE routes (id INT PRIMARY KEY, path MULTILINESTRING NOT NULL SRID 3857, SPATIAL INDEX (path));
ALTER TABLE routes ADD COLUMN zone MULTIPOLYGON SRID 0 AFTER id;

-- case ghost-table-cut-over
CREATE TABLE accounts (id INT PRIMARY KEY, name VARCHAR(10) CHARACTER SET latin1, old_flag INT);
CREATE TABLE _accounts_gho LIKE accounts;
ALTER TABLE _accounts_gho DROP COLUMN old_flag, MODIFY name VARCHAR(20) CHARACTER SET utf8mb4, ADD COLUMN tier INT NOT NULL DEFAULT 1 AFTER id;
CREATE TABLE _accounts_ghc (hint VARCHAR(10) PRIMARY KEY, state VARCHAR(10));
CREATE TABLE _accounts_del (id INT PRIMARY KEY);
LOCK TABLES accounts WRITE, _accounts_gho WRITE, _accounts_del WRITE;
DROP TABLE _accounts_del;
RENAME /* cut-over */ TABLE accounts TO _accounts_del, _accounts_gho TO accounts;
UNLOCK TABLES;
DROP TABLE IF EXISTS _accounts_ghc;
DROP TABLE IF EXISTS _accounts_del;

-- case integer-limits
CREATE TABLE ints (
  id INT PRIMARY KEY, y YEAR,
  ts TINYINT, tu TINYINT UNSIGNED, ss SMALLINT, su SMALLINT UNSIGNED, ms MEDIUMINT, mu MEDIUMINT UNSIGNED,
  ns INT, nu INT UNSIGNED, bs BIGINT, bu BIGINT UNSIGNED, flag BOOL, padded INT(6) ZEROFILL);
CREATE TABLE wide_key (b BIGINT UNSIGNED, m MEDIUMINT UNSIGNED, note VARCHAR(20), PRIMARY KEY (b, m));

-- case json-numbers-and-nulls
CREATE TABLE docs (id INT PRIMARY KEY, j JSON);
CREATE TABLE loose (id INT PRIMARY KEY, j JSON NOT NULL);

-- case json-partial-updates
CREATE TABLE docs (id INT PRIMARY KEY, n INT, a JSON, b JSON);

-- case json-typed-values
CREATE TABLE copied (id INT PRIMARY KEY, j JSON);
CREATE TABLE streamed (id INT PRIMARY KEY, j JSON,
  kind VARCHAR(20) AS (JSON_TYPE(j -> '$.v')) VIRTUAL, shown VARCHAR(80) AS (j ->> '$.v') VIRTUAL);

-- case keyless-tables
CREATE TABLE dups (a INT, s VARCHAR(10));
CREATE TABLE alike (s VARCHAR(10) COLLATE utf8mb4_general_ci);
CREATE TABLE mixed (f FLOAT, d DOUBLE, j JSON, b BINARY(3), t TIME(2), flags BIT(9), g POINT, body TEXT);
CREATE TABLE json_only (j JSON);

-- case multi-megabyte-rows
CREATE TABLE big (id INT PRIMARY KEY, n INT, b LONGBLOB, t MEDIUMTEXT, j JSON) CHARACTER SET utf8mb4;

-- case primary-key-changes
CREATE TABLE items (id INT PRIMARY KEY, s VARCHAR(20));
CREATE TABLE cells (r INT, c INT, s CHAR(1), PRIMARY KEY (c, r));

-- case quotes-backslashes-and-nul
CREATE TABLE strings (id INT PRIMARY KEY, s VARCHAR(80), b BLOB);
CREATE TABLE pair_key (a VARCHAR(10) COLLATE utf8mb4_0900_bin, b VARCHAR(10) COLLATE utf8mb4_0900_bin, n INT, PRIMARY KEY (a, b));
SET SESSION sql_mode = 'NO_BACKSLASH_ESCAPES';

-- case rename-truncate-and-recreate
CREATE TABLE blue (id INT PRIMARY KEY, s VARCHAR(10));
CREATE TABLE green (n BIGINT UNSIGNED, id INT PRIMARY KEY);
CREATE TABLE emptied (id INT PRIMARY KEY);
CREATE TABLE reborn (id INT PRIMARY KEY, v INT);
CREATE TABLE dropped (id INT PRIMARY KEY);
RENAME TABLE blue TO spare, green TO blue, spare TO green;
ALTER TABLE green ADD COLUMN extra INT DEFAULT 5, RENAME TO teal;
TRUNCATE emptied;
DROP TABLE IF EXISTS reborn, never_existed, dropped;
CREATE TABLE reborn (v VARCHAR(5) PRIMARY KEY, id DATE);
CREATE TABLE IF NOT EXISTS reborn (ignored INT);

-- case savepoint-rollbacks
CREATE TABLE steps (id INT PRIMARY KEY, s VARCHAR(20));

-- case text-character-sets
CREATE TABLE texts (id INT PRIMARY KEY, l1 VARCHAR(300) CHARACTER SET latin1, gb VARCHAR(20) CHARACTER SET gbk,
  sj VARCHAR(20) CHARACTER SET cp932, u16 VARCHAR(20) CHARACTER SET utf16, c16 CHAR(4) CHARACTER SET utf16,
  c32 CHAR(4) CHARACTER SET utf32, u3 TINYTEXT CHARACTER SET utf8mb3, u4 TEXT, long_char CHAR(255)) CHARACTER SET utf8mb4;
CREATE TABLE text_key (a VARCHAR(8) CHARACTER SET latin1 COLLATE latin1_bin, b VARCHAR(8) CHARACTER SET gbk, c CHAR(3) CHARACTER SET utf16, n INT, PRIMARY KEY (a, b, c));
CREATE TABLE moved (id INT PRIMARY KEY, s VARCHAR(20)) CHARACTER SET latin1;
ALTER TABLE moved CONVERT TO CHARACTER SET utf8mb4;

-- case time-and-year-limits
CREATE TABLE spans (id INT PRIMARY KEY, t0 TIME, t1 TIME(1), t2 TIME(2), t3 TIME(3), t4 TIME(4), t5 TIME(5), t6 TIME(6));
CREATE TABLE span_key (k TIME(3) PRIMARY KEY, n INT);
CREATE TABLE years (y YEAR PRIMARY KEY, copy YEAR, n INT);

-- case triggers-fire-once
CREATE TABLE orders (id INT PRIMARY KEY, amount INT);
CREATE TABLE audit (what VARCHAR(20), order_id INT);
CREATE TABLE totals (id INT PRIMARY KEY, amount INT);
CREATE TRIGGER add_fee BEFORE INSERT ON orders FOR EACH ROW SET NEW.amount = NEW.amount + 1;
CREATE TRIGGER log_insert AFTER INSERT ON orders FOR EACH ROW INSERT INTO audit VALUES ('insert', NEW.id);
CREATE TRIGGER log_update AFTER UPDATE ON orders FOR EACH ROW
BEGIN
  INSERT INTO audit VALUES ('update', NEW.id);   UPDATE totals SET amount = amount + NEW.amount - OLD.amount; END;
CREATE TRIGGER log_delete BEFORE DELETE ON orders FOR EACH ROW INSERT INTO audit VALUES ('delete', OLD.id);
DROP TRIGGER add_fee;

-- case unique-key-swaps
CREATE TABLE seats (id INT PRIMARY KEY, seat INT NOT NULL, badge CHAR(2) NOT NULL, UNIQUE KEY (seat), UNIQUE KEY (badge));
CREATE TABLE optional (a INT, b INT, s VARCHAR(10), UNIQUE KEY (a, b));
CREATE TABLE only_unique (code INT NOT NULL, alias INT, UNIQUE KEY (alias), UNIQUE KEY (code));

-- case views-and-routines-do-not-stall
CREATE TABLE t (id INT PRIMARY KEY, n INT);
CREATE VIEW early_view AS SELECT id, n FROM t;
CREATE OR REPLACE ALGORITHM = MERGE SQL SECURITY INVOKER VIEW late_view AS SELECT id, n FROM t WHERE n > 0 WITH CHECK OPTION;
ALTER VIEW early_view AS SELECT id FROM t;
RENAME TABLE late_view TO renamed_view;
CREATE PROCEDURE never_called() BEGIN TRUNCATE TABLE t; DROP TABLE t; END;
CREATE PROCEDURE add_row(IN k INT) BEGIN DECLARE v INT DEFAULT k * 2; START TRANSACTION; INSERT INTO t VALUES (k, v); COMMIT; END;
CREATE FUNCTION tripled(x INT) RETURNS INT DETERMINISTIC BEGIN RETURN x * 3; END;
CREATE EVENT idle ON SCHEDULE EVERY 1 YEAR DISABLE DO DELETE FROM t;
ALTER PROCEDURE add_row COMMENT 'ALTER TABLE t';
ANALYZE TABLE t;
ANALYZE TABLE t UPDATE HISTOGRAM ON n WITH 4 BUCKETS;
OPTIMIZE TABLE t;
FLUSH TABLES t;
DROP EVENT idle;
DROP FUNCTION tripled;
DROP PROCEDURE add_row;
DROP VIEW early_view, renamed_view;

-- case xa-commit-and-rollback
CREATE TABLE ledger (id INT PRIMARY KEY, s VARCHAR(20));
