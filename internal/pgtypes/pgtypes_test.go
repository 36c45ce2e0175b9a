package pgtypes

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqljson"
)

// define makes a table of the columns a, b, ..., whose key is the first if it has one.
func define(t rapid.TB, keyed bool, origins ...change.ColumnOrigin) *change.Table {
	relation := &Relation{Name: change.Name{Schema: "s", Table: "t"}}
	for i, origin := range origins {
		if origin.Number = int16(i + 1); origin.Modifier == 0 {
			origin.Modifier = -1
		}
		relation.Attributes = append(relation.Attributes, Attribute{Name: string(rune('a' + i)), Origin: origin})
	}
	if keyed {
		relation.Key = []string{"a"}
	}
	table, err := Define(relation)
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func of(name string) change.ColumnOrigin { return change.ColumnOrigin{Type: name} }

func numeric(precision, scale int32) change.ColumnOrigin {
	return change.ColumnOrigin{Type: "numeric", Modifier: precision<<16 | scale&0x7ff + headerSize}
}

// image takes - for NULL, and ? for a value that the log leaves out.
func image(values string) (row change.Image) {
	for value := range strings.FieldsSeq(values) {
		switch value {
		case "-":
			row = row.AppendNull()
		case "?":
			row = row.Append(change.Unchanged)
		default:
			row = row.AppendValue([]byte(value))
		}
	}
	return row
}

func TestOnlyANewValueStopsATable(t *testing.T) {
	const day, other = "2024-01-02", "2024-01-03"
	update := func(before, after string) change.Row {
		return change.Row{Op: change.Update, Before: image(before), After: image(after), Partial: strings.Contains(after, "?")}
	}
	for name, c := range map[string]struct {
		keyed     bool
		policy    Policy
		row, want change.Row // zero if nothing is left
		refusal   string
	}{
		"new value":         {true, Stop, update(day+" 1.0", day+" NaN"), change.Row{}, `decimal(2,1) cannot hold "NaN", which the row with a = "2024-01-02"`},
		"new key":           {true, Nearest, update(day+" 1.0", "infinity 1.0"), change.Row{}, "no rule can change a key"},
		"replaced":          {true, Null, update(day+" NaN", day+" NaN"), update(day+" -", day+" -"), ""},
		"unchanged":         {true, Null, update(day+" NaN", day+" ?"), update(day+" -", day+" ?"), ""},
		"old value":         {true, Stop, update(day+" NaN", day+" -"), change.Row{Op: change.Update, Before: image(day + " -"), After: image(day + " -"), KeyOnly: true}, ""},
		"old key":           {true, Stop, update("infinity 1.0", other+" 1.0"), change.Row{Op: change.Insert, After: image(other + " 1.0")}, ""},
		"old key and a gap": {true, Stop, update("infinity 1.0", other+" ?"), change.Row{}, `cannot hold "infinity"`},
		"old keyless row":   {false, Stop, change.Row{Op: change.Delete, Before: image(day + " NaN")}, change.Row{}, ""},
	} {
		row := c.row
		wanted, err := NewFitter(define(t, c.keyed, of("date"), numeric(2, 1)), c.policy).Row(&row, new(Arena))
		if (err != nil) != (c.refusal != "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s: the error is %v, want %q", name, err, c.refusal)
		}
		if !wanted {
			row = change.Row{}
		}
		if row.Op != c.want.Op || string(row.Before) != string(c.want.Before) || string(row.After) != string(c.want.After) || row.KeyOnly != c.want.KeyOnly {
			t.Errorf("%s: got %+v, want %+v", name, row, c.want)
		}
	}
}

func TestArraysOfAnyTextComeBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		element := rapid.StringOf(rapid.RuneFrom([]rune(`a"\{},; []NUL=é` + "\n\x01")))
		var quoted []string
		for _, text := range rapid.SliceOfN(element, 1, 4).Draw(t, "elements") {
			quoted = append(quoted, `"`+strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text)+`"`)
		}
		text := rapid.SampledFrom([]string{"", "[0:4]="}).Draw(t, "bounds") + "{NULL," + strings.Join(quoted, ",") + "}"
		table := define(t, false, change.ColumnOrigin{Type: "text", Array: true})
		row, err := NewCodec(table).Append(nil, 0, []byte(text))
		value, _ := row.Next()
		if back := AppendText(nil, &table.Columns[0], value); err != nil || string(back) != text || !mysqljson.IsPlain(value) {
			t.Fatalf("%s became %s and then %s: %v", text, value, back, err)
		}
	})
}

func TestNoTextPanics(t *testing.T) {
	var origins []change.ColumnOrigin
	for _, name := range append(ordered, "money") {
		origins = append(origins, of(name), change.ColumnOrigin{Type: name, Array: true})
	}
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.RuneFrom([]rune(`0019-:. +"\{}[]=,tBC`))).Draw(t, "text")
		for _, origin := range origins {
			table := define(t, false, origin)
			row, err := NewCodec(table).Append(nil, 0, []byte(text))
			if fitter := NewFitter(table, Null); err == nil && fitter != nil {
				if fitted, err := fitter.fitted(row, Null, new(Arena)); err != nil || !fitter.Fits(fitted) {
					t.Fatalf("%s %q is fitted as %q: %v", origin.Type, text, fitted, err)
				}
			}
		}
	})
}

func TestMoneyInOtherLocales(t *testing.T) {
	for _, c := range []struct {
		text, want string
		scale      int
	}{{"-1.234,50 €", "-1234.50", 2}, {"($0.05)", "-0.05", 2}, {"￥1,234", "1234", 0}, {"1 234,500- KD", "-1234.500", 3}} {
		row, err := NewCodec(define(t, false, change.ColumnOrigin{Type: "money", MoneyScale: c.scale})).Append(nil, 0, []byte(c.text))
		if value, _ := row.Next(); err != nil || string(value) != c.want {
			t.Errorf("%s is read as %s, want %s: %v", c.text, value, c.want, err)
		}
	}
}

func TestWidens(t *testing.T) {
	varchar := func(n int32) change.ColumnOrigin {
		return change.ColumnOrigin{Type: "varchar", Modifier: n + headerSize}
	}
	timestamp := change.ColumnOrigin{Type: "timestamp", Modifier: 3}
	for _, c := range []struct {
		from, to change.ColumnOrigin
		want     bool
	}{
		{of("int4"), of("int8"), true}, {of("int8"), of("int4"), false}, {of("int4"), of("text"), false}, {of("float4"), of("float8"), false},
		{varchar(3), varchar(9), true}, {varchar(3), of("text"), true}, {of("text"), varchar(9), false},
		{numeric(5, 2), numeric(7, 3), true}, {numeric(5, 2), numeric(5, 3), false}, {numeric(5, 2), of("numeric"), true}, {numeric(3, -1), numeric(3, -2), false},
		{timestamp, of("timestamp"), true}, {of("timestamp"), timestamp, false}, {of("timestamp"), of("timestamptz"), false},
	} {
		if got := Widens(&define(t, false, c.from).Columns[0], &define(t, false, c.to).Columns[0]); got != c.want {
			t.Errorf("from %+v to %+v: got %t", c.from, c.to, got)
		}
	}
}
