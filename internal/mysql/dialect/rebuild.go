package dialect

import (
	"errors"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// ErrTakesNoAlgorithm says that a statement cannot be held to [Translation.Algorithm].
var ErrTakesNoAlgorithm = errors.New("the statement takes no algorithm")

// RebuildsLoseRows reports whether InnoDB may skip a row if it rebuilds a table in place while it purges rows that were
// deleted from it (MySQL bug 115608).
func (s Server) RebuildsLoseRows() bool {
	v := s.Version
	return !s.MariaDB && (v >= 80027 && v < 80041 || v >= 80100 && v < 80404 || v >= 90000 && v < 90200)
}

// CutsKeys reports whether the table's primary key is at risk once a column was added or dropped instantly. If a prefix
// in the key is then respelt, as in capitals, InnoDB keeps only the prefix in the row's older version, which is what
// snapshots read and ROLLBACK restores. That was seen on 8.0.33, 8.4.2 and 9.6.0.
func (s Server) CutsKeys(table *change.Table) bool {
	primary := primaryKey(table)
	return !s.MariaDB && s.atLeast(80029) && (table.Engine == "" || table.Engine == "innodb") && slices.ContainsFunc(primary, func(part change.IndexPart) bool {
		at := table.ColumnIndex(part.Column)
		return part.Prefix > 0 && at >= 0 && table.Columns[at].Charset != ""
	})
}

// RenamesStopCascades reports whether a child may cease to follow its parent's deletes once a rebuild has renamed the column that it
// refers to. That was seen on 8.4.2, and not on 9.6.0.
func (s Server) RenamesStopCascades() bool { return !s.MariaDB && !s.atLeast(90600) }

func primaryKey(table *change.Table) []change.IndexPart {
	for _, index := range table.Indexes {
		if index.Name == "PRIMARY" {
			return index.Parts
		}
	}
	return nil
}

// MayRebuildInPlace reports whether MySQL may rebuild an InnoDB table in place to run an ALTER TABLE, CREATE INDEX or
// DROP INDEX. Where it is unsure, and for what may as well be instant, it says yes.
func (t *Translation) MayRebuildInPlace(text []byte, table *change.Table) (bool, error) {
	s, err := t.parse(text)
	if err != nil {
		return false, err
	}
	if len(s.clauses) == 0 {
		return len(s.keys) > 0 && keyRebuilds(s.whole.from(1), table), nil
	}
	for _, clause := range s.clauses {
		switch {
		case s.algorithm().is("COPY"), clause.at(0).is("PARTITION", "REMOVE"):
			return false, nil
		case clause.at(1).is("PARTITION"), optimizes(clause): // the rest is its list of names
			return optimizes(clause), nil
		}
	}
	work := slices.DeleteFunc(s.clauses, func(clause phrase) bool { return clause.at(0).is("ALGORITHM", "LOCK") })
	if len(work) == 1 && work[0].at(0).is("COMMENT", "AUTO_INCREMENT") {
		return len(work[0].from(1).after("=")) > 1, nil // with anything else, even these options rebuild
	}
	return slices.ContainsFunc(work, func(clause phrase) bool { return clauseRebuilds(clause, table) }), nil
}

// algorithm returns the one that an ALTER TABLE names last, which is the one that counts, or an empty token.
func (s *statement) algorithm() *token {
	for _, clause := range slices.Backward(s.clauses) {
		if clause.at(0).is("ALGORITHM") {
			return clause.from(1).after("=").at(0)
		}
	}
	return &token{kind: symbol}
}

// CopiedAtSource reports whether MySQL has copied a table only because it checked a new foreign key, which a target does not. A copy
// validates each date anew, so the target must copy too.
func (t *Translation) CopiedAtSource(text []byte, foreignKeyChecks bool) (bool, error) {
	if !foreignKeyChecks || t.Source.MariaDB || t.Target.MariaDB {
		return false, nil
	}
	s, err := t.parse(text)
	return err == nil && len(s.clauses) > 0 && slices.ContainsFunc(s.keys, func(key phrase) bool { return key.find("FOREIGN") >= 0 }), err
}

func optimizes(clause phrase) bool { return clause.at(0).is("OPTIMIZE") }

func clauseRebuilds(clause phrase, table *change.Table) bool {
	switch verb, rest := clause.at(0), clause.from(1); {
	case verb.is("RENAME", "ALTER", "ENABLE", "DISABLE"):
		return false
	case verb.is("ADD", "DROP"):
		return !definesKey(rest) || keyRebuilds(rest, table)
	case verb.is("MODIFY"):
		return columnRebuilds(rest.after("COLUMN").at(0), rest.after("COLUMN").from(1), table)
	case verb.is("CHANGE"):
		return columnRebuilds(rest.after("COLUMN").at(0), rest.after("COLUMN").from(2), table)
	}
	return true
}

// keyRebuilds takes what follows ADD, CREATE or DROP. Without a primary key, a unique index may stand in for one.
func keyRebuilds(key phrase, table *change.Table) bool {
	if slices.ContainsFunc(key, func(t *token) bool { return t.is("FULLTEXT") || strings.EqualFold(t.bare(), "PRIMARY") }) {
		return true
	}
	// A definition of a plain index has its columns in parentheses; a drop does not say what kind it drops.
	mayBeUnique := key.find("UNIQUE") >= 0 || key.find("(", "FOREIGN", "CHECK") < 0
	return mayBeUnique && primaryKey(table) == nil
}

// columnRebuilds looks at a column's place and whether it takes NULL. Any other change is only noted, or copies the table.
func columnRebuilds(name *token, declaration phrase, table *change.Table) bool {
	at := table.ColumnIndex(name.bare())
	if at < 0 || declaration.at(0).is("TIMESTAMP") || declaration.find("FIRST", "AFTER", "KEY", "UNIQUE", "SERIAL", "AUTO_INCREMENT", "AS") >= 0 {
		return true
	}
	nullable := true
	for i, t := range declaration {
		if t.is("NULL") && !declaration.at(i-1).is("DEFAULT", "SET") {
			nullable = !declaration.at(i - 1).is("NOT")
		}
	}
	return nullable != table.Columns[at].Nullable
}

// demand has an ALTER TABLE use the algorithm, whichever it names, and leaves the lock to that.
func (s *statement) demand(algorithm string) error {
	if len(s.clauses) == 0 || slices.ContainsFunc(s.clauses, optimizes) {
		return ErrTakesNoAlgorithm
	}
	for _, clause := range s.clauses {
		switch value := clause.from(1).after("=").at(0); {
		case clause.at(0).is("ALGORITHM"):
			value.output = algorithm
		case clause.at(0).is("LOCK"):
			value.output = "DEFAULT"
		}
	}
	s.clauses[0].at(0).lead += " ALGORITHM=" + algorithm + ", "
	return nil
}
