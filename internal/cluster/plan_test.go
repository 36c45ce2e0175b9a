package cluster

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/engine"
	"github.com/tailrace-cdc/tailrace/internal/sink/tablemove"
)

func parsed(t *testing.T, text string) outline {
	t.Helper()
	cfg, err := config.Parse("file", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return outlineOf(cfg)
}

// feeds returns a configuration with changefeeds that are each "NAME TABLES TARGET".
func feeds(t *testing.T, changefeeds ...string) outline {
	t.Helper()
	text := "sources: {s: {uri: 'mysql://u@db'}}\nchangefeeds:\n"
	for _, c := range changefeeds {
		parts := strings.Fields(c)
		text += fmt.Sprintf("  %s: {source: s, tables: 'db.%s', sink: {uri: 'mysql://u@%s'}}\n", parts[0], parts[1], parts[2])
	}
	return parsed(t, text)
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestOutlinesDifferOnlyInWhatNodesShare(t *testing.T) {
	const base = `{sources: {s: {uri: "mysql://u:one@db"}}, cluster: {etcd: e, node: a}, listen: "127.0.0.1:1", data-dir: x, changefeeds: {
  c: {source: s, tables: "db.*", hash-key: 0123456789abcdef, sink: {uri: "mysql://u:one@t"}, rules: [{tables: db.t, mask: {email: hash}}]}}}`
	for edit, want := range map[[2]string][]string{
		{":one@", ":two@"}:         nil,
		{"node: a", "node: b"}:     nil,
		{"127.0.0.1:1", "[::1]:2"}: nil,
		{"dir: x", "dir: y"}:       nil,
		{"@db", "@other"}:          {"changes source s"},
		{"db.*", "db.a*"}:          {"changes changefeed c"},
		{"db.t", "db.u"}:           {"changes changefeed c"},
		{"email", "phone"}:         {"changes changefeed c"},
		{"abcdef", "fedcba"}:       {"changes changefeed c"},
		{" c: ", " d: "}:           {"removes changefeed c", "adds changefeed d"},
	} {
		before, after := parsed(t, base), parsed(t, strings.ReplaceAll(base, edit[0], edit[1]))
		equal(t, after.differences(before), want)
		equal(t, after.Digest == before.Digest, want == nil)
	}
}

func TestChangefeedsOfAReplicationSlotShareANode(t *testing.T) {
	o := parsed(t, `{sources: {p: {uri: "postgres://u@db/d"}}, changefeeds: {
  one: {source: p, tables: "a.*", sink: {uri: "mysql://u@t"}}, two: {source: p, tables: "b.*", sink: {uri: "mysql://u@t"}}}}`)
	equal(t, o.units(), []unit{{"source/p", "p", 2}})
}

func TestWhichConfigurationIsInForce(t *testing.T) {
	old, next := feeds(t, "c a t"), feeds(t, "c b t")
	var p plan
	members := map[string]member{}
	expect := func(want outline, runners ...string) {
		t.Helper()
		p = p.next(members)
		equal(t, p.Config.Digest, want.Digest)
		equal(t, slices.Collect(maps.Values(p.Nodes)), runners)
	}
	load := func(name string, wants outline, keeps string) {
		members[name] = member{Wants: wants, Load: rand.Text(), Keeps: keeps}
	}

	load("a", old, "")
	expect(old, "a")
	load("b", next, "")
	expect(old, "a") // one against one changes nothing
	delete(members, "a")
	expect(old) // nor does outliving the other
	load("a", old, "")
	load("c", old, "")
	expect(old, "a")

	left := members["c"]
	load("a", next, old.Digest)
	expect(next, "a") // two against one
	clear(members)
	expect(next)
	members["c"] = left
	expect(next) // it was only frozen, and has missed the change
	load("c", old, "")
	expect(old, "c") // the operator insists
}

func TestOnlyChangefeedsThatMayExchangeTablesAreHeldUp(t *testing.T) {
	for name, test := range map[string]struct {
		before, after              []string
		configured, added, removed []string
	}{
		"split":         {[]string{"a * t", "x x t"}, []string{"a a t", "b b t", "x x t"}, []string{"a", "b"}, []string{"b"}, nil},
		"merge":         {[]string{"a a t", "b b t"}, []string{"a * t"}, []string{"a"}, nil, []string{"b"}},
		"rename":        {[]string{"a * t"}, []string{"b * t"}, []string{"b"}, []string{"b"}, []string{"a"}},
		"first start":   {nil, []string{"a a t", "b b t", "c c u"}, []string{"a", "b"}, nil, nil},
		"other sink":    {before: []string{"a * t"}, after: []string{"a a t", "b b u"}},
		"one changes":   {before: []string{"a a t", "b b t"}, after: []string{"a a* t", "b b t"}},
		"two are added": {before: []string{"a a t"}, after: []string{"a a t", "b b t", "c c t"}},
		"two are gone":  {before: []string{"a a t", "b b t", "c c t"}, after: []string{"a a t"}},
	} {
		t.Run(name, func(t *testing.T) {
			var before outline
			if test.before != nil {
				before = feeds(t, test.before...)
			}
			var got move
			moves := movesBetween(before, feeds(t, test.after...), nil)
			for _, got = range moves {
				equal(t, len(got.Units), len(got.Changefeeds)+len(got.Removed))
			}
			equal(t, len(moves), min(len(test.configured), 1))
			equal(t, [][]string{got.Changefeeds, got.Added, got.Removed}, [][]string{test.configured, test.added, test.removed})
		})
	}
}

func TestAMoveThatIsUndoneHalfWayIsStillCarriedOut(t *testing.T) {
	whole, split := feeds(t, "a * t"), feeds(t, "a a t", "b b t")
	pending := movesBetween(whole, split, nil)
	for family, m := range pending {
		pending[family] = m.agreed()
	}
	p := plan{Config: whole, Nodes: map[string]string{"changefeed/a": "n"}, Moves: movesBetween(split, whole, pending)}
	m, moving := p.moveOf("a")
	equal(t, moving, true)
	equal(t, [][]string{m.Changefeeds, m.Added, m.Removed}, [][]string{{"a"}, nil, {"b"}})
	equal(t, p.nodeFor("changefeed/a"), "")
}

func TestAMoveThatHasWrittenNothingIsCalledOffByAReturnToItsOrigin(t *testing.T) {
	whole, split, other := feeds(t, "a * t"), feeds(t, "a a t", "b b t"), feeds(t, "a a t", "c b t")
	pending := movesBetween(whole, split, nil)
	equal(t, len(movesBetween(split, whole, pending)), 0)
	pending = movesBetween(split, other, pending)
	equal(t, len(pending), 1)
	equal(t, len(movesBetween(other, split, pending)), 1)
	equal(t, len(movesBetween(other, whole, pending)), 0)
	// What the sinks held before the first configuration is unknown.
	equal(t, len(movesBetween(whole, split, movesBetween(split, whole, movesBetween(outline{}, split, nil)))), 1)
}

func TestAnOutvotedFileHasNoSayOnceThePlanIsLost(t *testing.T) {
	right, wrong := feeds(t, "c a t"), feeds(t, "c b t")
	members := map[string]member{"w": {Wants: wrong, Load: "1", Outvoted: true}}
	p := plan{}.next(members)
	equal(t, p.Config.Digest, "")
	members["r"] = member{Wants: right, Load: "2"}
	equal(t, p.next(members).Config.Digest, right.Digest)
	equal(t, p.next(map[string]member{"w": {Wants: wrong, Load: "reloaded"}}).Config.Digest, wrong.Digest)
}

func TestPausesFollowTheirTables(t *testing.T) {
	x, y := change.Name{Schema: "db", Table: "x"}, change.Name{Schema: "db", Table: "y"}
	pauses := map[string]engine.Pause{"whole": {All: true}, "part": {Tables: []change.Name{y}}}
	equal(t, carriedPauses(pauses, []string{"renamed", "empty", "merged"}, []tablemove.Transfer{
		{Table: x, From: "whole", To: "renamed"},
		{From: "whole", To: "empty"},
		{Table: x, From: "whole", To: "running"},
		{From: "whole", To: "idle"},
		{Table: x, From: "whole", To: "merged"},
		{Table: y, From: "active", To: "merged"},
		{Table: x, From: "part", To: "other"},
		{Table: y, From: "part", To: "other"},
	}), map[string]engine.Pause{
		"renamed": {All: true}, "empty": {All: true},
		"running": {Tables: []change.Name{x}}, "merged": {Tables: []change.Name{x}}, "other": {Tables: []change.Name{y}},
	})
}

func TestKeysOfFormat1AreReadAndLaterOnesRefused(t *testing.T) {
	p, err := decode[plan]([]byte(`{"version":1,"value":{"config":{"digest":"d","sources":{"s":"1"},"changefeeds":{"c":
		{"digest":"2","source":"s","unit":"changefeed/c","family":"f","tables":"3"}}},"nodes":{"changefeed/c":"a"},
		"moves":{"f":{"family":"f","changefeeds":["c"],"added":["c"],"removed":["b"],"units":["changefeed/c"]}},"heard":{"a":"l"}}}`))
	equal(t, err, nil)
	equal(t, p, plan{
		Config: outline{"d", map[string]string{"s": "1"}, map[string]feedOutline{"c": {"2", "s", "changefeed/c", "f", "3"}}},
		Nodes:  map[string]string{"changefeed/c": "a"}, Heard: map[string]string{"a": "l"},
		Moves: map[string]move{"f": {"f", []string{"c"}, []string{"c"}, []string{"b"}, []string{"changefeed/c"}, nil}},
	})
	_, err = decode[plan]([]byte(`{"version":2,"value":[]}`))
	equal(t, strings.Contains(fmt.Sprint(err), "has format 2"), true)
	_, err = decode[plan]([]byte(`{}`))
	equal(t, errors.Is(err, errDamaged), true)
}
