package dialect

import "slices"

func (t *Translation) mapCollations(s *statement) {
	all := phrase(s.tokens)
	for i, keyword := range all {
		if !keyword.is("COLLATE") {
			continue
		}
		name := all.from(i + 1).after("=").at(0)
		if mapped := t.Collations.Map(name.bare()); mapped != name.bare() {
			name.output = " " + mapped
			if name.kind == word {
				name.output = mapped
			}
		}
	}
	for _, c := range s.columns {
		// A BINARY after the type picks the set's binary collation.
		if c.attributes.find("COLLATE", "BINARY") < 0 {
			t.spellOutCollation(c.attributes)
		}
	}
	// A table's options may lie in several clauses, but CONVERT TO has a collation of its own.
	converts := func(clause phrase) bool { return clause.at(0).is("CONVERT") }
	collated := slices.ContainsFunc(s.others, func(clause phrase) bool { return !converts(clause) && clause.find("COLLATE") >= 0 })
	for _, clause := range s.others {
		switch {
		case converts(clause) && clause.find("COLLATE") < 0:
			t.spellOutCollation(clause)
		case !converts(clause) && !collated && !clause.at(0).is("DROP", "RENAME", "ALTER", "ORDER"):
			t.spellOutCollation(clause)
		}
	}
}

func (t *Translation) spellOutCollation(p phrase) {
	for i, keyword := range p {
		if !keyword.is("CHARSET") && (!keyword.is("SET") || !p.at(i-1).is("CHARACTER", "CHAR")) {
			continue
		}
		charset := p.from(i + 1).after("=").at(0)
		if collation := t.Implied[canonical(charset.bare())]; collation != "" {
			charset.output += " COLLATE " + collation + " "
		}
	}
}
