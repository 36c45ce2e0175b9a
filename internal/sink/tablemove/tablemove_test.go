package tablemove

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/shape"
	"github.com/tailrace-cdc/tailrace/internal/sink"
	"github.com/tailrace-cdc/tailrace/internal/sink/checkpointset"
	"github.com/tailrace-cdc/tailrace/internal/sink/pgfit"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

type point int

func (p point) Position() change.SourcePosition  { return change.SourcePosition(strconv.Itoa(int(p))) }
func (p point) Contains(other source.Point) bool { return p >= other.(point) }
func (p point) Includes(*change.Txn) bool        { return false }

// logFrom is a log that is purged before a position.
type logFrom point

func (logFrom) Parse(position change.SourcePosition) (source.Point, error) {
	n, err := strconv.Atoi(string(position))
	return point(n), err
}

func (l logFrom) Probe(_ context.Context, position change.SourcePosition) error {
	from, err := l.Parse(position)
	if err == nil && !from.Contains(point(l)) {
		return errPurged
	}
	return err
}

var errCut, errPurged = errors.New("cut short"), errors.New("purged")

// shelf is a sink that keeps only checkpoints, and fails once the writes that all shelves share are used up.
type shelf struct {
	sink.Sink
	sink.Writer
	set    checkpointset.Set
	writes *int
}

func (s *shelf) write(change func()) error {
	if *s.writes--; *s.writes < 0 {
		return errCut
	}
	change()
	return nil
}

func (s *shelf) RunsCascades() bool                        { return true }
func (s *shelf) Load(context.Context) (sink.Stored, error) { return s.set.Stored(), nil }
func (s *shelf) Begin(sink.Group) sink.Writer              { return s }

func (s *shelf) SaveMark(_ context.Context, mark sink.Mark) error {
	return s.write(func() { s.set.Mark = &mark })
}

func (s *shelf) Commit(_ context.Context, checkpoints []sink.Checkpoint) error {
	for _, c := range checkpoints {
		if err := s.write(func() { s.set.Put(c) }); err != nil {
			return err
		}
	}
	return nil
}

func (s *shelf) Forget(_ context.Context, names []change.Name) error {
	for _, name := range names {
		if err := s.write(func() { s.set.Remove(name) }); err != nil {
			return err
		}
	}
	return nil
}

func named(table string) change.Name { return change.Name{Schema: "db", Table: table} }

// lettered matches the tables whose names are one of the letters.
func lettered(letters string) config.TableFilter {
	var patterns []string
	for _, letter := range letters {
		patterns = append(patterns, "db."+string(letter))
	}
	filter, _ := config.NewTableFilter(patterns)
	return filter
}

// newShelf reads "MARK TABLE@POSITION…". A table may have "<VOUCHED" to be behind the mark, "^PARENT", ":PHASE",
// ">SCHEMA" for a route and "#DIGEST" for rules. "MARK/LETTERS" has the tables that were listed.
func newShelf(text string, writes *int) *shelf {
	s := &shelf{writes: writes}
	mark, tables, _ := strings.Cut(text, " ")
	if mark != "-" {
		mark, listed, _ := strings.Cut(mark, "/")
		s.set.Mark = &sink.Mark{Position: change.SourcePosition(mark), Listed: lettered(listed).Patterns()}
	}
	for word := range strings.FieldsSeq(tables) {
		word, digest, shaped := strings.Cut(word, "#")
		word, schema, routed := strings.Cut(word, ">")
		word, phase, _ := strings.Cut(word, ":")
		word, parent, cascades := strings.Cut(word, "^")
		word, vouched, behind := strings.Cut(word, "<")
		table, position, stored := strings.Cut(word, "@")
		c := sink.Checkpoint{Name: named(table), Table: &change.Table{}, Progress: sink.Progress{Phase: sink.Replicating, Position: change.SourcePosition(position)}}
		if phase != "" {
			c.Phase = sink.Phase(phase)
		}
		if shaped {
			c.Lineage = &shape.Lineage{Digest: digest}
		}
		if routed {
			c.Place.Name = change.Name{Schema: schema, Table: table}
		}
		if cascades {
			c.Table.ForeignKeys = []change.ForeignKey{{Parent: named(parent), CascadesDelete: true}}
		}
		if behind {
			s.set.Mark.Behind = append(s.set.Mark.Behind, sink.Laggards{Position: change.SourcePosition(vouched), Names: []change.Name{c.Name}})
		}
		if stored {
			s.set.Put(c)
		}
	}
	return s
}

// resumes says where a changefeed that started now would take up its events, and each name that it knows of.
func (s *shelf) resumes(match func(change.Name) bool) string {
	p := planner{log: logFrom(0)}
	p.open(Party{}, s.set.Stored(), "")
	if len(p.accounts) == 0 || s.set.Mark == nil {
		return "-"
	}
	words, a := []string{string(s.set.Mark.Position)}, p.accounts[0]
	for _, name := range sortedNames(a.has) {
		words = append(words, strings.TrimSuffix(fmt.Sprintf("%s@%s:%s", name.Table, a.has[name].Position, a.has[name].Phase), ":replicating"))
	}
	for _, name := range sortedNames(a.lagging) {
		if match(name) {
			words = append(words, fmt.Sprintf("%s<%s", name.Table, a.lagging[name]))
		}
	}
	return strings.Join(words, " ")
}

// side is a party: what it has stored, the first letters of the tables that it is to have, and what it then resumes.
type side struct {
	stored, matches, want string
	route                 string // the schema in the sink, if it is another
	added, hasStart       bool
}

func partiesOf(sides []side, writes *int) (parties []Party) {
	for i, s := range sides {
		parties = append(parties, Party{
			Name: fmt.Sprint(i), Sink: newShelf(s.stored, writes), Added: s.added, HasStart: s.hasStart, Tables: lettered(s.matches),
			Destination: func(name change.Name) change.Name {
				return change.Name{Schema: cmp.Or(s.route, name.Schema), Table: name.Table}
			},
		})
	}
	return parties
}

func TestMovesEndTheSameWhereverTheyAreCutShort(t *testing.T) {
	for name, sides := range map[string][]side{
		"a split keeps what the mark vouched for": {
			{stored: "50 @9 a@10 b@20 c@30<35 d@60 e<40 f@5<:copying", matches: "a", want: "50 @50 a@50"},
			{stored: "-", matches: "bcdef", added: true, want: "50 @50 b@50 c@35 d@60 f@5:copying e<40"},
		},
		"a receiver that is ahead reads events again, and vouches for no newcomer": {
			{stored: "50 b@20", want: "50"},
			{stored: "90 a@10", matches: "ab", want: "50 a@90 b@50"},
		},
		"a receiver that is behind stays so": {
			{stored: "50 b@20", want: "50"},
			{stored: "30 a@10", matches: "ab", want: "30 a@30 b@50"},
		},
		"two swap": {
			{stored: "50 a@20", matches: "b", want: "50 b@70"},
			{stored: "70 b@10", matches: "a", want: "50 a@50"},
		},
		"a name that was in use long ago starts afresh": {
			{stored: "50 @9 a@10 b@20", matches: "a", want: "50 @50 a@50"},
			{stored: "2 @1 c@1:absent", matches: "bc", added: true, want: "50 @50 b@50"},
		},
		"checkpoints without a mark do not count": {
			{stored: "50 b@20", want: "50"},
			{stored: "- b@99 c@99", matches: "bc", want: "50 b@50"},
		},
		"a table that was written outranks one that was refused or removed": {
			{stored: "50 a@20 b@20 c@20:removed d@20:removed", want: "50"},
			{stored: "50 a@70:described b@70:removed c@10", matches: "abcd", want: "50 a@50 b@50 c@50 d@20:removed"},
		},
		"a table that nobody takes stays": {
			{stored: "50 a@20 z@20", want: "50 z@50"},
			{stored: "-", matches: "a", added: true, want: "50 a@50"},
		},
		"a child that parts from its cascading parent is copied again": {
			{stored: "50 a@1 b@1^a c@1 d@1^c e@1 f@1^e", matches: "ad", want: "50 a@50 d@50:unknown"},
			{stored: "-", matches: "bcef", added: true, want: "50 b@50:unknown c@50 e@50 f@50"},
		},
		"a changefeed that has the table under another route keeps its own checkpoint": {
			{stored: "50/ab a@20>one b@20>one", route: "one", want: "50 a@50 b@50"},
			{stored: "30/a a@10>two b@5:removed>two", matches: "ab", route: "two", want: "30 a@30 b@5:removed"},
		},
		"so does one that has it under other rules": {
			{stored: "50/a a@20#even", want: "50 a@50"},
			{stored: "30/a a@10#odd", matches: "a", want: "30 a@30"},
		},
		"one that takes over the route takes over the checkpoint": {
			{stored: "50/a a@20>one", want: "50"},
			{stored: "30/a a@10>two", matches: "a", route: "one", want: "30 a@50"},
		},
		"of two heirs, the one with the same route gets the checkpoint": {
			{stored: "50/a a@20>one", want: "50"},
			{stored: "30/a a@10>two", matches: "a", route: "two", want: "30 a@30"},
			{stored: "-", matches: "a", route: "one", added: true, want: "50 a@50"},
		},
		"the mark goes with patterns whose tables are yet to be found": {
			{stored: "50/abc a@20", matches: "a", want: "50 a@50"},
			{stored: "-", matches: "b", added: true, want: "50"},
			{stored: "90/d d@20", matches: "cd", want: "50 d@90"},
		},
		"it does not go with patterns that the giver keeps or never had": {
			{stored: "50/ab a@20", matches: "a", want: "50 a@50"},
			{stored: "-", matches: "ac", added: true, want: "-"},
			{stored: "90/b b@20", matches: "bd", want: "90 b@90"},
		},
		"a giver whose patterns are unknown may have had any, but overrules no start": {
			{stored: "50 a@20", matches: "a", want: "50 a@50"},
			{stored: "-", matches: "b", added: true, want: "50"},
			{stored: "-", matches: "c", added: true, hasStart: true, want: "-"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			for allowed, finished := 0, false; !finished; allowed++ {
				writes := allowed
				parties := partiesOf(sides, &writes)
				agree := func(context.Context, []Transfer) error { return nil }
				finished = Run(t.Context(), parties, logFrom(0), agree) == nil
				writes = 1000
				if err := Run(t.Context(), parties, logFrom(0), agree); err != nil {
					t.Fatal(err)
				}
				for i, party := range parties {
					if got := party.Sink.(*shelf).resumes(party.Tables.Covers); got != sides[i].want {
						t.Fatalf("cut after %d writes, party %d resumes %q, want %q", allowed, i, got, sides[i].want)
					}
				}
			}
		})
	}
}

func TestNothingMovesWithoutAgreementNorAfterACutover(t *testing.T) {
	writes := 0
	parties := partiesOf([]side{{stored: "50 a@20"}, {stored: "-", matches: "a"}}, &writes)
	giver := parties[0].Sink.(*shelf)
	var proposed []Transfer
	refusal := errors.New("no")
	err := Run(t.Context(), parties, logFrom(0), func(_ context.Context, transfers []Transfer) error { proposed = transfers; return refusal })
	if !errors.Is(err, refusal) || !reflect.DeepEqual(proposed, []Transfer{{named("a"), "0", "1"}}) {
		t.Errorf("got %v for %v", err, proposed)
	}
	giver.set.Mark.CutOver = new(sink.CutOver)
	err = Run(t.Context(), parties, logFrom(0), func(_ context.Context, transfers []Transfer) error { proposed = slices.Clone(transfers); return nil })
	if err != nil || proposed != nil || writes != 0 {
		t.Errorf("after a cutover: %v for %v, and %d writes", err, proposed, -writes)
	}
}

type interrupted struct{ *shelf }

func (interrupted) Unfinished(context.Context) (string, error) { return "an ALTER", nil }

// The MySQL sink of a PostgreSQL source is wrapped.
func TestUnfinishedDDLMovesOutOfAWrappedSink(t *testing.T) {
	writes := 1000
	parties := partiesOf([]side{{stored: "50 a@20"}, {stored: "-", matches: "a"}}, &writes)
	parties[0].Sink = pgfit.Wrap(interrupted{parties[0].Sink.(*shelf)}, new(config.Changefeed))
	if err := Run(t.Context(), parties, logFrom(0), func(context.Context, []Transfer) error { return nil }); err != nil {
		t.Fatal(err)
	}
	if got, _ := parties[1].Sink.(*shelf).set.Get(named("a")); got.Unfinished != "an ALTER" {
		t.Errorf("the receiver has %+v", got.Progress)
	}
}

func TestNoReceiverIsSentBackToAPurgedLog(t *testing.T) {
	for giver, complaint := range map[string]string{
		"30/ab a@20":            "changefeed 0 stands",
		"30/ab":                 "changefeed 0 stands",
		"50/ab a@20<30":         "db.a stands in changefeed 0",
		"50/ab a<30":            "db.a stands in changefeed 0",
		"50/ab a@20 b@20<30":    "",
		"50/ab a@20<20:removed": "",
		"30/b b@20":             "",
	} {
		writes := 1000
		parties := partiesOf([]side{{stored: giver}, {stored: "90/c c@10", matches: "ac"}}, &writes)
		agreed := false
		err := Run(t.Context(), parties, logFrom(40), func(context.Context, []Transfer) error { agreed = true; return nil })
		if complaint == "" && err != nil || complaint != "" && (!errors.Is(err, errPurged) || !strings.Contains(err.Error(), complaint) || agreed || writes != 1000) {
			t.Errorf("from %q: %v, after %d writes", giver, err, 1000-writes)
		}
	}
}
