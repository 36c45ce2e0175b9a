package rowfilter

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"vitess.io/vitess/go/mysql/collations"
	"vitess.io/vitess/go/mysql/collations/colldata"
	"vitess.io/vitess/go/sqltypes"
	"vitess.io/vitess/go/vt/sqlparser"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// adapt rewrites a condition where the engine and MySQL differ. In the engine:
//
//   - A column's collation does not win over a literal's.
//   - Most collations cannot change case.
//   - A choice, such as COALESCE, has the collation of whichever value it takes.
//   - A zero date has a day of the week, and CRC32 has the type of its argument.
//   - Trailing spaces always count.
//   - JSON_UNQUOTE gives bytes.
//   - NOT LIKE with a constant pattern loses its NOT.
//   - A string that is compared with a time or a large integer is not read as one.
//   - ENUM and SET compare as bytes, so they are given to it as text, which has no number.
func (f *Filter) adapt(expr sqlparser.Expr) (_ sqlparser.Expr, err error) {
	adapted := sqlparser.Rewrite(expr, nil, func(c *sqlparser.Cursor) bool {
		if err = cmp.Or(f.checkKinds(c.Node()), f.checkCharsets(c.Node())); err != nil {
			return false
		}
		var next sqlparser.Expr
		switch n := c.Node().(type) {
		case *sqlparser.ColName:
			next, err = f.adaptColumn(n, c.Parent())
		case *sqlparser.FuncExpr:
			next, err = f.adaptCall(n)
		case *sqlparser.CaseExpr:
			next, err = f.adaptChoice(n)
		case *sqlparser.JSONUnquoteExpr:
			next = f.convert(n, f.knownCollation(jsonCollation))
		case *sqlparser.ComparisonExpr:
			next, err = f.adaptComparison(n)
		case *sqlparser.BetweenExpr:
			low, errLow := f.compare(n.Left, sqlparser.GreaterEqualOp, n.From)
			high, errHigh := f.compare(n.Left, sqlparser.LessEqualOp, n.To)
			next, err = negated(!n.IsBetween, &sqlparser.AndExpr{Left: low, Right: high}), cmp.Or(errLow, errHigh)
		}
		if err == nil && next != nil {
			c.Replace(next)
		}
		return err == nil
	})
	return adapted.(sqlparser.Expr), err
}

func negated(negate bool, expr sqlparser.Expr) sqlparser.Expr {
	if negate {
		return &sqlparser.NotExpr{Expr: expr}
	}
	return expr
}

func (f *Filter) adaptColumn(name *sqlparser.ColName, parent sqlparser.SQLNode) (sqlparser.Expr, error) {
	column := f.column(name)
	if engineType(column) != sqltypes.VarChar {
		return nil, nil
	}
	switch parent.(type) {
	case *sqlparser.CollateExpr, *sqlparser.IsExpr:
		return nil, nil
	}
	if column.Collation != "" && f.knownCollation(column.Collation) == collations.Unknown {
		return nil, fmt.Errorf("the collation of column `%s`, %s, is not supported; choose one, as in `%[1]s` COLLATE %[3]s_bin",
			column.Name, column.Collation, column.Charset)
	}
	return f.imply(name, f.collationOf(column)), nil
}

func (f *Filter) imply(expr sqlparser.Expr, collation collations.ID) sqlparser.Expr {
	collated := &sqlparser.CollateExpr{Expr: expr, Collation: f.env.CollationEnv().LookupName(collation)}
	f.implied[collated] = true
	return collated
}

// yielding returns one side of a comparison without the collation that it has only by its column, if the other's wins.
func (f *Filter) yielding(side, other sqlparser.Expr) sqlparser.Expr {
	own, _ := side.(*sqlparser.CollateExpr)
	theirs, _ := other.(*sqlparser.CollateExpr)
	if !f.implied[own] || theirs == nil {
		return side
	}
	// The collation of ->> wins over a literal's, but not over a column's.
	switch {
	case f.implied[theirs] && f.readsOnlyMembers(theirs):
		return side
	case f.readsOnlyMembers(own):
		return own.Expr
	}
	charset, _, _ := strings.Cut(own.Collation, "_")
	if !f.implied[theirs] || theirs.Collation == charset+"_bin" && !strings.HasSuffix(own.Collation, "_bin") {
		return own.Expr
	}
	return side
}

func (f *Filter) adaptCall(call *sqlparser.FuncExpr) (sqlparser.Expr, error) {
	if _, err := f.typeOf(call); err != nil {
		return nil, err
	}
	switch call.Name.Lowered() {
	case "coalesce", "if", "ifnull":
		return f.adaptChoice(call)
	case "lower", "lcase", "upper", "ucase":
		return f.adaptCaseChange(call)
	case "crc32":
		return &sqlparser.CastExpr{Expr: call, Type: &sqlparser.ConvertType{Type: "unsigned"}}, nil
	case "weekday", "dayofweek":
		return nullForZeroDate(call), nil
	case "date":
		if column := f.columnOf(call.Exprs[0]); column != nil && column.Type == change.Instant {
			return nullForZeroDate(call), nil
		}
	}
	return nil, nil
}

func nullForZeroDate(call *sqlparser.FuncExpr) sqlparser.Expr {
	whole := &sqlparser.AndExpr{Left: sqlparser.NewFuncExpr("month", call.Exprs[0]), Right: sqlparser.NewFuncExpr("day", call.Exprs[0])}
	return &sqlparser.CaseExpr{Whens: []*sqlparser.When{{Cond: whole, Val: call}}}
}

// adaptChoice gives text the collation of all the choices together, whichever of them is taken.
func (f *Filter) adaptChoice(choice sqlparser.Expr) (sqlparser.Expr, error) {
	if k, err := f.kindOf(choice); k != text {
		return nil, err
	}
	var collated []sqlparser.Expr
	for _, each := range choicesOf(choice) {
		if len(columnsIn(*each)) > 0 {
			collated = append(collated, *each)
		}
	}
	if collated == nil {
		return nil, nil
	}
	joint, err := f.typeOf(sqlparser.NewFuncExpr("concat", collated...))
	if err != nil {
		return nil, err
	}
	for _, each := range choicesOf(choice) {
		*each = f.convert(*each, joint.Collation())
	}
	return f.imply(choice, joint.Collation()), nil
}

func (f *Filter) convert(expr sqlparser.Expr, collation collations.ID) sqlparser.Expr {
	return f.imply(&sqlparser.ConvertUsingExpr{Expr: expr, Type: colldata.Lookup(collation).Charset().Name()}, collation)
}

func (f *Filter) adaptCaseChange(call *sqlparser.FuncExpr) (sqlparser.Expr, error) {
	typ, err := f.typeOf(call.Exprs[0])
	if err != nil || !sqltypes.IsText(typ.Type()) {
		return nil, err
	}
	if _, able := colldata.Lookup(typ.Collation()).(colldata.CaseAwareCollation); able {
		return nil, nil
	}
	changed := sqlparser.NewFuncExpr(call.Name.Lowered(), &sqlparser.ConvertUsingExpr{Expr: call.Exprs[0], Type: "utf8mb4"})
	return f.convert(changed, typ.Collation()), nil
}

func hasMembers(column *change.Column) bool {
	return column.Type == change.Enum || column.Type == change.Set
}

func (f *Filter) adaptComparison(n *sqlparser.ComparisonExpr) (sqlparser.Expr, error) {
	switch n.Operator {
	case sqlparser.LikeOp, sqlparser.RegexpOp, sqlparser.NotRegexpOp:
		return nil, nil
	case sqlparser.NotLikeOp:
		return negated(true, &sqlparser.ComparisonExpr{Left: n.Left, Operator: sqlparser.LikeOp, Right: n.Right}), nil
	case sqlparser.InOp, sqlparser.NotInOp:
		var some sqlparser.Expr
		choices, _ := n.Right.(sqlparser.ValTuple)
		for _, choice := range choices {
			equal, err := f.compare(n.Left, sqlparser.EqualOp, choice)
			if err != nil {
				return nil, err
			}
			if some != nil {
				equal = &sqlparser.OrExpr{Left: some, Right: equal}
			}
			some = equal
		}
		return negated(n.Operator == sqlparser.NotInOp, some), nil
	}
	return f.compare(n.Left, n.Operator, n.Right)
}

func (f *Filter) compare(left sqlparser.Expr, operator sqlparser.ComparisonExprOperator, right sqlparser.Expr) (sqlparser.Expr, error) {
	left, right = f.yielding(left, right), f.yielding(right, left)
	sides := [2]sqlparser.Expr{left, right}
	if isString(left) && isString(right) {
		return nil, fmt.Errorf("it compares two strings, %s and %s; put a column's name in `backquotes`, not in double quotes", sqlparser.String(left), sqlparser.String(right))
	}
	var types [2]sqltypes.Type
	for i, side := range sides {
		if _, isRow := side.(sqlparser.ValTuple); isRow {
			return nil, fmt.Errorf("%s compares several values at once; compare them one by one", sqlparser.String(side))
		}
		typ, err := f.typeOf(side)
		if err != nil {
			return nil, err
		}
		types[i] = typ.Type()
	}
	for i := range sides {
		err := f.checkComparable(sides[i], operator, sides[1-i])
		if err != nil {
			return nil, err
		}
		if sides[1-i], err = f.adaptOperand(sides[i], types[i], sides[1-i], types[1-i]); err != nil {
			return nil, err
		}
	}
	if sqltypes.IsText(types[0]) && sqltypes.IsText(types[1]) {
		joint, err := f.typeOf(sqlparser.NewFuncExpr("concat", left, right))
		if err != nil {
			return nil, err
		}
		if name := f.env.CollationEnv().LookupName(joint.Collation()); name != "binary" && !strings.Contains(name, "_0900_") {
			return comparePadded(sides[0], operator, sides[1], joint.Collation()), nil
		}
	}
	return &sqlparser.ComparisonExpr{Left: sides[0], Operator: operator, Right: sides[1]}, nil
}

// wholeYear matches the constants that MySQL surely compares with a YEAR as they are. It takes 24.0 or 20 + 4 for 2024,
// and '0' for 2000.
var wholeYear = regexp.MustCompile(`^(0|0000|'0000'|[1-9]\d{3}|'[1-9]\d{3}')$`)

func (f *Filter) isYear(expr sqlparser.Expr) bool {
	column := f.columnOf(expr)
	return column != nil && column.Type == change.Year
}

func isString(expr sqlparser.Expr) bool {
	literal, isLiteral := expr.(*sqlparser.Literal)
	return isLiteral && literal.Type == sqlparser.StrVal
}

// adaptOperand returns what stands for an operand that is compared with the subject.
func (f *Filter) adaptOperand(subject sqlparser.Expr, subjectType sqltypes.Type, operand sqlparser.Expr, operandType sqltypes.Type) (sqlparser.Expr, error) {
	literal, _ := operand.(*sqlparser.Literal)
	switch {
	case sqltypes.IsNull(operandType):
	case f.isYear(subject) && len(columnsIn(operand)) == 0 && !wholeYear.MatchString(sqlparser.String(operand)):
		return nil, fmt.Errorf("write the year %s as a number of four digits, such as 2024", f.shown(operand))
	case sqltypes.IsDateOrTime(subjectType) && isString(operand):
		return f.timeLiteral(subjectType, literal.Val)
	case sqltypes.IsDateOrTime(subjectType) && (!sqltypes.IsDateOrTime(operandType) || (subjectType == sqltypes.Time) != (operandType == sqltypes.Time)):
		return nil, fmt.Errorf("%s can only be compared with one of its kind, such as '2024-01-31' or '12:00:00'", sqlparser.String(subject))
	case sqltypes.IsIntegral(subjectType) && isString(operand):
		if _, err := strconv.ParseUint(strings.TrimPrefix(literal.Val, "-"), 10, 64); err == nil {
			return sqlparser.NewDecimalLiteral(literal.Val), nil
		}
	case sqltypes.IsText(subjectType) && sqltypes.IsNumber(operandType):
		for _, name := range columnsIn(subject) {
			if hasMembers(&f.table.Columns[f.table.ColumnIndex(name)]) {
				return nil, fmt.Errorf("column `%s` can only be compared with text, such as its members", name)
			}
		}
	}
	return operand, nil
}

func (f *Filter) timeLiteral(kind sqltypes.Type, text string) (sqlparser.Expr, error) {
	literal := sqlparser.NewTimestampLiteral(text)
	if kind == sqltypes.Time {
		literal = sqlparser.NewTimeLiteral(text)
	} else if !strings.Contains(text, ":") {
		literal = sqlparser.NewDateLiteral(text)
	}
	if _, err := f.typeOf(literal); err != nil {
		return nil, fmt.Errorf("%q is no date or time; write it like '2024-01-31', '2024-01-31 12:00:00' or '12:00:00'", text)
	}
	return literal, nil
}
