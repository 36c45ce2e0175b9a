package cutover

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/jackc/pgx/v5"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
	"github.com/tailrace-cdc/tailrace/internal/pgtypes"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgcatalog"
	"github.com/tailrace-cdc/tailrace/internal/verify/pgread"
)

const constraintsHeading = `-- The source's constraints and defaults, which the target lacks while it is replicated. Read this, and apply it once
-- to the target before that takes writes. It may rebuild the tables.
--   mysql --binary-mode < THIS_FILE
-- A unique index on text of any length covers only its first characters, and so is stricter than the source's.
SET NAMES utf8mb4, foreign_key_checks = 0, sql_mode = '` + sqltext.SQLMode + `';
`

// constraintsQuery lists what pgtypes.Constraints does not know of. A foreign key to a partitioned table has a child
// for each partition.
const constraintsQuery = `
SELECT conname::text || ': ' || pg_get_constraintdef(k.oid), confrelid, confdeltype::text, confupdtype::text,
	confmatchtype = 's' AND confdelsetcols IS NULL,
	ARRAY(SELECT attname::text FROM unnest(conkey) WITH ORDINALITY u (number, place) JOIN pg_attribute ON attrelid = conrelid AND attnum = number ORDER BY place),
	ARRAY(SELECT attname::text FROM unnest(confkey) WITH ORDINALITY u (number, place) JOIN pg_attribute ON attrelid = confrelid AND attnum = number ORDER BY place)
FROM pg_constraint k WHERE conrelid = $1::oid AND contype IN ('c', 'f', 'x') AND conparentid = 0
UNION ALL SELECT pg_get_indexdef(indexrelid), 0, '', '', false, '{}', '{}' FROM pg_index
WHERE indrelid = $1::oid AND indisvalid AND (indexprs IS NOT NULL OR indpred IS NOT NULL)
ORDER BY 1`

type constraint struct {
	Text                   string
	Parent                 uint32
	OnDelete, OnUpdate     string
	Plain                  bool
	Columns, ParentColumns []string
}

// actions lacks SET DEFAULT, as InnoDB does.
var actions = map[string]string{"a": "NO ACTION", "r": "RESTRICT", "c": "CASCADE", "n": "SET NULL"}

// script has the tables' own constraints, then the foreign keys, which need those, then what is left to the reader.
type script struct {
	tables                     map[uint32]*change.Table
	own, foreign, untranslated strings.Builder
	count, left                int
}

// Scripts has no Retire, since no changefeed leads into PostgreSQL.
func (p postgresSource) Scripts(ctx context.Context, filter config.TableFilter) (Scripts, error) {
	reader := pgread.New(p.source)
	defer reader.Close()
	names, err := reader.List(ctx, func(name change.Name) bool { return filter.Match(name.Schema, name.Table) })
	if err != nil {
		return Scripts{}, err
	}
	slices.SortFunc(names, change.Name.Compare)
	s := &script{tables: map[uint32]*change.Table{}}
	tables := make([]*change.Table, len(names))
	for i, name := range names {
		if tables[i], err = reader.Describe(ctx, name); err != nil {
			return Scripts{}, err
		}
		s.tables[tables[i].Origin.OID] = tables[i]
	}
	err = p.with(ctx, func(conn *pgx.Conn) error {
		for _, table := range tables {
			if err := s.addTable(ctx, conn, table); err != nil {
				return fmt.Errorf("read the constraints of %s: %w", table.Name, err)
			}
		}
		objects, err := pgcatalog.ListObjects(ctx, conn)
		for _, o := range objects {
			if filter.MayMatchSchema(o.Name.Schema) && (o.On == "" || filter.Match(o.Name.Schema, o.On)) {
				s.leave(o.Name, o.Kind)
			}
		}
		return err
	})
	text := constraintsHeading + s.own.String() + s.foreign.String()
	if s.left > 0 {
		text += "\n-- These are in PostgreSQL's dialect, or have no like in MySQL, and are left to you:\n" + s.untranslated.String()
	}
	return Scripts{Create: text, Objects: s.count, Untranslated: s.left}, err
}

func (s *script) addTable(ctx context.Context, conn *pgx.Conn, table *change.Table) error {
	relation, err := pgcatalog.ReadOID(ctx, conn, table.Origin.OID)
	if err != nil {
		return err
	}
	clauses, untranslated, err := pgtypes.Constraints(relation, table)
	if err != nil {
		return err
	}
	s.alter(&s.own, table, clauses)
	rows, _ := conn.Query(ctx, constraintsQuery, table.Origin.OID) // rows has the error too
	constraints, err := pgx.CollectRows(rows, pgx.RowToStructByPos[constraint])
	clauses = nil
	for _, c := range constraints {
		parent, onDelete, onUpdate := s.tables[c.Parent], actions[c.OnDelete], actions[c.OnUpdate]
		if parent == nil || !c.Plain || onDelete == "" || onUpdate == "" || !pgtypes.CanReference(table, c.Columns, parent, c.ParentColumns) {
			untranslated = append(untranslated, c.Text)
			continue
		}
		clauses = append(clauses, fmt.Sprintf("ADD FOREIGN KEY (%s) REFERENCES %s (%s) ON DELETE %s ON UPDATE %s",
			quoteAll(c.Columns), sqltext.QuoteName(parent.Name), quoteAll(c.ParentColumns), onDelete, onUpdate))
	}
	s.alter(&s.foreign, table, clauses)
	for _, text := range untranslated {
		s.leave(table.Name, text)
	}
	return err
}

func (s *script) alter(part *strings.Builder, table *change.Table, clauses []string) {
	if s.count += len(clauses); len(clauses) > 0 {
		fmt.Fprintf(part, "\nALTER TABLE %s\n  %s;\n", sqltext.QuoteName(table.Name), strings.Join(clauses, ",\n  "))
	}
}

// leave writes a comment, which no text can end.
func (s *script) leave(name change.Name, what string) {
	s.left++
	s.untranslated.WriteString("--   " + strings.Join(strings.FieldsFunc(name.String()+": "+what, unicode.IsControl), " ") + "\n")
}

func quoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = sqltext.Quote(name)
	}
	return strings.Join(quoted, ", ")
}
