package cluster

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/tailrace-cdc/tailrace/internal/engine"
)

const formatVersion = 1

var errDamaged = errors.New("is damaged, or another program's; delete it, or give the cluster another name")

// The keys under a cluster's prefix.
const (
	planKey      = "plan"
	nodesKind    = "nodes"
	ownersKind   = "owners"
	pausesKind   = "pauses"
	electionKind = "election"
)

// tenure is a key that lives as long as a node's lease.
type tenure struct {
	node  string
	lease int64
	since int64 // the revision that created it
}

// ledger is the cluster's keys at one revision. It is not changed once it is shared.
type ledger struct {
	revision     int64
	plan         plan
	planRevision int64
	members      map[string]member
	owners       map[string]tenure       // by unit
	pauses       map[string]engine.Pause // by changefeed
	candidates   map[string]tenure
}

func newLedger() *ledger {
	return &ledger{members: map[string]member{}, owners: map[string]tenure{}, pauses: map[string]engine.Pause{}, candidates: map[string]tenure{}}
}

func (l *ledger) clone() *ledger {
	next := *l
	next.members, next.owners, next.pauses, next.candidates = maps.Clone(l.members), maps.Clone(l.owners), maps.Clone(l.pauses), maps.Clone(l.candidates)
	return &next
}

// put takes in a key, less its prefix. It passes over keys that it does not know, which a later release may add.
func (l *ledger) put(key string, kv *mvccpb.KeyValue) (err error) {
	held := tenure{string(kv.Value), kv.Lease, kv.CreateRevision}
	switch kind, name, _ := strings.Cut(key, "/"); kind {
	case planKey:
		l.plan, err = decode[plan](kv.Value)
		l.planRevision = kv.ModRevision
	case nodesKind:
		var m member
		m, err = decode[member](kv.Value)
		m.lease = kv.Lease
		l.members[name] = m
	case pausesKind:
		l.pauses[name], err = decode[engine.Pause](kv.Value)
	case ownersKind:
		l.owners[name] = held
	case electionKind:
		l.candidates[name] = held
	}
	if err != nil {
		return fmt.Errorf("key %s %w", kv.Key, err)
	}
	return nil
}

func (l *ledger) remove(key string) {
	switch kind, name, _ := strings.Cut(key, "/"); kind {
	case planKey:
		l.plan, l.planRevision = plan{}, 0
	case nodesKind:
		delete(l.members, name)
	case pausesKind:
		delete(l.pauses, name)
	case ownersKind:
		delete(l.owners, name)
	case electionKind:
		delete(l.candidates, name)
	}
}

// leader is the oldest candidate, as in etcd's election.
func (l *ledger) leader() string {
	var first tenure
	for _, candidate := range l.candidates {
		if candidate.since <= cmp.Or(first.since, candidate.since) {
			first = candidate
		}
	}
	return first.node
}

func (l *ledger) ownerOf(changefeed string) tenure {
	return l.owners[l.plan.Config.Changefeeds[changefeed].Unit]
}

type versioned[T any] struct {
	Version int `json:"version"`
	Value   T   `json:"value"`
}

func encode[T any](value T) string {
	data, _ := json.Marshal(versioned[T]{formatVersion, value}) // no field can fail
	return string(data)
}

func decode[T any](data []byte) (T, error) {
	var stored versioned[T]
	err := json.Unmarshal(data, &stored) // which reads the version even if other fields have changed their types
	switch {
	case stored.Version > formatVersion:
		err = fmt.Errorf("has format %d and this Tailrace reads format %d; run the release that wrote it, or a later one", stored.Version, formatVersion)
	case err != nil || stored.Version != formatVersion:
		err = errDamaged
	}
	return stored.Value, err
}
