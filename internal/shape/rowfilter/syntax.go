package rowfilter

import (
	"errors"
	"fmt"

	"vitess.io/vitess/go/vt/sqlparser"
)

func parse(condition string) (sqlparser.Expr, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	const start = "select 1 from t where "
	statement, err := env.Parser().ParseStrictDDL(start + condition)
	if err != nil {
		return nil, errors.New("it is not an SQL condition; write what would follow WHERE, and put odd names in `backquotes`")
	}
	query, isSelect := statement.(*sqlparser.Select)
	if !isSelect || query.Where == nil || sqlparser.String(query) != start+sqlparser.String(query.Where.Expr) {
		return nil, errors.New("it is more than a condition; write only what would follow WHERE")
	}
	return query.Where.Expr, sqlparser.Walk(func(node sqlparser.SQLNode) (bool, error) { return true, accept(node) }, query.Where.Expr)
}

func accept(node sqlparser.SQLNode) error {
	switch n := node.(type) {
	case *sqlparser.ColName:
		if !n.Qualifier.IsEmpty() {
			return fmt.Errorf("%s names a table; name the column alone", sqlparser.String(n))
		}
		return nil
	case *sqlparser.FuncExpr:
		if n.Qualifier.IsEmpty() && functions[n.Name.Lowered()] != nil {
			return nil
		}
	case *sqlparser.ComparisonExpr:
		if n.Escape == nil && n.Modifier == sqlparser.Missing {
			return nil
		}
	case *sqlparser.CaseExpr:
		if n.Expr == nil {
			return nil
		}
	case *sqlparser.AndExpr, *sqlparser.OrExpr, *sqlparser.XorExpr, *sqlparser.NotExpr, *sqlparser.IsExpr, *sqlparser.BetweenExpr,
		*sqlparser.BinaryExpr, *sqlparser.UnaryExpr, *sqlparser.CollateExpr, *sqlparser.SubstrExpr, *sqlparser.TrimFuncExpr,
		*sqlparser.JSONExtractExpr, *sqlparser.JSONUnquoteExpr, *sqlparser.Literal, *sqlparser.NullVal, sqlparser.BoolVal, sqlparser.ValTuple:
		return nil
	default:
		if _, isExpression := node.(sqlparser.Expr); !isExpression {
			return nil
		}
	}
	return fmt.Errorf("%s cannot be used: a condition depends on its row alone, not on the clock, the session or other tables, "+
		"and calls only the functions that docs/rules.md lists", sqlparser.String(node))
}

func columnsIn(expr sqlparser.Expr) (names []string) {
	_ = sqlparser.Walk(func(node sqlparser.SQLNode) (bool, error) {
		if column, ok := node.(*sqlparser.ColName); ok {
			names = append(names, column.Name.String())
		}
		return true, nil
	}, expr)
	return names
}
