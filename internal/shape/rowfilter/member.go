package rowfilter

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	vjson "vitess.io/vitess/go/mysql/json"
	"vitess.io/vitess/go/vt/sqlparser"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqljson"
)

const jsonCollation = "utf8mb4_bin"

// member is a `doc->>'$.path'`. The engine would print its numbers anew, as 10.5 for a decimal's 10.50. So it is
// worked out here, and the engine takes it for one more column.
type member struct {
	column int
	path   *vjson.Path
}

// hoistMembers turns each ->> on a JSON column into a column at the end of the filter's own definition.
func (f *Filter) hoistMembers(expr sqlparser.Expr) (_ sqlparser.Expr, err error) {
	isJSON := func(name string) bool { return f.table.Columns[f.table.ColumnIndex(name)].Type == change.JSON }
	hoisted := sqlparser.Rewrite(expr, nil, func(c *sqlparser.Cursor) bool {
		unquote, is := c.Node().(*sqlparser.JSONUnquoteExpr)
		if !is || !slices.ContainsFunc(columnsIn(unquote), isJSON) {
			return true
		}
		var m member
		if m, err = f.memberOf(unquote); err != nil {
			return false
		}
		table, name := *f.table, sqlparser.String(unquote)
		for table.ColumnIndex(name) >= 0 { // paths have case, and names have none
			name += " "
		}
		table.Columns = append(slices.Clip(table.Columns), change.Column{Name: name, Type: change.Text, Charset: "utf8mb4", Collation: jsonCollation})
		f.table, f.members = &table, append(f.members, m)
		c.Replace(sqlparser.NewColName(name))
		return true
	})
	return hoisted.(sqlparser.Expr), err
}

func (f *Filter) memberOf(unquote *sqlparser.JSONUnquoteExpr) (member, error) {
	document, path := unquote.JSONValue, "$"
	if extract, is := document.(*sqlparser.JSONExtractExpr); is && len(extract.PathList) == 1 && isString(extract.PathList[0]) {
		document, path = extract.JSONDoc, extract.PathList[0].(*sqlparser.Literal).Val
	}
	column := f.columnOf(document)
	if column == nil {
		return member{}, fmt.Errorf("%s must take one path of one column; write it like doc->>'$.a.b'", sqlparser.String(unquote))
	}
	parsed, err := new(vjson.PathParser).ParseBytes([]byte(path))
	if err != nil {
		return member{}, fmt.Errorf("%q is no JSON path; write it like '$.a.b'", path)
	}
	return member{f.table.ColumnIndex(column.Name), parsed}, nil
}

func (f *Filter) isMember(name string) bool {
	return f.table.ColumnIndex(name) >= len(f.table.Columns)-len(f.members)
}

func (f *Filter) readsOnlyMembers(expr sqlparser.Expr) bool {
	names := columnsIn(expr)
	return len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return !f.isMember(name) })
}

// checkCharsets refuses a member beside a column of another character set, to which MySQL would convert it.
func (f *Filter) checkCharsets(node sqlparser.SQLNode) error {
	switch node.(type) {
	case *sqlparser.ComparisonExpr, *sqlparser.BetweenExpr, *sqlparser.FuncExpr, *sqlparser.CaseExpr, *sqlparser.TrimFuncExpr:
		names := columnsIn(node.(sqlparser.Expr))
		for _, name := range names {
			charset := f.table.Columns[f.table.ColumnIndex(name)].Charset
			if charset != "" && charset != "utf8mb4" && slices.ContainsFunc(names, f.isMember) {
				return fmt.Errorf("column `%s` is in %s, and cannot be mixed with the text of JSON; test each by itself", name, charset)
			}
		}
	}
	return nil
}

// textIn returns nil for NULL.
func (m member) textIn(stored []byte) ([]byte, error) {
	if stored == nil {
		return nil, nil
	}
	printed, err := mysqljson.AppendText(nil, stored)
	if err != nil {
		return nil, err
	}
	document, err := new(vjson.Parser).ParseBytes(printed)
	if err != nil {
		return nil, err
	}
	var found []*vjson.Value
	m.path.Match(document, true, func(v *vjson.Value) { found = append(found, v) })
	switch {
	case found == nil:
		return nil, nil
	case len(found) > 1 || m.path.ContainsWildcards():
		return appendJSON(nil, vjson.NewArray(found)), nil
	}
	if content, is := found[0].StringBytes(); is {
		return append([]byte{}, content...), nil
	}
	return appendJSON(nil, found[0]), nil
}

// appendJSON prints a value as MySQL does, and its numbers as they were read.
func appendJSON(dst []byte, v *vjson.Value) []byte {
	appendString := func(content []byte) { dst = append(mysqljson.AppendEscaped(append(dst, '"'), content), '"') }
	separate := func(i int) {
		if i > 0 {
			dst = append(dst, ", "...)
		}
	}
	switch v.Type() {
	case vjson.TypeNumber:
		return append(dst, v.Raw()...)
	case vjson.TypeString:
		content, _ := v.StringBytes()
		appendString(content)
		return dst
	case vjson.TypeArray:
		elements, _ := v.Array()
		dst = append(dst, '[')
		for i, element := range elements {
			separate(i)
			dst = appendJSON(dst, element)
		}
		return append(dst, ']')
	case vjson.TypeObject:
		object, _ := v.Object()
		dst = append(dst, '{')
		for i, key := range slices.SortedFunc(slices.Values(object.Keys()), func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }) {
			separate(i)
			appendString([]byte(key))
			dst = appendJSON(append(dst, ": "...), object.Get(key))
		}
		return append(dst, '}')
	}
	return v.MarshalTo(dst)
}
