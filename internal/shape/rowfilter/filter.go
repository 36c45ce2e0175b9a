// Package rowfilter evaluates an SQL condition on rows, with Vitess's expression engine.
//
// A condition must give a row the same answer at any time, and the answer that MySQL gives under the time zone
// UTC. So only the constructs of syntax.go and the operands of kinds.go and comparable.go are accepted,
// and adapt.go spells out what the engine would otherwise do differently.
package rowfilter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"vitess.io/vitess/go/mysql/collations"
	"vitess.io/vitess/go/sqltypes"
	"vitess.io/vitess/go/vt/sqlparser"
	"vitess.io/vitess/go/vt/vtenv"
	"vitess.io/vitess/go/vt/vtgate/evalengine"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// errUndecided reports a row on which the condition fails. The engine's own errors quote values, and are dropped.
var errUndecided = errors.New("the condition cannot be evaluated for a row, as with an overflow or an impossible date")

// Set to any later version, the engine gives YEAR() a type that its own comparisons get wrong.
var environment = sync.OnceValues(func() (*vtenv.Environment, error) { return vtenv.New(vtenv.Options{MySQLServerVersion: "8.0.40"}) })

// Filter is a condition, compiled for one definition. It is safe for concurrent use.
type Filter struct {
	table   *change.Table // with a last column for each of the members
	members []member
	env     *vtenv.Environment
	columns []int // of the source's, that it reads
	inputs  []int // the columns that the engine gets, and knows by their places here
	expr    evalengine.Expr
	scratch sync.Pool

	implied map[*sqlparser.CollateExpr]bool // those that adapt has added
}

type scratch struct {
	env    *evalengine.ExpressionEnv
	values [][]byte
}

// Columns returns the names in a condition, or why it is not accepted for any table.
func Columns(condition string) (names []string, err error) {
	expr, err := parse(condition)
	if err != nil {
		return nil, err
	}
	return columnsIn(expr), nil
}

// Compile returns the filter of a condition for a table.
func Compile(condition string, table *change.Table) (f *Filter, err error) {
	defer func() {
		if recover() != nil {
			f, err = nil, errors.New("the expression engine cannot compile it; write it in another way")
		}
	}()
	expr, err := parse(condition)
	if err != nil {
		return nil, err
	}
	f = &Filter{table: table, implied: map[*sqlparser.CollateExpr]bool{}}
	if f.env, err = environment(); err != nil {
		return nil, err
	}
	f.scratch.New = func() any { return &scratch{env: f.newEnv()} }
	for _, name := range columnsIn(expr) {
		at := table.ColumnIndex(name)
		if at < 0 {
			return nil, fmt.Errorf("the table has no column `%s`", name)
		}
		if slices.ContainsFunc(table.Columns[at+1:], func(c change.Column) bool { return strings.EqualFold(c.Name, name) }) {
			return nil, fmt.Errorf("the table has several columns called `%s` but for their case, which a condition cannot tell apart", name)
		}
		if err := readable(&table.Columns[at]); err != nil {
			return nil, fmt.Errorf("column `%s` %w", name, err)
		}
		if !slices.Contains(f.columns, at) {
			f.columns = append(f.columns, at)
		}
	}
	if expr, err = f.hoistMembers(expr); err != nil {
		return nil, err
	}
	for _, name := range columnsIn(expr) {
		if at := f.table.ColumnIndex(name); !slices.Contains(f.inputs, at) {
			f.inputs = append(f.inputs, at)
		}
	}
	if expr, err = f.adapt(expr); err != nil {
		return nil, err
	}
	// This compiles it, which finds faults such as collations that do not mix. The tree is what runs, as the plainer of the two.
	if err = f.require(numbers, expr); err == nil {
		f.expr, err = f.translate(expr, false)
	}
	return f, err
}

func (f *Filter) newEnv() *evalengine.ExpressionEnv {
	return evalengine.NewExpressionEnv(context.Background(), nil, laxSession{evalengine.NewEmptyVCursor(f.env, time.UTC)})
}

// laxSession lets zero dates be.
type laxSession struct{ evalengine.VCursor }

func (laxSession) SQLMode() string { return "" }

func (f *Filter) column(name *sqlparser.ColName) *change.Column {
	return &f.table.Columns[f.table.ColumnIndex(name.Name.String())]
}

func (f *Filter) translate(expr sqlparser.Expr, compile bool) (evalengine.Expr, error) {
	translated, err := evalengine.Translate(expr, &evalengine.Config{
		ResolveColumn: func(name *sqlparser.ColName) (int, error) {
			return slices.Index(f.inputs, f.table.ColumnIndex(name.Name.String())), nil
		},
		ResolveType: func(expr sqlparser.Expr) (evalengine.Type, bool) {
			name, ok := expr.(*sqlparser.ColName)
			if !ok {
				return evalengine.Type{}, false
			}
			column := f.column(name)
			return evalengine.NewTypeEx(engineType(column), f.collationOf(column), true, 0, int32(column.Scale), nil), true
		},
		Collation: collations.CollationUtf8mb4ID, Environment: f.env, SQLMode: evalengine.ParseSQLMode(""), NoCompilation: !compile,
	})
	return translated, err
}

func (f *Filter) typeOf(expr sqlparser.Expr) (evalengine.Type, error) {
	translated, err := f.translate(expr, true)
	if err != nil {
		return evalengine.Type{}, err
	}
	return f.newEnv().TypeOf(translated)
}

// Reads returns the places of the columns that the condition reads.
func (f *Filter) Reads() []int { return f.columns }

// Match reports whether the condition is true for a row, and neither false nor NULL.
func (f *Filter) Match(row change.Image) (matches bool, err error) {
	s := f.scratch.Get().(*scratch)
	defer func() {
		if recover() != nil {
			matches, err = false, errUndecided
		}
		clear(s.values)
		clear(s.env.Row)
		f.scratch.Put(s)
	}()
	s.values, s.env.Row = row.Values(s.values[:0]), s.env.Row[:0]
	for _, m := range f.members {
		content, err := m.textIn(s.values[m.column])
		if err != nil {
			return false, errUndecided
		}
		s.values = append(s.values, content)
	}
	for _, at := range f.inputs {
		value := sqltypes.NULL
		if stored := s.values[at]; stored != nil {
			if value, err = engineValue(&f.table.Columns[at], stored); err != nil {
				return false, errUndecided
			}
		}
		s.env.Row = append(s.env.Row, value)
	}
	result, err := s.env.EvaluateAST(f.expr)
	if err != nil {
		return false, errUndecided
	}
	return result.ToBoolean(), nil
}
