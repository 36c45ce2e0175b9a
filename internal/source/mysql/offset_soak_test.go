//go:build soak

package mysql

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/source"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// Only one transaction can take a file past 4 GB. This one needs twice that of scratch space, for the server's
// cache and then its log.
func TestOffsetsPastFourGigabytes(t *testing.T) {
	for name, version := range map[string]string{"mysql": mysqlVersion, "mariadb": testenv.MariaDB} {
		t.Run(name, func(t *testing.T) {
			options := testenv.MySQLOptions{Version: version, Flags: []string{"--loose-gtid-mode=OFF"}}
			f := newFixture(t, ownSource(t, options))
			const rowSize, updates = 8 << 20, 260 // each of which logs the row twice
			from := f.create(tableU + fmt.Sprintf("CREATE TABLE filler (n INT, b LONGBLOB); INSERT INTO filler VALUES (0, REPEAT('x', %d))", rowSize))
			delete(f.catalog, f.name("filler"))
			f.run("BEGIN; INSERT INTO u VALUES (1);" + strings.Repeat("UPDATE filler SET n = n + 1;", updates) +
				"INSERT INTO u VALUES (2); COMMIT; INSERT INTO u VALUES (3)")
			end := f.now()
			read := func(from source.Point) *recorder {
				r := &recorder{fixture: f, onCommit: func(p source.Point) error {
					if p.Contains(end) {
						return errReached
					}
					return nil
				}}
				if err := f.driver.Read(t.Context(), from, r); !errors.Is(err, errReached) {
					t.Fatal(err)
				}
				return r
			}
			r := read(from)
			wantLines(t, r.committed.lines, "u +1", "u +2", "u +3")
			past := f.parse(r.positions[len(r.positions)-2])
			if past.(*point).offset <= math.MaxUint32 || r.committed.rows[1].Offset <= math.MaxUint32 {
				t.Fatalf("the transaction ends at %s", past.Position())
			}
			wantLines(t, read(past).committed.lines, "u +3")
		})
	}
}
