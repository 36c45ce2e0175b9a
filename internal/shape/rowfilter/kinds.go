package rowfilter

import (
	"cmp"
	"fmt"
	"slices"

	"vitess.io/vitess/go/mysql/collations"
	"vitess.io/vitess/go/sqltypes"
	"vitess.io/vitess/go/vt/sqlparser"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// MySQL converts between kinds of value by rules that the engine does not share. So each operand must be of a kind
// that its operator is meant for.

type kind string

const (
	null    kind = "NULL"
	exact   kind = "an integer or decimal"
	inexact kind = "a floating-point number"
	coded   kind = "a BIT, YEAR or ZEROFILL number" // whose text is not its digits
	text    kind = "text"
	raw     kind = "bytes"
	date    kind = "a date"
	clock   kind = "a time"
	json    kind = "JSON, of which ->> gives text"
)

var (
	numbers  = []kind{exact, inexact, coded}
	spelt    = []kind{text, raw, exact}
	anything = []kind{exact, inexact, coded, text, raw, date, clock, json}
)

// functions depend on their arguments alone. The last kinds are also those of any further argument.
var functions = map[string][][]kind{
	"abs": {numbers}, "bit_count": {numbers}, "ceil": {numbers}, "ceiling": {numbers}, "floor": {numbers}, "mod": {numbers},
	"round": {numbers, {exact}}, "sign": {numbers}, "truncate": {numbers, {exact}},

	"ascii": {spelt}, "char_length": {spelt}, "character_length": {spelt}, "concat": {spelt}, "crc32": {spelt}, "hex": {spelt},
	"lcase": {spelt}, "left": {spelt, {exact}}, "length": {spelt}, "lower": {spelt}, "md5": {spelt}, "right": {spelt, {exact}},
	"ucase": {spelt}, "unhex": {spelt}, "upper": {spelt},

	"date": {{date}}, "day": {{date}}, "dayofmonth": {{date}}, "dayofweek": {{date}}, "hour": {{date, clock}}, "minute": {{date, clock}},
	"month": {{date}}, "quarter": {{date}}, "weekday": {{date}}, "year": {{date}},

	"coalesce": {anything}, "if": {numbers, anything}, "ifnull": {anything}, "isnull": {anything},
}

// columnOf returns nil for an expression that is more than a column.
func (f *Filter) columnOf(expr sqlparser.Expr) *change.Column {
	if name, ok := expr.(*sqlparser.ColName); ok {
		return f.column(name)
	}
	return nil
}

func (f *Filter) kindOf(expr sqlparser.Expr) (kind, error) {
	if column := f.columnOf(expr); column != nil && (column.Type == change.Bit || column.Type == change.Year || column.Zerofill) {
		return coded, nil
	}
	typ, err := f.typeOf(expr)
	switch t := typ.Type(); {
	case err != nil || sqltypes.IsNull(t):
		return null, err
	case sqltypes.IsFloat(t):
		return inexact, nil
	case sqltypes.IsNumber(t):
		return exact, nil
	case t == sqltypes.Time:
		return clock, nil
	case sqltypes.IsDateOrTime(t):
		return date, nil
	case t == sqltypes.TypeJSON:
		return json, nil
	case typ.Collation() == collations.CollationBinaryID:
		return raw, nil
	}
	return text, nil
}

// require fails unless the operands are of the kinds.
func (f *Filter) require(kinds []kind, operands ...sqlparser.Expr) error {
	for _, operand := range operands {
		if operand == nil {
			continue
		}
		if k, err := f.kindOf(operand); err != nil {
			return err
		} else if k != null && !slices.Contains(kinds, k) {
			return fmt.Errorf("%s is %s, and stands where %s is needed; compare it with a value of its own kind", f.shown(operand), k, kinds[0])
		} else if k == exact && slices.Equal(kinds, spelt) && f.choosesDecimal(operand) {
			return fmt.Errorf("%s chooses among decimals, so its digits after the point are not certain; compare it as a number", f.shown(operand))
		}
	}
	return nil
}

func (f *Filter) choosesDecimal(expr sqlparser.Expr) (found bool) {
	_ = sqlparser.Walk(func(node sqlparser.SQLNode) (bool, error) {
		for _, choice := range choicesOf(node) {
			typ, _ := f.typeOf(*choice) // checkChoices has reported any error
			found = found || sqltypes.IsDecimal(typ.Type())
		}
		return !found, nil
	}, expr)
	return found
}

func (f *Filter) shown(expr sqlparser.Expr) string {
	if collated, ok := expr.(*sqlparser.CollateExpr); ok && f.implied[collated] {
		expr = collated.Expr
	}
	return sqlparser.String(expr)
}

// choicesOf returns the places of the expressions of which a node takes one.
func choicesOf(node sqlparser.SQLNode) (choices []*sqlparser.Expr) {
	switch n := node.(type) {
	case *sqlparser.FuncExpr:
		for i := range n.Exprs {
			if name := n.Name.Lowered(); name == "coalesce" || name == "ifnull" || name == "if" && i > 0 {
				choices = append(choices, &n.Exprs[i])
			}
		}
	case *sqlparser.CaseExpr:
		for _, when := range n.Whens {
			choices = append(choices, &when.Val)
		}
		if n.Else != nil {
			choices = append(choices, &n.Else)
		}
	}
	return choices
}

func (f *Filter) checkChoices(node sqlparser.SQLNode) error {
	var choices []sqlparser.Expr
	for _, choice := range choicesOf(node) {
		choices = append(choices, *choice)
	}
	for _, choice := range choices {
		k, err := f.kindOf(choice)
		alike := []kind{k}
		switch column := f.columnOf(choice); {
		case err != nil:
			return err
		case k == null:
			continue
		case k == json, k == coded, column != nil && (column.Type == change.Instant || column.Type == change.Float):
			return fmt.Errorf("%s cannot be one of several choices; test it by itself, as in `a IS NULL OR a > b`", f.shown(choice))
		case slices.Contains(numbers, k):
			alike = numbers
		}
		if err := f.require(alike, choices...); err != nil {
			return err
		}
	}
	return nil
}

// checkKinds looks at a node's own operands.
func (f *Filter) checkKinds(node sqlparser.SQLNode) error {
	switch n := node.(type) {
	case *sqlparser.FuncExpr:
		parameters := functions[n.Name.Lowered()]
		for i, argument := range n.Exprs {
			if err := f.require(parameters[min(i, len(parameters)-1)], argument); err != nil {
				return err
			}
		}
	case *sqlparser.SubstrExpr:
		return cmp.Or(f.require(spelt, n.Name), f.require([]kind{exact}, n.From, n.To))
	case *sqlparser.TrimFuncExpr:
		return f.require(spelt, n.StringArg, n.TrimArg)
	case *sqlparser.CollateExpr:
		return f.require([]kind{text}, n.Expr)
	case *sqlparser.ComparisonExpr:
		if slices.Contains([]sqlparser.ComparisonExprOperator{sqlparser.LikeOp, sqlparser.NotLikeOp, sqlparser.RegexpOp, sqlparser.NotRegexpOp}, n.Operator) {
			return f.require(spelt, n.Left, n.Right)
		}
		if members, isList := n.Right.(sqlparser.ValTuple); isList {
			return f.checkList(n.Left, members...)
		}
	case *sqlparser.BetweenExpr:
		return cmp.Or(f.checkRange(n), f.checkList(n.Left, n.From, n.To))
	case *sqlparser.BinaryExpr:
		return f.require(numbers, n.Left, n.Right)
	case *sqlparser.UnaryExpr:
		return f.require(numbers, n.Expr)
	case *sqlparser.AndExpr:
		return f.require(numbers, n.Left, n.Right)
	case *sqlparser.OrExpr:
		return f.require(numbers, n.Left, n.Right)
	case *sqlparser.XorExpr:
		return f.require(numbers, n.Left, n.Right)
	case *sqlparser.NotExpr:
		return f.require(numbers, n.Expr)
	case *sqlparser.When:
		return f.require(numbers, n.Cond)
	case *sqlparser.IsExpr:
		if n.Right != sqlparser.IsNullOp && n.Right != sqlparser.IsNotNullOp {
			return f.require(numbers, n.Left)
		}
	}
	return f.checkChoices(node)
}
