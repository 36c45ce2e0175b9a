package dialect

import (
	"regexp"
	"slices"
)

// TimeUse says how a statement may depend on its writer's clock and time zone. It errs towards more.
type TimeUse struct {
	Clock     bool // it names the clock
	Timestamp bool // it names that type, which may take the clock in place of a NULL or a default
	Redefines bool // it may give a column another type
	Computes  bool // it has an expression that may fill a column
	// Dates holds the literals that may be read as dates, other than zero ones.
	Dates []string
}

var (
	datelike = regexp.MustCompile(`^\s*(\d{6}|\d{1,4}\D\d{1,2}\D\d)`)
	zeroDate = regexp.MustCompile(`^[-0 :.]*$`)
)

// TimeUse examines a statement.
func (t *Translation) TimeUse(text []byte) (TimeUse, error) {
	s, err := t.parse(text)
	if err != nil {
		return TimeUse{}, err
	}
	use := TimeUse{Redefines: s.redefines}
	all := phrase(s.tokens)
	for i, t := range all {
		use.Clock = use.Clock || t.is(clockFunctions...) || t.is("CURDATE", "CURTIME", "CURRENT_DATE", "CURRENT_TIME",
			"UTC_DATE", "UTC_TIME", "UTC_TIMESTAMP", "UNIX_TIMESTAMP", "SYSDATE")
		use.Timestamp = use.Timestamp || t.is("TIMESTAMP")
		literal := t.kind == quotedString && !all.at(i-1).is("COMMENT") || t.kind == word && all.at(i-1).is("DEFAULT", "(")
		if literal && datelike.MatchString(t.bare()) && !zeroDate.MatchString(t.bare()) {
			use.Dates = append(use.Dates, t.bare())
		}
	}
	use.Computes = slices.ContainsFunc(s.columns, func(c column) bool {
		at := c.attributes.find("DEFAULT", "AS")
		value := c.attributes.at(at + 1)
		return at >= 0 && (value.is("(") || value.kind == word && c.attributes.at(at+2).is("(") && !value.is(clockFunctions...))
	})
	return use, nil
}
