package rowfilter

import (
	"fmt"
	"regexp"
	"slices"

	"vitess.io/vitess/go/mysql/collations"
	"vitess.io/vitess/go/sqltypes"
	"vitess.io/vitess/go/vt/sqlparser"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// checkComparable refuses the pairs that [Filter.adaptOperand] does not see to.
func (f *Filter) checkComparable(subject sqlparser.Expr, operator sqlparser.ComparisonExprOperator, operand sqlparser.Expr) error {
	k, err := f.kindOf(subject)
	if err != nil {
		return err
	}
	theirs, err := f.kindOf(operand)
	_, isLiteral := operand.(*sqlparser.Literal)
	switch varies := len(columnsIn(subject)) > 0; {
	case err != nil:
		return err
	case k == json:
		return f.checkJSON(subject, operator, operand, theirs)
	case k == raw && varies && !isLiteral:
		return f.require([]kind{raw}, operand)
	case k == text && varies && theirs == raw:
		return f.require([]kind{text}, operand)
	case f.isWideInteger(subject) && isRounded(theirs) && f.isHuge(operand) && (f.columnOf(subject) == nil || !isQuotedInteger(operand)):
		return errHuge(operand)
	}
	return nil
}

// opaqueText matches how JSON's dates, times and bytes are printed.
var opaqueText = regexp.MustCompile(`^(\d{4}-\d\d-\d\d( [\d:.]+)?$|-?\d+:\d\d:\d\d\.\d{6}$|base64:type)`)

// checkJSON allows for the engine's taking a document's dates, times and bytes for strings.
func (f *Filter) checkJSON(subject sqlparser.Expr, operator sqlparser.ComparisonExprOperator, operand sqlparser.Expr, theirs kind) error {
	equates := operator == sqlparser.EqualOp || operator == sqlparser.NotEqualOp || operator == sqlparser.NullSafeEqualOp
	_, isBool := operand.(sqlparser.BoolVal)
	switch {
	case theirs == null, (theirs == exact || theirs == inexact) && (equates || !isBool):
		return nil
	case equates && isString(operand) && !opaqueText.MatchString(operand.(*sqlparser.Literal).Val):
		return nil
	}
	return fmt.Errorf("%s is JSON, whose comparison with %s depends on its inner type; compare its text, which ->> gives", f.shown(subject), f.shown(operand))
}

// checkRange refuses what BETWEEN does not compare as >= and <= do.
func (f *Filter) checkRange(n *sqlparser.BetweenExpr) error {
	var kinds []kind
	for _, operand := range []sqlparser.Expr{n.Left, n.From, n.To} {
		k, err := f.kindOf(operand)
		if err != nil {
			return err
		}
		kinds = append(kinds, k)
	}
	isNumber := func(k kind) bool { return slices.Contains(numbers, k) }
	if slices.Contains(kinds, json) || !isNumber(kinds[0]) && isNumber(kinds[1]) != isNumber(kinds[2]) {
		return fmt.Errorf("BETWEEN would convert %s and its bounds to one kind; write it with >= and <=", f.shown(n.Left))
	}
	return nil
}

// checkList refuses the members of an IN or a BETWEEN if one of them changes how MySQL compares another.
func (f *Filter) checkList(subject sqlparser.Expr, members ...sqlparser.Expr) error {
	own, err := f.kindOf(subject)
	if err != nil {
		return err
	}
	rounds, collation := false, collations.Unknown
	for _, m := range members {
		k, err := f.kindOf(m)
		if err != nil {
			return err
		}
		if rounds = rounds || isRounded(k); own != text || k != text {
			continue
		}
		joint, err := f.typeOf(sqlparser.NewFuncExpr("concat", f.yielding(subject, m), f.yielding(m, subject)))
		if err != nil {
			return err
		}
		if collation != collations.Unknown && collation != joint.Collation() {
			return fmt.Errorf("%s is compared under several collations at once; compare it with each value by itself", f.shown(subject))
		}
		collation = joint.Collation()
	}
	if rounds && f.isWideInteger(subject) {
		if i := slices.IndexFunc(members, f.isHuge); i >= 0 {
			return errHuge(members[i])
		}
	}
	return nil
}

// isRounded reports whether an integer may be compared with a value of the kind as a floating-point number.
func isRounded(k kind) bool { return k == text || k == inexact }

var digits = regexp.MustCompile(`^-?\d+$`)

func isQuotedInteger(expr sqlparser.Expr) bool {
	return isString(expr) && digits.MatchString(expr.(*sqlparser.Literal).Val)
}

// isWideInteger reports whether an expression may have integers that no floating-point number is.
func (f *Filter) isWideInteger(expr sqlparser.Expr) bool {
	if column := f.columnOf(expr); column != nil {
		return column.Type == change.BigInt || column.Type == change.Bit
	}
	typ, err := f.typeOf(expr)
	return err == nil && sqltypes.IsIntegral(typ.Type())
}

// isHuge reports whether an expression is a constant of 2^53 or more, in either direction.
func (f *Filter) isHuge(expr sqlparser.Expr) bool {
	if len(columnsIn(expr)) > 0 {
		return false
	}
	size := sqlparser.NewFuncExpr("abs", &sqlparser.BinaryExpr{Left: expr, Operator: sqlparser.PlusOp, Right: sqlparser.NewFloatLiteral("0e0")})
	test, err := f.translate(&sqlparser.ComparisonExpr{Left: size, Operator: sqlparser.GreaterEqualOp, Right: sqlparser.NewIntLiteral("9007199254740992")}, false)
	if err != nil {
		return false
	}
	result, err := f.newEnv().EvaluateAST(test)
	return err == nil && result.ToBoolean()
}

func errHuge(constant sqlparser.Expr) error {
	return fmt.Errorf("%s is so large that MySQL may round it; write it, and any values beside it, as integers without quotes", sqlparser.String(constant))
}
