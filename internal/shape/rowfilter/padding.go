package rowfilter

import (
	"vitess.io/vitess/go/mysql/collations"
	"vitess.io/vitess/go/mysql/collations/colldata"
	"vitess.io/vitess/go/vt/sqlparser"
)

// comparePadded compares texts as a PAD SPACE collation does: as if both went on with spaces for ever.
func comparePadded(a sqlparser.Expr, operator sqlparser.ComparisonExprOperator, b sqlparser.Expr, collation collations.ID) sqlparser.Expr {
	switch operator {
	case sqlparser.LessThanOp:
		return precedes(a, b)
	case sqlparser.GreaterThanOp:
		return precedes(b, a)
	case sqlparser.LessEqualOp:
		return negated(true, precedes(b, a))
	case sqlparser.GreaterEqualOp:
		return negated(true, precedes(a, b))
	}
	trimmed := &sqlparser.ComparisonExpr{Left: trimEnd(a), Operator: operator, Right: trimEnd(b)}
	// Only under the Unicode algorithm do other characters weigh as a space does, or nothing.
	if _, unicode := colldata.Lookup(collation).(*colldata.Collation_uca_legacy); !unicode {
		return trimmed
	}
	differ := &sqlparser.OrExpr{Left: precedes(a, b), Right: precedes(b, a)}
	return sqlparser.NewFuncExpr("coalesce", negated(operator != sqlparser.NotEqualOp, differ), trimmed) // which sees to NULL
}

func trimEnd(text sqlparser.Expr) sqlparser.Expr {
	return &sqlparser.TrimFuncExpr{TrimFuncType: sqlparser.RTrimType, Type: sqlparser.TrailingTrimType, StringArg: text}
}

// precedes pads each text past the other's end, since a tab sorts before a space. The first gets so much more that it
// comes second if the two are equal, whatever their characters expand to.
func precedes(a, b sqlparser.Expr) sqlparser.Expr {
	both := &sqlparser.BinaryExpr{Left: sqlparser.NewFuncExpr("length", a), Operator: sqlparser.PlusOp, Right: sqlparser.NewFuncExpr("length", b)}
	thrice := &sqlparser.BinaryExpr{Left: both, Operator: sqlparser.MultOp, Right: sqlparser.NewIntLiteral("3")}
	space := sqlparser.NewStrLiteral(" ")
	return &sqlparser.ComparisonExpr{
		Left: sqlparser.NewFuncExpr("rpad", a, thrice, space), Operator: sqlparser.LessThanOp, Right: sqlparser.NewFuncExpr("rpad", b, both, space),
	}
}
