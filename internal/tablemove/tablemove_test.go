package tablemove

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/checkpointset"
	"github.com/tailrace-cdc/tailrace/sink"
	"github.com/tailrace-cdc/tailrace/source"
)

type point int

func (p point) Position() change.SourcePosition  { return change.SourcePosition(strconv.Itoa(int(p))) }
func (p point) Contains(other source.Point) bool { return p >= other.(point) }
func (p point) Includes(*change.Txn) bool        { return false }

func parse(position change.SourcePosition) (source.Point, error) {
	n, err := strconv.Atoi(string(position))
	return point(n), err
}

var errCut = errors.New("cut short")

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

// newShelf reads "MARK TABLE@POSITION…". A table may have "<VOUCHED" to be behind the mark, "^PARENT", and ":PHASE".
func newShelf(text string, writes *int) *shelf {
	s := &shelf{writes: writes}
	mark, tables, _ := strings.Cut(text, " ")
	if mark != "-" {
		s.set.Mark = &sink.Mark{Position: change.SourcePosition(mark)}
	}
	for word := range strings.FieldsSeq(tables) {
		word, phase, _ := strings.Cut(word, ":")
		word, parent, cascades := strings.Cut(word, "^")
		word, vouched, behind := strings.Cut(word, "<")
		table, position, stored := strings.Cut(word, "@")
		c := sink.Checkpoint{Name: named(table), Table: &change.Table{}, Progress: sink.Progress{Phase: sink.Replicating, Position: change.SourcePosition(position)}}
		if phase != "" {
			c.Phase = sink.Phase(phase)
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
	p := planner{parse: parse}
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
	added                 bool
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
	} {
		t.Run(name, func(t *testing.T) {
			for allowed, finished := 0, false; !finished; allowed++ {
				writes := allowed
				var parties []Party
				for i, s := range sides {
					parties = append(parties, Party{Name: fmt.Sprint(i), Sink: newShelf(s.stored, &writes), Added: s.added, Match: func(name change.Name) bool {
						return s.matches != "" && strings.Contains(s.matches, name.Table)
					}})
				}
				agree := func(context.Context, []Transfer) error { return nil }
				finished = Run(t.Context(), parties, parse, agree) == nil
				writes = 1000
				if err := Run(t.Context(), parties, parse, agree); err != nil {
					t.Fatal(err)
				}
				for i, party := range parties {
					if got := party.Sink.(*shelf).resumes(party.Match); got != sides[i].want {
						t.Fatalf("cut after %d writes, party %d resumes %q, want %q", allowed, i, got, sides[i].want)
					}
				}
			}
		})
	}
}

func TestNothingMovesWithoutAgreementNorAfterACutover(t *testing.T) {
	writes := 0
	giver := newShelf("50 a@20", &writes)
	parties := []Party{
		{Name: "old", Sink: giver, Match: func(change.Name) bool { return false }},
		{Name: "new", Sink: newShelf("-", &writes), Match: func(change.Name) bool { return true }},
	}
	var proposed []Transfer
	refusal := errors.New("no")
	err := Run(t.Context(), parties, parse, func(_ context.Context, transfers []Transfer) error { proposed = transfers; return refusal })
	if !errors.Is(err, refusal) || !reflect.DeepEqual(proposed, []Transfer{{named("a"), "old", "new"}}) {
		t.Errorf("got %v for %v", err, proposed)
	}
	giver.set.Mark.CutOver = new(sink.CutOver)
	err = Run(t.Context(), parties, parse, func(_ context.Context, transfers []Transfer) error { proposed = slices.Clone(transfers); return nil })
	if err != nil || proposed != nil || writes != 0 {
		t.Errorf("after a cutover: %v for %v, and %d writes", err, proposed, -writes)
	}
}
