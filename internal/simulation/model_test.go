package simulation

import (
	"maps"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

var database = change.Name{Schema: "db"}

func named(table string) change.Name { return change.Name{Schema: database.Schema, Table: table} }

// noise fills rows with bytes that the wal cannot compress.
var noise = func() []byte {
	data := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // it never fails
	return data
}()

// row is one version of a row. No two versions are equal, so a stale one is always noticed.
type row struct{ id, parent, version, padding int }

const baseColumns = 4

// poisonedKeys is where the keys begin that no target accepts from the stream.
const poisonedKeys = 10_000

func (r row) poisoned() bool { return r.id >= poisonedKeys }

func (r row) image(columns int) change.Image {
	var image change.Image
	for _, number := range []int{r.id, r.parent, r.version} {
		image = image.AppendValue(strconv.AppendInt(nil, int64(number), 10))
	}
	image = image.AppendValue(noise[r.version*4099%(len(noise)/2):][:r.padding])
	for range columns - baseColumns {
		image = image.AppendNull()
	}
	return image
}

func rowOf(image change.Image) row {
	id, rest := numberOf(image)
	parent, rest := numberOf(rest)
	version, rest := numberOf(rest)
	padding, _ := rest.Next()
	return row{id, parent, version, len(padding)}
}

func numberOf(image change.Image) (int, change.Image) {
	text, rest := image.Next()
	number, _ := strconv.Atoi(string(text)) // a nil key counts as 0, which precedes all
	return number, rest
}

// contents is one table. Even a keyless one is held by id, so that a duplicate shows.
type contents struct {
	columns int
	keyless bool
	parent  change.Name // whose deletes cascade here
	rows    map[int]row
	served  bool // it has been complete in a target, and so has readers
}

func (c *contents) clone() *contents {
	twin := *c
	twin.rows = maps.Clone(c.rows)
	return &twin
}

func (c *contents) fits(table *change.Table) bool {
	return c.columns == len(table.Columns) && c.keyless == (len(table.Key) == 0)
}

func (c *contents) define(name change.Name) *change.Table {
	table := &change.Table{Name: name}
	for _, column := range []string{"id", "parent", "version", "padding"} {
		table.Columns = append(table.Columns, change.Column{Name: column, Type: change.Int})
	}
	for i := baseColumns; i < c.columns; i++ {
		table.Columns = append(table.Columns, change.Column{Name: "added" + strconv.Itoa(i), Type: change.Int})
	}
	if !c.keyless {
		table.Key = []int{0}
	}
	if c.parent != (change.Name{}) {
		table.ForeignKeys = []change.ForeignKey{{
			Name: "fk", Columns: []string{"parent"}, Parent: c.parent, ParentColumns: []string{"id"}, CascadesDelete: true,
		}}
	}
	return table
}

func emptyTable(definition *change.Table) *contents {
	c := &contents{columns: len(definition.Columns), keyless: len(definition.Key) == 0, rows: map[int]row{}}
	for _, key := range definition.ForeignKeys {
		c.parent = key.Parent
	}
	return c
}

// tables is a database at one moment. Moments share the tables that did not change between them.
type tables map[change.Name]*contents

// draft is tables that are being changed.
type draft struct {
	tables
	own map[*contents]bool
}

func newDraft(base tables) *draft { return &draft{maps.Clone(base), map[*contents]bool{}} }

func (d *draft) edit(name change.Name) *contents {
	if !d.own[d.tables[name]] {
		d.tables[name] = d.tables[name].clone()
		d.own[d.tables[name]] = true
	}
	return d.tables[name]
}

func (d *draft) delete(name change.Name, id int) {
	delete(d.edit(name).rows, id)
	for child, c := range d.tables {
		if c.parent != name {
			continue
		}
		for _, r := range c.rows {
			if r.parent == id {
				d.delete(child, r.id)
			}
		}
	}
}

// rowChange is a logged row.
type rowChange struct {
	table         change.Name
	op            change.Op
	before, after row
}

// transaction is an entry of the log. Its DDL's effects have no definitions.
type transaction struct {
	ddl     *change.DDL
	rows    []rowChange
	fault   []change.Name // follows the rows
	after   tables
	micros  int64
	visible time.Time // when reads begin to see it
	// recopies is set if it may make a table leave its group for a new copy.
	recopies bool
}

// point is a number of transactions.
type point int

func pointOf(position change.SourcePosition) point {
	count, _ := strconv.Atoi(string(position)) // the driver's Parse reports bad ones
	return point(count)
}
