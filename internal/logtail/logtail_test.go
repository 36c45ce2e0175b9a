package logtail

import (
	"errors"
	"slices"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/memquota"
)

func image(values ...string) (im change.Image) {
	for _, value := range values {
		im = im.AppendValue([]byte(value))
	}
	return im
}

func table(name string, kind change.Type) *change.Table {
	return &change.Table{
		Name: change.Name{Schema: "s", Table: name}, Key: []int{0},
		Columns: []change.Column{{Name: "id", Type: kind}, {Name: "ref", Type: kind}},
	}
}

func TestMerge(t *testing.T) {
	child, parent, grandparent := table("child", change.Int), table("parent", change.Int), table("grandparent", change.Int)
	collated := table("parent", change.VarChar)
	child.ForeignKeys = []change.ForeignKey{{Columns: []string{"ref"}, Parent: parent.Name, ParentColumns: []string{"id"}, CascadesDelete: true}}
	job := &Job{
		Table: child, Distant: map[change.Name]bool{grandparent.Name: true},
		Ancestors: map[change.Name][]string{parent.Name: {"id"}, grandparent.Name: {"id"}},
	}
	const again = "pull again"
	for name, c := range map[string]struct {
		row  change.Row
		want string
	}{
		"another key":            {change.Row{Table: child, Op: change.Insert, After: image("9", "7")}, "123"},
		"insert":                 {change.Row{Table: child, Op: change.Insert, After: image("1", "7")}, "23"},
		"delete":                 {change.Row{Table: child, Op: change.Delete, Before: image("2", "7")}, "13"},
		"key change":             {change.Row{Table: child, Op: change.Update, Before: image("1", "7"), After: image("3", "7")}, "2"},
		"own parent deleted":     {change.Row{Table: parent, Op: change.Delete, Before: image("7", "0")}, again},
		"own parent renumbered":  {change.Row{Table: parent, Op: change.Update, Before: image("7", "0"), After: image("8", "0")}, again},
		"own parent edited":      {change.Row{Table: parent, Op: change.Update, Before: image("7", "0"), After: image("7", "1")}, "123"},
		"other parent deleted":   {change.Row{Table: parent, Op: change.Delete, Before: image("8", "0")}, "123"},
		"checks were off":        {change.Row{Table: parent, Op: change.Delete, Before: image("7", "0"), NoForeignKeyChecks: true}, "123"},
		"parent has a collation": {change.Row{Table: collated, Op: change.Delete, Before: image("8", "0")}, again},
		"grandparent deleted":    {change.Row{Table: grandparent, Op: change.Delete, Before: image("5", "0")}, again},
	} {
		block := change.NewCopyBlock(child, 0, 200)
		for _, id := range []string{"1", "2", "3"} {
			block.AppendRead(image(id, "7"))
		}
		m := newMerger(job, []*change.Block{block})
		m.observe(&c.row)
		blocks, err := m.result()
		got := ""
		if errors.Is(err, ErrCascaded) {
			got = again
		}
		for _, block := range blocks {
			rows, _ := new(change.Decoder).AppendRows(nil, block)
			for _, row := range rows {
				id, _ := row.After.Next()
				got += string(id)
			}
		}
		if got != c.want {
			t.Errorf("%s: got %q (%v), want %q", name, got, err, c.want)
		}
	}
}

func TestPlacesAreGivenInTurnAndWaitsCanBeCancelled(t *testing.T) {
	pool := NewPool(1, memquota.New(0))
	var places []*Place
	var woken []int
	for i := range 4 {
		places = append(places, pool.Queue(func() { woken = append(woken, i) }))
	}
	expectHolder := func(want int) {
		t.Helper()
		for i, place := range places {
			if place.Held() != (i == want) {
				t.Fatalf("place %d is held: %t; want only %d", i, place.Held(), want)
			}
		}
	}
	places[1].Leave()
	expectHolder(0)
	places[0].Leave()
	places[0].Leave()
	expectHolder(2)
	places[2].Leave()
	expectHolder(3)
	if !slices.Equal(woken, []int{2, 3}) || pool.Contended() {
		t.Errorf("woke %v; contended: %t", woken, pool.Contended())
	}
}

func TestChunkEndsAtItsFirstGapAndIsReleasedOnce(t *testing.T) {
	quota := memquota.New(1000)
	quota.Force(1000)
	chunk := &Chunk{quota: quota, cost: 1000}
	chunk.assemble([]*part{{cost: 10, last: image("1"), whole: false}, {cost: 20, last: image("9"), whole: true}})
	if chunk.Final || !slices.Equal(chunk.Last, image("1")) || quota.Used() != 10 {
		t.Errorf("got %+v, with %d bytes charged", chunk, quota.Used())
	}
	if first, second := chunk.Release(), chunk.Release(); first != nil || !errors.Is(second, errReleasedTwice) || quota.Used() != 0 {
		t.Errorf("got %v and %v, with %d bytes charged", first, second, quota.Used())
	}
}
