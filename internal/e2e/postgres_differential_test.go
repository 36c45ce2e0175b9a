package e2e

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

func TestDifferentialOnPostgres(t *testing.T) {
	var first, last uint64
	if _, err := fmt.Sscanf(*seedRange, "%d-%d", &first, &last); err != nil || first > last {
		t.Fatalf("-seeds is %q, not a range such as 1-4", *seedRange)
	}
	for seed := first; seed <= last; seed++ {
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			t.Parallel()
			server := sharedPostgres
			if seed%2 == 0 {
				server = sharedNewestPostgres
			}
			playPostgresHistory(newPostgresLabOn(t, server(t), sharedTarget(t)), rand.New(rand.NewPCG(seed, 0)))
		})
	}
}

func playPostgresHistory(l *postgresLab, dice *rand.Rand) {
	const rounds, stepsInRound = 2, 80
	follows := pick(dice, "sinks", "sinks", "wal")
	top := merged(l.top(keys{"slot-follows": follows, "copy-rows-per-second": pick(dice, 300, 1_000_000)}),
		keys{"memory-quota": pick(dice, "16MiB", "256MiB"), "workers": pick(dice, 1, 2, 16), "max-pulls": pick(dice, 1, 50)})
	f := l.mysqlFeed().with("consistency", pick(dice, "table", "transaction")).with("split-txn", pick(dice, false, true))
	l.t.Log(top, f.keys)
	p, s := l.tailrace(top, f), &postgresSchema{dice: dice, name: l.db}
	var script strings.Builder
	path := filepath.Join(l.t.ArtifactDir(), "history.sql")
	l.t.Cleanup(func() { must(l.t, os.WriteFile(path, []byte(script.String()), 0o600)) })
	tried, refused := 0, 0
	// The source may refuse a transaction for its data, as for a duplicate key, but not for its syntax or names.
	try := func(write func() string) {
		before := s.clone()
		text := write()
		_, err := l.DB.Exec(text)
		if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && slices.Contains([]string{"22", "23", "40"}, refusal.Code[:2]) {
			*s, refused = before, refused+1
		} else if err != nil {
			l.t.Fatalf("%s: %v", text, err)
		} else {
			fmt.Fprintf(&script, "-- %s\nBEGIN; %s; COMMIT;\n", time.Now().Format("15:04:05.000"), text)
		}
		tried++
	}
	for range 3 + dice.IntN(3) {
		try(s.createTable)
	}
	p.start()
	for range rounds {
		for range stepsInRound {
			switch choice := dice.IntN(60); {
			case choice < 3:
				p.kill()
				if script.WriteString("-- killed\n"); choice == 0 && follows == "sinks" {
					p.loseDataDir()
					script.WriteString("-- data-dir lost\n")
				}
				p.start()
			case choice == 3:
				try(s.createTable)
			case choice < 10:
				try(s.alter)
			case choice < 13:
				try(func() string { return s.transaction() + "; " + s.alter() + "; " + s.transaction() })
			default:
				try(s.transaction)
			}
			time.Sleep(time.Duration(dice.IntN(30)) * time.Millisecond)
		}
		l.waitSkippingUntold(p, f)
		l.requireSameRows()
		script.WriteString("-- compared\n")
	}
	if refused*3 > tried {
		l.t.Errorf("the source refused %d of %d transactions, so the history tests little", refused, tried)
	}
}

// waitSkippingUntold is wait, but for tables whose DDL came too fast for the log to tell, which it has copied anew.
func (l *postgresLab) waitSkippingUntold(p *tailrace, f feed) {
	l.t.Helper()
	until(l.t, "the changefeed has caught up", func() bool {
		for _, table := range p.status(f).Tables {
			if table.State != "stopped" {
				continue
			}
			l.t.Logf("%s stopped %s", table.Name, table.Error)
			requireMentions(l.t, table.Error, "`tailrace skip` drops")
			p.command("skip", f.name, table.Name).require(0)
		}
		return p.command("wait", "--timeout=3s").status == 0
	})
}

// postgresSchema makes random statements for the tables that it knows to exist.
type postgresSchema struct {
	dice   *rand.Rand
	name   string
	tables []postgresTable
	names  int
}

// postgresTable has the column id, and others.
type postgresTable struct {
	name       string
	columns    []postgresColumn
	keyless    bool
	partitions []string // if it is partitioned: all but the default one
}

type postgresColumn struct{ name, kind string }

const postgresKeys = 300

func (s *postgresSchema) clone() postgresSchema {
	c := *s
	c.tables = slices.Clone(s.tables)
	for i := range c.tables {
		c.tables[i].columns, c.tables[i].partitions = slices.Clone(c.tables[i].columns), slices.Clone(c.tables[i].partitions)
	}
	return c
}

func (s *postgresSchema) newName(prefix string) string {
	s.names++
	return fmt.Sprint(prefix, s.names)
}

func (s *postgresSchema) newColumn() postgresColumn {
	return postgresColumn{s.newName("c"), pick(s.dice, "int", "varchar(20)", "text", "text", "numeric(12,2)")}
}

// value returns an expression, which may use id. A long text is stored out of line.
func (s *postgresSchema) value(c postgresColumn) string {
	n := s.dice.IntN(1000)
	switch {
	case n < 100:
		return "NULL::" + c.kind
	case c.kind == "text" && n < 700:
		return fmt.Sprintf("(SELECT string_agg(md5((id + %d * i)::text), '') FROM generate_series(1, 120) i)", n)
	case c.kind == "text" || strings.HasPrefix(c.kind, "varchar"):
		return pick(s.dice, "''", fmt.Sprintf("'é''\\' || id %% %d", n))
	}
	return fmt.Sprintf("id %% 7 + %d", n)
}

func (s *postgresSchema) insert(t *postgresTable, first, count int) string {
	values := []string{"id"}
	for _, c := range t.columns {
		values = append(values, s.value(c))
	}
	return fmt.Sprintf("INSERT INTO %s SELECT %s FROM generate_series(%d, %d, 2) id ON CONFLICT DO NOTHING", t.name, strings.Join(values, ", "), first, first+2*count)
}

func (s *postgresSchema) createTable() string {
	t := postgresTable{name: s.newName("t")}
	definition := ""
	for range 1 + s.dice.IntN(4) {
		c := s.newColumn()
		t.columns, definition = append(t.columns, c), definition+", "+c.name+" "+c.kind
	}
	text := "CREATE TABLE @ (id int PRIMARY KEY" + definition + ")"
	switch s.dice.IntN(6) {
	case 0:
		text += "; ALTER TABLE @ REPLICA IDENTITY FULL"
	case 1:
		text, t.keyless = "CREATE TABLE @ (id int"+definition+"); ALTER TABLE @ REPLICA IDENTITY FULL", true
	case 2:
		t.partitions = []string{t.name + "_low"}
		text += " PARTITION BY RANGE (id); CREATE TABLE @_low PARTITION OF @ FOR VALUES FROM (0) TO (100); CREATE TABLE @_rest PARTITION OF @ DEFAULT"
	}
	s.tables = append(s.tables, t)
	return strings.ReplaceAll(text, "@", t.name) + "; " + s.insert(&t, 0, postgresKeys/2)
}

func (s *postgresSchema) transaction() string {
	var statements []string
	for range 1 + s.dice.IntN(4) {
		t, first := &s.tables[s.dice.IntN(len(s.tables))], s.dice.IntN(postgresKeys)
		count := pick(s.dice, 1, 1, 5, 40)
		where := fmt.Sprintf(" WHERE id BETWEEN %d AND %d", first, first+count)
		switch choice := s.dice.IntN(12); {
		case choice < 3:
			statements = append(statements, s.insert(t, first, count))
		case choice == 3:
			statements = append(statements, "DELETE FROM "+t.name+where)
		case choice == 4:
			statements = append(statements, fmt.Sprintf("UPDATE %s SET id = %d - id%s AND %[2]d - id NOT IN (SELECT id FROM %[1]s)", t.name, postgresKeys+1, where))
		default:
			c := pick(s.dice, t.columns...)
			statements = append(statements, "UPDATE "+t.name+" SET "+c.name+" = "+s.value(c)+where)
		}
	}
	return strings.Join(statements, "; ")
}

func (s *postgresSchema) alter() string {
	at := s.dice.IntN(len(s.tables))
	t := &s.tables[at]
	head, place := "ALTER TABLE "+t.name, s.dice.IntN(len(t.columns))
	c := &t.columns[place]
	switch choice := s.dice.IntN(16); {
	case choice == 0 && len(t.columns) > 1:
		text := head + " DROP " + c.name
		t.columns = slices.Delete(t.columns, place, place+1)
		return text
	case choice == 1:
		old := c.name
		c.name = s.newName("c")
		return head + " RENAME " + old + " TO " + c.name
	case choice == 2:
		c.kind = map[string]string{"int": "bigint", "bigint": "bigint", "varchar(20)": "varchar(30)", "varchar(30)": "text", "text": "text"}[c.kind]
		if c.kind == "" {
			c.kind = "numeric(14,3)"
		}
		return head + " ALTER " + c.name + " TYPE " + c.kind
	case choice == 3:
		return head + " ALTER " + c.name + " TYPE " + c.kind + " USING nullif(" + c.name + ", CASE WHEN id % 2 = 0 THEN " + c.name + " END)"
	case choice == 4:
		t.name = s.newName("t")
		return head + " RENAME TO " + t.name
	case choice == 5:
		return "TRUNCATE " + t.name + "; " + s.insert(t, 0, 50)
	case choice == 6 && len(s.tables) > 2:
		text := "DROP TABLE " + t.name
		s.tables = slices.Delete(s.tables, at, at+1)
		return text
	case choice == 7:
		other := &s.tables[(at+1)%len(s.tables)]
		t.name, other.name = other.name, t.name
		return fmt.Sprintf("ALTER TABLE %s RENAME TO aside; ALTER TABLE %s RENAME TO %[1]s; ALTER TABLE aside RENAME TO %[2]s", t.name, other.name)
	case choice == 12:
		return head + " SET SCHEMA public; " + s.insert(t, 1, 9) + "; " + head + " SET SCHEMA " + s.name
	case choice == 8 && c.kind != "text":
		return "CREATE INDEX ON " + t.name + " (" + c.name + ")"
	case choice == 9 && len(t.partitions) > 0:
		return "TRUNCATE " + t.partitions[0]
	case choice == 10 && !t.keyless && t.partitions == nil:
		return head + " REPLICA IDENTITY " + pick(s.dice, "FULL", "DEFAULT")
	case choice == 11:
		t.columns = append(t.columns, postgresColumn{s.newName("c"), "int"})
		return head + " ADD " + t.columns[len(t.columns)-1].name + " int DEFAULT random() * 100"
	}
	added := s.newColumn()
	t.columns = append(t.columns, added)
	return head + " ADD " + added.name + " " + added.kind + pick(s.dice, "", " DEFAULT '7'")
}
