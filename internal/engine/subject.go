package engine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/base/spelling"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

// ErrName marks a command whose subject is not one changefeed or table of this process.
var ErrName = errors.New("wrong name")

// Subject is what a command acts on: a changefeed, or one of its tables.
type Subject struct {
	Changefeed string `json:"changefeed"`
	Table      string `json:"table,omitempty"` // as the status shows it, or `db`.`table`
}

func (s Subject) String() string {
	if s.Table == "" {
		return "changefeed " + s.Changefeed
	}
	return s.Table + " of changefeed " + s.Changefeed
}

// find returns the subject's changefeed, and its table if it names one.
func (e *Engine) find(subject Subject) (*changefeed, []change.Name, error) {
	l := e.layout.Load()
	c := l.changefeeds[subject.Changefeed]
	if c == nil {
		return nil, nil, UnknownChangefeed(subject.Changefeed, sortedKeys(l.changefeeds))
	}
	if subject.Table == "" {
		return c, nil, nil
	}
	status := c.manager.Status()
	// A paused table can be resumed even while it does not exist.
	known := slices.Clone(e.pauses.of(c.name).Tables)
	for _, t := range status.Tables {
		known = append(known, t.Name)
	}
	name, err := findTable(subject.Table, known)
	if err != nil && len(status.Tables) == 0 && status.Err != nil {
		return nil, nil, fmt.Errorf("changefeed %s does not know its tables yet: %w", c.name, status.Err)
	}
	return c, []change.Name{name}, err
}

// findTable compares whole names instead of splitting the text, since either half may hold dots.
func findTable(text string, known []change.Name) (change.Name, error) {
	var found []change.Name
	spellings := make([]string, len(known))
	for i, name := range known {
		spellings[i] = name.String()
		if (text == spellings[i] || text == sqltext.QuoteName(name)) && !slices.Contains(found, name) {
			found = append(found, name)
		}
	}
	switch len(found) {
	case 0:
		return change.Name{}, unknownTable(text, known, spellings)
	case 1:
		return found[0], nil
	}
	return change.Name{}, fmt.Errorf("%w: %q fits several tables; write %s or %s", ErrName, text, sqltext.QuoteName(found[0]), sqltext.QuoteName(found[1]))
}

func unknownTable(text string, known []change.Name, spellings []string) error {
	// The likeliest slip is to leave out the database.
	if i := slices.IndexFunc(known, func(name change.Name) bool { return name.Table == text }); i >= 0 {
		return fmt.Errorf("%w: the changefeed has no table %q; did you mean %q?", ErrName, text, spellings[i])
	}
	return unknownName("the changefeed has no table", text, spellings)
}

// UnknownChangefeed returns the error for a name that is none of the choices.
func UnknownChangefeed(name string, choices []string) error {
	return unknownName("no changefeed is named", name, choices)
}

func unknownName(complaint, text string, choices []string) error {
	advice := "`tailrace status --all` lists the names"
	if meant, ok := spelling.Nearest(text, choices); ok {
		advice = fmt.Sprintf("did you mean %q?", meant)
	}
	return fmt.Errorf("%w: %s %q; %s", ErrName, complaint, text, advice)
}
