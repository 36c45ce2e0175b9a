package verify

import (
	"slices"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

func image(values ...string) (row change.Image) {
	for _, value := range values {
		row = row.AppendValue([]byte(value))
	}
	return row
}

// The read may have seen any number of the changes that follow the low mark.
func TestChangesBringAReadUpToDateWhereverItFell(t *testing.T) {
	table := &change.Table{Columns: []change.Column{{Name: "id", Type: change.Int}, {Name: "n", Type: change.Int}}, Key: []int{0}}
	keys := []string{string(image("1")), string(image("2"))}
	changes := []change.Row{
		{Before: image("1", "0"), After: image("1", "1")},
		{Before: image("1", "1"), After: image("2", "1")},
		{After: image("1", "5")},
		{After: image("3", "0")},
		{Before: image("1", "5")},
	}
	newSet := func(first, second change.Image) *rowSet {
		return &rowSet{table: table, rows: map[string]change.Image{keys[0]: first, keys[1]: second}}
	}
	for seen := range len(changes) + 1 {
		read := newSet(image("1", "0"), nil)
		for _, row := range slices.Concat(changes[:seen], changes) {
			read.apply(&row)
		}
		if found := read.mismatches(newSet(nil, image("2", "1")), keys); len(found) > 0 || len(read.rows) != len(keys) {
			t.Errorf("a read that saw %d changes ends as %q", seen, read.rows)
		}
	}
}

func TestPartialChangesLeaveAGapOnlyUnderANewKey(t *testing.T) {
	table := &change.Table{Columns: []change.Column{{Name: "id", Type: change.Int}, {Name: "large", Type: change.Text}}, Key: []int{0}}
	partial := func(from, to string) *change.Row {
		return &change.Row{Table: table, Op: change.Update, Partial: true, KeyOnly: true, Before: image(from).AppendNull(), After: image(to).Append(change.Unchanged)}
	}
	first, second := string(image("1")), string(image("2"))
	// The read came after the row had moved, and another had taken its key.
	read := &rowSet{table: table, rows: map[string]change.Image{first: image("1", "other"), second: image("2", "moved")}}
	if read.apply(partial("1", "1")); !read.whole() || string(read.rows[first]) != string(image("1", "other")) {
		t.Errorf("an update in place leaves %q", read.rows)
	}
	read.apply(partial("1", "2"))
	if read.apply(partial("2", "2")); read.whole() {
		t.Errorf("an update of the key leaves %q", read.rows)
	}
}

func TestUnionTakesAFoldedNameForTheSourcesOnlyIfThatIsNotListed(t *testing.T) {
	names := func(tables ...string) (all []change.Name) {
		for _, table := range tables {
			all = append(all, change.Name{Schema: "db", Table: table})
		}
		return all
	}
	if got, want := union(names("A", "B"), names("a", "B", "b", "c")), names("A", "B", "b", "c"); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
