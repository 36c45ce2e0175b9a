package mysqlddl

import (
	"errors"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/base/allocation"
)

func FuzzInterpret(f *testing.F) {
	for _, s := range readScripts(f) {
		for _, statement := range s.statements {
			f.Add([]byte(statement), uint64(0), uint16(255))
		}
	}
	f.Add([]byte("ALTER TABLE `t` ADD `\x95\x5C` SET('\x83\x60')"), uint64(modeANSIQuotes|modeNoBackslashEscapes), uint16(13))
	f.Add([]byte("UPDATE t JOIN p USING (id) SET a = f(1)"), uint64(0), uint16(28))
	catalog := catalogAfter(f,
		"CREATE TABLE p (id INT PRIMARY KEY)",
		"CREATE TABLE t (a INT, b ENUM('é'), c TEXT, KEY (c(3), b), KEY ((a + 1)), FOREIGN KEY (a) REFERENCES p (id))")

	f.Fuzz(func(t *testing.T, statement []byte, mode uint64, collation uint16) {
		defer allocation.Watch(t, len(statement))()
		settings := testSettings
		settings.SQLMode, settings.ClientCollation, settings.ConnectionCollation = mode, collation, collation
		ddl, err := catalog.interpret(t, statement, settings)
		if err != nil && (ddl != nil || !errors.As(err, new(*Unsupported))) {
			t.Fatalf("got %+v and the error %#v", ddl, err)
		}
		if ddl != nil && len(ddl.Effects) == 0 {
			t.Fatal("a carried statement has no effect")
		}
		if table, err := ParseCreate(inD("t"), statement, 80402); err == nil && len(table.Columns) == 0 {
			t.Fatal("a parsed table has no column")
		}
	})
}
