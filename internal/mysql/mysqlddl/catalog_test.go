package mysqlddl

import (
	"encoding/json"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// mapCatalog tracks every definition that a statement gives it.
type mapCatalog map[change.Name]*change.Table

func (c mapCatalog) Table(name change.Name) *change.Table { return c[name] }

func (c mapCatalog) Tables(yield func(*change.Table) bool) {
	for _, table := range c {
		if !yield(table) {
			return
		}
	}
}

func (c mapCatalog) apply(ddl *change.DDL) {
	for _, effect := range ddl.Effects {
		if effect.Table == nil {
			delete(c, effect.Name)
		} else {
			c[effect.Name] = effect.Table
		}
	}
}

// interpret is Interpret, but also checks that the catalog stays as it was.
func (c mapCatalog) interpret(t testing.TB, statement []byte, settings Settings) (*change.DDL, error) {
	t.Helper()
	before := make(map[change.Name]string)
	for name, table := range c {
		before[name] = asJSON(t, table)
	}
	ddl, err := Interpret(statement, settings, c)
	for name, table := range c {
		if after := asJSON(t, table); after != before[name] {
			t.Fatalf("%s\nchanged the catalog's\n%s\ninto\n%s", statement, before[name], after)
		}
	}
	return ddl, err
}

var testSettings = Settings{Session: change.Session{Database: "d", ServerCollation: 255, ServerVersion: 80402}}

// catalogAfter returns the database d, after the statements.
func catalogAfter(t testing.TB, statements ...string) mapCatalog {
	t.Helper()
	c := make(mapCatalog)
	for _, statement := range append([]string{"CREATE DATABASE d"}, statements...) {
		ddl, err := Interpret([]byte(statement), testSettings, c)
		must(t, err)
		c.apply(ddl)
	}
	return c
}

func inD(table string) change.Name { return change.Name{Schema: "d", Table: table} }

func asJSON(t testing.TB, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	must(t, err)
	return string(text)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
