package engine

import (
	"reflect"
	"slices"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

func TestPagesOfNodesMergeInTheOrderOfOne(t *testing.T) {
	row := func(state, schema, table string) TableRow {
		name := change.Name{Schema: schema, Table: table}
		if got := unquoted(sqltext.QuoteName(name)); got != name {
			t.Errorf("%#v comes back as %#v", name, got)
		}
		return TableRow{Changefeed: "c", QuotedName: sqltext.QuoteName(name), TableStatus: TableStatus{Name: name.String(), State: state}}
	}
	all := []TableRow{
		row("failing", "z", "z"), row("replicating", "`", "``.`"), row("replicating", "a", ""), row("replicating", "a", "z"),
		row("replicating", "a-", "a"), row("replicating", "a.b", "c"),
	}
	pages := []TablePage{{Total: 30, Tables: []TableRow{all[1], all[3], all[5]}}, {}, {Total: 3, Tables: []TableRow{all[0], all[2], all[4]}}}
	for offset := range 8 {
		got, want := MergeTables(TableQuery{Offset: offset, Limit: 3}, pages), all[min(offset, 6):min(offset+3, 6)]
		if got.Total != 33 || !slices.Equal(got.Tables, want) {
			t.Errorf("at offset %d: %+v, want %+v", offset, got, want)
		}
	}
}

func TestANodesSampleCountsUntilItsNextOrTillItIsOld(t *testing.T) {
	samples := []Sample{{Time: 1000, RowsDeliveredPerSecond: 1}, {Time: 3000, RowsDeliveredPerSecond: 1, LagSeconds: 9}, {Time: 5000}, {Time: 900_000}}
	AddHistory(samples, []Sample{{Time: 2000, RowsDeliveredPerSecond: 10, LagSeconds: 2}, {Time: 4000, LagSeconds: 3, ProcessBytes: 7}})
	want := []Sample{{Time: 1000, RowsDeliveredPerSecond: 1}, {Time: 3000, RowsDeliveredPerSecond: 11, LagSeconds: 9}, {Time: 5000, LagSeconds: 3, ProcessBytes: 7}, {Time: 900_000}}
	if !reflect.DeepEqual(samples, want) {
		t.Errorf("got %+v, want %+v", samples, want)
	}
}
