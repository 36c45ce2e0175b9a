package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/dialect"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

// serverFacts is what DDL and values are adapted to.
type serverFacts struct {
	dialect.Server
	defaultCollations map[string]string // by character set
}

// identify learns which kind and version of server the target is.
func (t *target) identify(ctx context.Context) error {
	var version, charset, collation string
	defaults := map[string]string{}
	err := t.pool.with(ctx, func(c *conn) error {
		return c.each(ctx, "SELECT @@version, CHARACTER_SET_NAME, DEFAULT_COLLATE_NAME FROM information_schema.CHARACTER_SETS",
			func() error { defaults[charset] = collation; return nil }, &version, &charset, &collation)
	})
	if err != nil {
		return err
	}
	server, err := dialect.ParseVersion(version)
	if err != nil {
		return fmt.Errorf("the target: %w", err)
	}
	t.server.Store(&serverFacts{server, defaults})
	t.mu.Lock()
	defer t.mu.Unlock()
	clear(t.plans)
	return nil
}

// compileFor compiles a table's definition for this target. The caller holds t.mu.
func (t *target) compileFor(table *change.Table) *plan {
	p := compile(table)
	if earlier := t.plans[p.source]; earlier != nil {
		p.lax.Store(earlier.lax.Load() && computes(table))
		p.blocked.Store(earlier.blocked.Load())
	}
	if t.server.Load().MariaDB {
		p.columns = make([]change.Column, len(table.Columns))
		for i, column := range table.Columns {
			p.columns[i] = sqltext.ForMariaDB(column, slices.Contains(table.Key, i))
		}
	}
	if p.keyed() && t.hasMappedUniqueIndex(table) {
		p.upsertTail = strings.Replace(p.upsertTail, " UPDATE ", " UPDATE "+collisionGuard(table)+",", 1)
	}
	return p
}

// hasMappedUniqueIndex reports whether the target may take two of the source's rows for one.
func (t *target) hasMappedUniqueIndex(table *change.Table) bool {
	mapped := func(column change.Column) bool { return t.collations.Map(column.Collation) != column.Collation }
	if !slices.ContainsFunc(table.Columns, mapped) {
		return false
	}
	return slices.ContainsFunc(table.Indexes, func(index change.Index) bool {
		return index.Unique && slices.ContainsFunc(index.Parts, func(part change.IndexPart) bool {
			at := table.ColumnIndex(part.Column)
			return at < 0 || mapped(table.Columns[at])
		})
	})
}

// collisionGuard returns an assignment that fails, with erSubqueryRows, where an upsert hits a row with another key.
func collisionGuard(table *change.Table) string {
	same := make([]string, len(table.Key))
	for i, column := range table.Key {
		same[i] = fmt.Sprintf("CAST(%s AS BINARY)=CAST(VALUES(%[1]s) AS BINARY)", sqltext.Quote(table.Columns[column].Name))
	}
	at := selfAssignable(table.Columns)
	return fmt.Sprintf("%s=IF(IF(%s,1,(SELECT 1 UNION ALL SELECT 2)),%[1]s,%[1]s)", sqltext.Quote(table.Columns[at].Name), strings.Join(same, " AND "))
}

// expected returns the definition that a table of the source's is to have in the target.
func (t *target) expected(table *change.Table) *change.Table {
	adapted := *table
	adapted.Columns = slices.Clone(table.Columns)
	for i, column := range table.Columns {
		adapted.Columns[i] = t.server.Load().Adapt(column, t.collations)
	}
	return &adapted
}

// withTranslatedCreate returns the table with Create in the target's dialect.
func (t *target) withTranslatedCreate(table *change.Table) (*change.Table, error) {
	translation := dialect.Translation{Shown: true, Target: t.server.Load().Server, Collations: t.collations, Implied: t.mappedDefaults()}
	translated := *table
	var err error
	translated.Create, err = translation.Translate(table.Create)
	return &translated, err
}

// mappedDefaults returns what each character set's default collation is mapped to, if it is. That leaves out
// utf8mb4, whose default depends on the source.
func (t *target) mappedDefaults() map[string]string {
	implied := map[string]string{}
	for charset, collation := range t.server.Load().defaultCollations {
		if mapped := t.collations.Map(collation); mapped != collation && charset != "utf8mb4" {
			implied[charset] = mapped
		}
	}
	return implied
}
