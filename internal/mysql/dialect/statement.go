package dialect

import "slices"

// phrase is tokens at one depth: an opening parenthesis stands for all up to its match.
type phrase []*token

// at returns an empty token beyond either end.
func (p phrase) at(i int) *token {
	if i < 0 || i >= len(p) {
		return &token{kind: symbol}
	}
	return p[i]
}

func (p phrase) from(i int) phrase { return p[min(i, len(p)):] }

// after returns the phrase less the keywords, if it begins with them all.
func (p phrase) after(keywords ...string) phrase {
	for i, keyword := range keywords {
		if !p.at(i).is(keyword) {
			return p
		}
	}
	return p[len(keywords):]
}

// find returns the place of the first of the keywords, or -1. It passes over words that can only be names.
func (p phrase) find(keywords ...string) int {
	for i, t := range p {
		if t.is(keywords...) && !p.at(i-1).is("AFTER", "REFERENCES", "CONSTRAINT") {
			return i
		}
	}
	return -1
}

func (p phrase) replace(keyword, output string) {
	if at := p.find(keyword); at >= 0 {
		p[at].output = output
	}
}

func (p phrase) split() []phrase {
	var parts []phrase
	for len(p) > 0 {
		end := slices.IndexFunc(p, func(t *token) bool { return t.is(",") })
		if end < 0 {
			end = len(p)
		}
		parts, p = append(parts, p[:end]), p.from(end+1)
	}
	return parts
}

func (p phrase) afterName() phrase {
	if p.at(1).is(".") {
		return p.from(3)
	}
	return p.from(1)
}

func (p phrase) afterCondition() phrase { return p.after("IF", "EXISTS").after("IF", "NOT", "EXISTS") }

// column is a column's definition.
type column struct {
	name, dataType *token
	attributes     phrase // all that follows the type's first word
}

// statement is DDL, taken apart as far as the rewrites need.
type statement struct {
	tokens  []*token
	whole   phrase
	clauses []phrase // of an ALTER TABLE
	columns []column
	keys    []phrase // definitions of indexes and constraints
	// others holds a CREATE's table options, and the clauses of an ALTER that define no column or key.
	others []phrase
	// redefines is set if a column that exists is defined anew.
	redefines bool
}

func (t *Translation) parse(text []byte) (*statement, error) {
	tokens, err := (&lexer{Translation: t, rest: string(text)}).tokens()
	if err != nil {
		return nil, err
	}
	s := &statement{tokens: tokens}
	if s.whole, err = nest(tokens[:len(tokens)-1]); err != nil {
		return nil, err
	}
	switch rest := s.whole.from(1).after("OR", "REPLACE").after("ONLINE").after("IGNORE"); {
	case !rest.at(0).is("TABLE"):
		if s.whole.at(0).is("CREATE", "DROP") {
			s.keys = append(s.keys, rest)
		}
	case s.whole.at(0).is("CREATE"):
		if rest = rest.from(1).afterCondition().afterName(); rest.at(0).is("(") {
			s.addDefinitions(rest[0].inner)
			rest = rest[1:]
		}
		s.others = append(s.others, rest)
	case s.whole.at(0).is("ALTER"):
		s.clauses = rest.from(1).afterCondition().afterName().split()
		if order := slices.IndexFunc(s.clauses, func(clause phrase) bool { return clause.at(0).is("ORDER") }); order >= 0 {
			s.clauses = s.clauses[:order+1] // the rest is its list of columns
		}
		for _, clause := range s.clauses {
			s.addAlteration(clause)
		}
	}
	return s, nil
}

func nest(tokens []*token) (phrase, error) {
	root := new(token)
	open := []*token{root}
	for _, t := range tokens {
		parent := open[len(open)-1]
		if t.is(")") && parent != root {
			parent.closer, open = t, open[:len(open)-1]
			continue
		}
		parent.inner = append(parent.inner, t)
		if t.is("(") {
			open = append(open, t)
		}
	}
	if len(open) > 1 {
		return nil, errUnclosed
	}
	return root.inner, nil
}

func definesKey(definition phrase) bool {
	return definition.at(0).is("PRIMARY", "KEY", "INDEX", "UNIQUE", "FULLTEXT", "SPATIAL", "CONSTRAINT", "FOREIGN", "CHECK")
}

func (s *statement) addDefinitions(list phrase) {
	for _, definition := range list.split() {
		switch first := definition.at(0); {
		case definesKey(definition):
			s.keys = append(s.keys, definition)
		case first.is("PARTITION", "LIKE"), definition.at(1).is("FOR", "VERSIONING"):
		default:
			s.addColumn(definition)
		}
	}
}

func (s *statement) addColumn(definition phrase) {
	// An ALTER's partitioning follows its last clause without a comma.
	if end := definition.from(2).find("PARTITION", "REMOVE"); end >= 0 {
		definition = definition[:end+2]
	}
	if len(definition) >= 2 {
		s.columns = append(s.columns, column{name: definition[0], dataType: definition[1], attributes: definition[2:]})
	}
}

func (s *statement) addAlteration(clause phrase) {
	switch verb, rest := clause.at(0), clause.from(1).after("COLUMN").afterCondition(); {
	case verb.is("ADD") && rest.at(0).is("("):
		s.addDefinitions(rest[0].inner)
	case verb.is("ADD"):
		s.addDefinitions(rest)
	case verb.is("MODIFY"):
		s.redefines = true
		s.addColumn(rest)
	case verb.is("CHANGE"):
		s.redefines = true
		s.addColumn(rest.from(1))
	default:
		s.others = append(s.others, clause)
	}
}

func (s *statement) render() []byte {
	var text []byte
	for _, t := range s.tokens {
		text = append(append(text, t.lead...), t.output...)
	}
	return text
}
