package postgres

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/pgtypes"
)

// alteration is what a table has become.
type alteration struct {
	relation       *pgtypes.Relation
	storage        storage
	rewritten      bool                      // so an ALTER may have computed new values
	hadBriefColumn bool                      // one was added and dropped since
	newLabels      map[int16]map[string]bool // see traces
	doubt          string                    // why the table must be copied again, if it must
}

func (r *reader) plan(before *change.Table, a *alteration) (*change.DDL, error) {
	ddl, err := a.plan(before)
	if ddl != nil && a.doubt != "" {
		r.driver.log.Warn("copying the table again, as the WAL lacks what became of its rows",
			zap.Stringer("table", before.Name), zap.String("cause", a.doubt), zap.String("at", r.txn.ID()))
	}
	return ddl, err
}

// plan returns the DDL that leads there from a definition, or nil if nothing has changed.
func (a *alteration) plan(before *change.Table) (*change.DDL, error) {
	known, err := storageOf(before)
	if err != nil {
		return nil, err
	}
	after, err := pgtypes.Define(a.relation)
	if err != nil {
		return nil, untold{err}
	}
	after = a.storage.attachTo(after.WithoutCreate())
	fill := map[string][]byte{}
	for i := range after.Columns {
		column := &after.Columns[i]
		if old := columnNumbered(before, column.Origin.Number); old == nil {
			fill[column.Name] = a.judgeAdded(known, after, i)
		} else if err := a.judgeKept(old, column); err != nil {
			return nil, err
		} else {
			a.judgeSpelling(known.Spellings[column.Origin.Number], old, column)
		}
	}
	if a.mayHaveLookedAlike(before, after) {
		a.doubt = "a new column may have taken the place of one like it"
	}
	if old, key := keyNumbers(before), keyNumbers(after); !slices.Equal(old, key) {
		isNew := func(number int16) bool { return columnNumbered(before, number) == nil }
		if len(key) > 0 && (a.doubt != "" || slices.ContainsFunc(key, isNew)) {
			return nil, cannotTell("it got a new key, whose values in the old rows the log lacks")
		}
		a.doubt = "its key was changed"
	}
	statement, err := pgtypes.Alter(before, after, fill)
	if err != nil {
		return nil, cannotTell("%w", err)
	}
	if a.doubt == "" && sameDefinition(before, after) {
		return nil, nil
	}
	effect := change.Effect{Name: after.Name, From: after.Name, Exists: true, Table: after, Bystander: statement == nil, Recopy: a.doubt != ""}
	return &change.DDL{Kind: change.AlterTable, Statement: statement, Effects: []change.Effect{effect}}, nil
}

// mayHaveLookedAlike reports whether rows may have gone by with other columns than the old ones, under their names
// and types. For that, one column must have gone, and a new one of the last one's type have come.
func (a *alteration) mayHaveLookedAlike(before, after *change.Table) bool {
	last := &before.Columns[len(before.Columns)-1]
	isGone := func(old change.Column) bool { return columnNumbered(after, old.Origin.Number) == nil }
	isLike := func(column change.Column) bool {
		return columnNumbered(before, column.Origin.Number) == nil && (column.Origin.OID == last.Origin.OID || a.rewritten || pgtypes.Widens(last, &column))
	}
	return slices.ContainsFunc(before.Columns, isGone) && (a.hadBriefColumn || slices.ContainsFunc(after.Columns, isLike))
}

// judgeAdded returns the value that the old rows have in a new column.
func (a *alteration) judgeAdded(known storage, after *change.Table, at int) []byte {
	column := &after.Columns[at]
	missing := a.relation.Attributes[slices.IndexFunc(a.relation.Attributes, func(each pgtypes.Attribute) bool {
		return each.Origin.Number == column.Origin.Number
	})].Missing
	if column.Origin.Number <= known.Highest || missing == nil && a.rewritten {
		a.doubt = fmt.Sprintf("the values of its new column %q were computed", column.Name)
	}
	if missing == nil {
		return nil
	}
	image, err := pgtypes.NewCodec(after).Append(nil, at, []byte(*missing))
	if value, _ := image.Next(); err == nil && pgtypes.Fills(column, value) {
		return value
	}
	a.doubt = fmt.Sprintf("no ALTER TABLE can give its new column %q that default", column.Name)
	return nil
}

func (a *alteration) judgeKept(old, column *change.Column) error {
	from, to := old.Origin, column.Origin
	switch retyped := from.OID != to.OID || from.DeclaredModifier != to.DeclaredModifier; {
	case retyped && !pgtypes.Widens(old, column):
		return cannotTell("its column %q was changed from %s to %s, and the log does not tell what became of the values",
			column.Name, typeName(old), typeName(column))
	case retyped && a.rewritten:
		a.doubt = fmt.Sprintf("its column %q was rewritten as another type", column.Name)
	}
	return nil
}

func typeName(column *change.Column) string {
	name := column.Origin.Type
	if column.Origin.Array {
		name += "[]"
	}
	if column.Origin.Modifier >= 0 {
		name += " (stored as " + pgtypes.TypeText(column) + ")"
	}
	return name
}

func keyNumbers(table *change.Table) (numbers []int16) {
	for _, i := range table.Key {
		numbers = append(numbers, table.Columns[i].Origin.Number)
	}
	return numbers
}

// sameDefinition compares them as checkpoints store them.
func sameDefinition(a, b *change.Table) bool {
	first, _ := json.Marshal(a) // no field can fail
	second, _ := json.Marshal(b)
	return bytes.Equal(first, second)
}
