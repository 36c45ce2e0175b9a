package mysql

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlconn"
)

const (
	collisionRemedy = "give one of the rows another key or value at its source, and if the table does not then go on, " +
		"copy it again with `tailrace resync`"
	keptRemedy = "delete that row in the target, or make the index there an ordinary one"
)

// clashGuard returns an assignment that fails, with erSubqueryRows, where an upsert hits a row with another key or of
// another shard. The error says nothing of that row, so it first leaves its table, shard and key in a variable.
func (p *plan) clashGuard() string {
	at := selfAssignable(p.columns)
	assigned, value, owner := p.names[at], p.names[at], "''"
	if isShard(p.table) {
		assigned, value, owner = shardColumn, shardLiteral(p.table), "HEX(CONVERT("+shardColumn+" USING utf8mb4))"
	}
	same, clash := p.ofShard+"TRUE", []string{"'" + p.id() + "'", owner}
	for _, i := range p.table.Key {
		same += fmt.Sprintf(" AND %s<=>VALUES(%[1]s)", p.names[i])
		clash = append(clash, "HEX(CAST("+p.names[i]+" AS BINARY))")
	}
	return fmt.Sprintf("%s=IF(IF(%s,1,IF(LENGTH(@tailrace_clash:=CONCAT_WS(',',%s))<0,1,(SELECT 1 UNION ALL SELECT 2))),%s,%[4]s)",
		assigned, same, strings.Join(clash, ","), value)
}

func (p *plan) id() string { return digest(p.source.Schema, p.source.Table) }

// explainClash returns nil unless the error is that of a row which met one that is not its own to overwrite.
func (p *packet) explainClash(ctx context.Context, c *conn, err error) error {
	var clash string
	switch mysqlconn.Number(err) {
	case erDuplicateEntry:
		return p.explainDuplicate(err)
	case erSubqueryRows:
		_, _ = c.scan(ctx, "SELECT IFNULL(@tailrace_clash, '')", &clash) // without it, the server's own error serves
	}
	fields := strings.Split(clash, ",")
	at := slices.IndexFunc(p.expected, func(e expectation) bool { return e.plan != nil && e.plan.id() == fields[0] })
	if at < 0 || len(fields) < 2 {
		return nil
	}
	var parts change.Image
	for _, field := range fields[1:] {
		value, _ := hex.DecodeString(field) // the guard has encoded it
		parts = parts.AppendValue(value)
	}
	owner, key := parts.Next()
	table, row := p.expected[at].plan.table, p.expected[at].plan.describeRow(key)
	switch {
	case len(owner) > 0 && string(owner) != table.Route.Shard:
		return fmt.Errorf("shards collide: %s belongs to %s, and a row of %s has the same key or unique value; %s", row, owner, table.Route.Shard, collisionRemedy)
	case table.Route.KeepsRows:
		return fmt.Errorf("a row of %s has a unique value that %s still holds, which is kept although the source has deleted it; %s", table.SourceName(), row, keptRemedy)
	}
	return fmt.Errorf("a row of %s has a unique value that %s holds in the target; delete that row there", table.SourceName(), row)
}

// explainDuplicate blames a table only if it is the packet's only one, or the server names it.
func (p *packet) explainDuplicate(err error) error {
	alone := len(p.tables()) == 1
	for _, expected := range p.expected {
		if expected.plan == nil {
			continue
		}
		switch table := expected.plan.table; {
		case !alone && !strings.Contains(err.Error(), "for key '"+table.Name.Table+"."):
		case isShard(table):
			return fmt.Errorf("shards collide: a row of %s has a key or unique value that %s already holds (%w); %s", table.Route.Shard, table.Name, err, collisionRemedy)
		case table.Route.KeepsRows:
			return fmt.Errorf("a row of %s has a unique value that another still holds, which is kept although the source has deleted it (%w); %s", table.SourceName(), err, keptRemedy)
		}
	}
	return nil
}
