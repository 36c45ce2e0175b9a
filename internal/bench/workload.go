package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
)

// workload is some tables, and a backlog of changes to them.
type workload struct {
	// load is SQL that creates and fills the tables, alike on any server.
	load string
	// write changes them in the source. It is nil where there is only a copy to make.
	write func(context.Context, *lab) error
}

// fill returns SQL that inserts count rows. values may use n, which counts from 1.
func fill(table string, count int, values string) string {
	return fmt.Sprintf(`SET cte_max_recursion_depth = %[2]d;
		INSERT INTO %[1]s WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < %[2]d) SELECT %[3]s FROM s;`,
		table, count, values)
}

// transactions returns a writer of count transactions, whose statements come from body.
// They are sent many at a time, as round trips would take longer than the work.
func transactions(count int, body func(i int, random *rand.Rand) string) func(context.Context, *lab) error {
	return func(ctx context.Context, l *lab) error {
		const packetBytes = 64 << 10
		random := rand.New(rand.NewPCG(1, 1))
		var packet strings.Builder
		for i := range count {
			packet.WriteString("BEGIN;" + body(i, random) + "COMMIT;")
			if packet.Len() >= packetBytes || i == count-1 {
				if _, err := l.source.DB.ExecContext(ctx, "USE "+database+";"+packet.String()); err != nil {
					return err
				}
				packet.Reset()
			}
		}
		return nil
	}
}

const sysbenchColumns = `id INT NOT NULL AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL DEFAULT 0,
	c CHAR(120) NOT NULL DEFAULT '', pad CHAR(60) NOT NULL DEFAULT ''`

// sysbenchValues returns k, c and pad, as long as sysbench's, for the SQL expression seed.
func sysbenchValues(seed any, rows int) string {
	return fmt.Sprintf("1 + CRC32(%[1]v) %% %[2]d, LEFT(SHA2(%[1]v, 512), 119), LEFT(SHA2(%[1]v, 256), 59)", seed, rows)
}

// sysbenchRows has the tables of `sysbench prepare`, which itself is slower and never gives the same rows twice.
func sysbenchRows(tables, rows int) *workload {
	// As in sysbench the index is built last, unless the ALTER would cost more than the rows.
	const fewRows = 1000
	var load strings.Builder
	for t := 1; t <= tables; t++ {
		table := fmt.Sprintf("sbtest%d", t)
		insert := fill(table, rows, "n, "+sysbenchValues(fmt.Sprintf("(n + %d)", t*rows), rows))
		if rows <= fewRows {
			fmt.Fprintf(&load, "CREATE TABLE %s (%s, KEY k_%d (k)); %s\n", table, sysbenchColumns, t, insert)
		} else {
			fmt.Fprintf(&load, "CREATE TABLE %[1]s (%[2]s); %[4]s CREATE INDEX k_%[3]d ON %[1]s (k);\n", table, sysbenchColumns, t, insert)
		}
	}
	return &workload{load: load.String()}
}

// sysbenchWriteOnly is oltp_write_only: two updates, a delete and an insert a transaction, on uniformly chosen rows.
func sysbenchWriteOnly(tables, rows, count int) *workload {
	w := sysbenchRows(tables, rows)
	w.write = func(ctx context.Context, l *lab) error {
		sysbench, err := exec.LookPath("sysbench")
		if err != nil {
			return fmt.Errorf("%w; install it, as with `apt-get install sysbench`", err)
		}
		if err := l.noteVersion(ctx, sysbench, "--version"); err != nil {
			return err
		}
		return runQuietly(ctx, exec.Command(sysbench, strings.Fields(fmt.Sprintf(
			`oltp_write_only --db-driver=mysql --mysql-host=127.0.0.1 --mysql-port=%d --mysql-user=root --mysql-db=%s
			--tables=%d --table-size=%d --threads=4 --rand-type=uniform --events=%d --time=0 run`,
			l.source.Port, database, tables, rows, count))...))
	}
	return w
}

// manyTables has the statements of oltp_write_only, each transaction in one of many small
// tables. sysbench itself would prepare more statements than the server allows.
func manyTables(tables, count int) *workload {
	const rows = 100
	w := sysbenchRows(tables, rows)
	w.write = transactions(count, func(i int, random *rand.Rand) string {
		return fmt.Sprintf(`UPDATE sbtest%[1]d SET k = k + 1 WHERE id = %[2]d;
			UPDATE sbtest%[1]d SET c = LEFT(SHA2(-%[5]d, 512), 119) WHERE id = %[3]d;
			DELETE FROM sbtest%[1]d WHERE id = %[4]d; INSERT INTO sbtest%[1]d VALUES (%[4]d, %[6]s);`,
			1+random.IntN(tables), 1+random.IntN(rows), 1+random.IntN(rows), 1+random.IntN(rows), i, sysbenchValues(i, rows))
	})
	return w
}

// insertsOnly appends one row to each of four tables a transaction.
func insertsOnly(count int) *workload {
	const tables = 4
	w := sysbenchRows(tables, 1)
	w.write = transactions(count, func(i int, _ *rand.Rand) (statements string) {
		for t := range tables {
			statements += fmt.Sprintf("INSERT INTO sbtest%d (k, c, pad) VALUES (%s);", t+1, sysbenchValues(i*tables+t, count))
		}
		return statements
	})
	return w
}

// hotRows updates two of ten rows a transaction.
func hotRows(count int) *workload {
	const rows = 10
	w := sysbenchRows(1, rows)
	w.write = transactions(count, func(i int, random *rand.Rand) string {
		return fmt.Sprintf("UPDATE sbtest1 SET k = k + 1 WHERE id = %d; UPDATE sbtest1 SET c = LEFT(SHA2(-%d, 512), 119) WHERE id = %d;",
			1+random.IntN(rows), i, 1+random.IntN(rows))
	})
	return w
}

// uniqueKey has a text primary key and a unique address, both blind to case. Each
// transaction gives a row a new address, updates another, and replaces a third
// with a new row that takes the address just freed, so that order matters.
func uniqueKey(rows, count int) *workload {
	return &workload{
		load: `CREATE TABLE accounts (id VARCHAR(40) PRIMARY KEY, email VARCHAR(100) NOT NULL UNIQUE, balance BIGINT NOT NULL, note VARCHAR(200));` +
			fill("accounts", rows+count, "MD5(n), CONCAT(SHA1(n), '@example.com'), n, SHA2(n, 512)"),
		write: transactions(count, func(i int, random *rand.Rand) string {
			// The first count rows are there to be deleted in turn.
			kept := func() int { return count + 1 + random.IntN(rows) }
			return fmt.Sprintf(`SELECT email INTO @freed FROM accounts WHERE id = MD5(%[2]d);
				UPDATE accounts SET email = CONCAT(SHA1(-%[1]d), '@example.org') WHERE id = MD5(%[2]d);
				UPDATE accounts SET balance = balance + 1 WHERE id = MD5(%[3]d);
				DELETE FROM accounts WHERE id = MD5(%[1]d);
				INSERT INTO accounts VALUES (MD5(-%[1]d), @freed, 0, SHA2(-%[1]d, 512));`, i+1, kept(), kept())
		}),
	}
}

// wideJSON has 34 columns and about 2.5 KB a row, half of it a JSON document.
// Each transaction edits two documents and inserts a row.
func wideJSON(rows, count int) *workload {
	const columnGroups, items = 8, 10
	columns, values := "id INT PRIMARY KEY", "n"
	for g := range columnGroups {
		columns += fmt.Sprintf(", count%[1]d BIGINT, price%[1]d DECIMAL(12,2), seen%[1]d DATETIME(6), text%[1]d VARCHAR(200)", g)
		values += fmt.Sprintf(", CRC32(n + %[1]d), n / 7, '2025-01-01' + INTERVAL n + %[1]d SECOND, SHA2(n + %[1]d, 512)", g)
	}
	var list []string
	for item := range items {
		list = append(list, fmt.Sprintf(`JSON_OBJECT('sku', MD5(n + %d), 'quantity', n %% 9, 'weight', n / 8e0,
			'gift', n %% 2 = 0, 'tags', JSON_ARRAY('new', 'größer'))`, item))
	}
	values += ", JSON_OBJECT('version', 0, 'items', JSON_ARRAY(" + strings.Join(list, ", ") + "))"
	return &workload{
		load: "CREATE TABLE orders (" + columns + ", document JSON);" + fill("orders", rows, values),
		write: transactions(count, func(i int, random *rand.Rand) string {
			const edit = "UPDATE orders SET count0 = count0 + 1, document = JSON_SET(document, '$.version', %d) WHERE id = %d;"
			return fmt.Sprintf(edit+edit+"INSERT INTO orders SELECT %s FROM (SELECT %d AS n) s;",
				i, 1+random.IntN(rows), i, 1+random.IntN(rows), values, rows+1+i)
		}),
	}
}

// bulkChanges inserts 50 rows a transaction and updates 50 that were there before. No row changes twice, or a
// backlog that fits one batch would fold better than a longer one.
func bulkChanges(changes int) *workload {
	const tables, batch = 4, 50
	count := max(1, changes/(2*batch))
	batchesATable := (count + tables - 1) / tables
	w := sysbenchRows(tables, batchesATable*batch)
	w.write = transactions(count, func(i int, _ *rand.Rand) string {
		table, updated := fmt.Sprintf("sbtest%d", 1+i%tables), i/tables*batch
		id := fmt.Sprintf("(n + %d)", batchesATable*batch+updated)
		return fill(table, batch, id+", "+sysbenchValues(id, changes)) +
			fmt.Sprintf("UPDATE %s SET k = k + 1 WHERE id > %d AND id <= %d;", table, updated, updated+batch)
	})
	return w
}
