package logtail

import (
	"errors"
	"slices"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source/sourcetest"
)

func TestMergeCompletesPartialUpdates(t *testing.T) {
	wide := &change.Table{Name: change.Name{Schema: "s", Table: "t"}, Key: []int{0}, Columns: make([]change.Column, 3)}
	// A - stands for a value that the log lacks.
	update := func(from string, values ...string) change.Row {
		row := change.Row{Table: wide, Op: change.Update, Before: image(from), KeyOnly: true}
		for _, value := range values {
			if value == "-" {
				row.After, row.Partial = row.After.Append(change.Unchanged), true
			} else {
				row.After = row.After.AppendValue([]byte(value))
			}
		}
		return row
	}
	for name, c := range map[string]struct {
		window           []change.Row
		want, overwrites []string
	}{
		"each column's last":    {[]change.Row{update("1", "1", "-", "x"), update("1", "1", "y", "-"), update("1", "1", "-", "z")}, []string{"1,y,z"}, []string{"1,y,z"}},
		"the chunk's own value": {[]change.Row{update("1", "1", "-", "x")}, []string{"1,a,x"}, []string{"1,a,x"}},
		"after a whole update":  {[]change.Row{update("1", "1", "x", "y"), update("1", "1", "-", "z")}, nil, []string{"1,x,z"}},
		"before a whole update": {[]change.Row{update("1", "1", "-", "z"), update("1", "1", "x", "y")}, nil, []string{"1,x,y"}},
		"before a delete":       {[]change.Row{update("1", "1", "-", "z"), {Table: wide, Op: change.Delete, Before: image("1")}}, nil, nil},
		"of another range":      {[]change.Row{update("9", "9", "-", "z")}, []string{"1,a,b"}, []string{"1,a,b"}},
		"of the key":            {[]change.Row{update("9", "2", "-", "z")}, []string{"again"}, []string{"again"}},
	} {
		for overwrite, want := range map[bool][]string{false: c.want, true: c.overwrites} {
			block := change.NewCopyBlock(wide, 0, 200)
			block.AppendRead(image("1", "a", "b"))
			m := newMerger(&Job{Table: wide, Overwrite: overwrite}, []*change.Block{block})
			m.spare = 1000
			for i := range c.window {
				m.observe(&c.window[i])
			}
			blocks, err := m.result()
			var got []string
			if errors.Is(err, ErrCascaded) {
				got = []string{"again"}
			}
			for _, block := range blocks {
				rows, _ := new(change.Decoder).AppendRows(nil, block)
				for _, row := range rows {
					got = append(got, sourcetest.Show(row.After))
				}
			}
			if !slices.Equal(got, want) {
				t.Errorf("%s, overwriting %t: got %q (%v), want %q", name, overwrite, got, err, want)
			}
		}
	}
}
