package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// TableQuery picks tables. An empty text admits all.
type TableQuery struct {
	Changefeed, State string
	Search            string // a part of db.table, in any case
	Offset, Limit     int
}

// TablePage is some of the tables that a query picks.
type TablePage struct {
	Total  int        `json:"total"`
	Tables []TableRow `json:"tables"`
}

// TableRow is a table of any changefeed.
type TableRow struct {
	Changefeed string `json:"changefeed"`
	QuotedName string `json:"quoted_name"` // for commands, since dots can make the name ambiguous
	Paused     bool   `json:"paused"`      // by itself, and not with its group or changefeed
	TableStatus
}

type pickedTable struct {
	changefeed string
	urgency    int
	status     sink.TableStatus
}

func (a pickedTable) compare(b pickedTable) int {
	if a.urgency != b.urgency {
		return cmp.Compare(a.urgency, b.urgency)
	}
	return cmp.Or(a.status.Name.Compare(b.status.Name), strings.Compare(a.changefeed, b.changefeed))
}

// Tables returns a page of tables, in the order of TableStates and then of their names.
func (e *Engine) Tables(query TableQuery) (TablePage, error) {
	l := e.layout.Load()
	names := sortedKeys(l.changefeeds)
	if query.Changefeed != "" {
		if l.changefeeds[query.Changefeed] == nil {
			return TablePage{}, UnknownChangefeed(query.Changefeed, names)
		}
		names = []string{query.Changefeed}
	}
	if query.State != "" && !slices.Contains(TableStates, query.State) {
		return TablePage{}, fmt.Errorf("%w: no state is named %.64q; use one of %s", ErrName, query.State, strings.Join(TableStates, ", "))
	}
	search, first := strings.ToLower(query.Search), firstTables{wanted: query.Offset + query.Limit}
	for _, name := range names {
		l.changefeeds[name].manager.Survey(func(t sink.TableStatus) {
			if (query.State == "" || t.State == query.State) && (search == "" || strings.Contains(strings.ToLower(t.Name.String()), search)) {
				first.offer(pickedTable{name, slices.Index(TableStates, t.State), t})
			}
		})
	}
	first.trim()
	page := TablePage{Total: first.offered, Tables: []TableRow{}}
	for _, t := range first.kept[min(query.Offset, len(first.kept)):] {
		page.Tables = append(page.Tables, e.row(t.changefeed, t.status.Name, tableStatus(t.status)))
	}
	return page, nil
}

func (e *Engine) row(changefeed string, name change.Name, status TableStatus) TableRow {
	return TableRow{changefeed, sqltext.QuoteName(name), slices.Contains(e.pauses.of(changefeed).Tables, name), status}
}

// firstTables keeps the first few of many, so that an early page costs neither a list of all nor its sort.
type firstTables struct {
	wanted, offered int
	kept            []pickedTable
	full            bool // the first wanted of kept are in order, and nothing after the last of them counts
}

func (f *firstTables) offer(t pickedTable) {
	if f.offered++; f.wanted == 0 || f.full && t.compare(f.kept[f.wanted-1]) > 0 {
		return
	}
	if f.kept = append(f.kept, t); len(f.kept) >= 2*f.wanted {
		f.trim()
		f.full = true
	}
}

func (f *firstTables) trim() {
	slices.SortFunc(f.kept, pickedTable.compare)
	f.kept = f.kept[:min(f.wanted, len(f.kept))]
}
