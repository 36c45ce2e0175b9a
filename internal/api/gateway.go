package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/cluster"
	"github.com/tailrace-cdc/tailrace/internal/engine"
)

// peerPatience is how long a node may take to say how it is. One that is frozen must not silence the others.
const peerPatience = 3 * time.Second

// Gateway answers for a whole cluster, by asking its nodes.
type Gateway struct {
	own *own
}

// NewGateway returns the gateway of a process that is a node.
func NewGateway(options Options) *Gateway { return &Gateway{newOwn(options)} }

// reply is what one node has answered.
type reply[Answer any] struct {
	peer   cluster.Peer
	answer Answer
	err    error
}

// gather asks every node at once. This one's answer is the first.
func gather[Answer any](ctx context.Context, g *Gateway, view cluster.View, path string, own func() (Answer, error)) []reply[Answer] {
	ctx, cancel := context.WithTimeout(ctx, peerPatience)
	defer cancel()
	peers := slices.DeleteFunc(view.Peers(), func(peer cluster.Peer) bool { return peer.IsSelf })
	replies := make([]reply[Answer], 1+len(peers))
	var asking sync.WaitGroup
	for i, peer := range peers {
		asking.Go(func() {
			answer, err := askPeer[Answer](ctx, g, peer, http.MethodGet, path)
			replies[1+i] = reply[Answer]{peer, answer, err}
		})
	}
	replies[0].peer = cluster.Peer{Name: view.Self, IsSelf: true}
	replies[0].answer, replies[0].err = own()
	asking.Wait()
	return replies
}

// clusterStatus returns the view's, with the nodes that did not answer marked.
func clusterStatus[Answer any](view cluster.View, replies []reply[Answer]) *engine.ClusterStatus {
	status := view.Status()
	for i, node := range status.Nodes {
		for _, r := range replies {
			if r.peer.Name == node.Name && r.err != nil {
				status.Nodes[i].Error = r.err.Error()
			}
		}
	}
	return status
}

// collate returns one entry for each changefeed: its owner's, else that of any node which has one, since the view may
// be old. For the rest it has absent make one.
func collate[Answer, Entry any](view cluster.View, replies []reply[Answer], entries func(Answer) map[string]Entry, absent func(name string, why error) Entry) []Entry {
	found, silent := map[string]Entry{}, map[string]error{}
	for _, r := range replies {
		if r.err != nil {
			silent[r.peer.Name] = r.err
			continue
		}
		for name, entry := range entries(r.answer) {
			_, taken := found[name]
			if owner, _ := view.Owner(name); !taken || owner.Name == r.peer.Name {
				found[name] = entry
			}
		}
	}
	all := []Entry{}
	for _, name := range view.Changefeeds() {
		entry, answered := found[name]
		if owner, owned := view.Owner(name); !answered && owned && silent[owner.Name] != nil {
			entry = absent(name, fmt.Errorf("its node does not answer: %w", silent[owner.Name]))
		} else if !answered {
			entry = absent(name, view.Idle(name))
		}
		all = append(all, entry)
	}
	return all
}

func byName[Entry any](entries []Entry, name func(Entry) string) map[string]Entry {
	named := make(map[string]Entry, len(entries))
	for _, entry := range entries {
		named[name(entry)] = entry
	}
	return named
}

// Status returns the state of all changefeeds.
func (g *Gateway) Status(ctx context.Context) (engine.Status, error) {
	view := g.own.node.View()
	replies := gather(ctx, g, view, statusPath, func() (engine.Status, error) { return g.own.Status(ctx) })
	entries := func(s engine.Status) map[string]engine.ChangefeedStatus {
		return byName(s.Changefeeds, func(c engine.ChangefeedStatus) string { return c.Name })
	}
	absent := func(name string, why error) engine.ChangefeedStatus { return absentStatus(view, name, why) }
	return engine.Status{Changefeeds: collate(view, replies, entries, absent), Cluster: clusterStatus(view, replies)}, nil
}

// Summary returns the totals of all changefeeds, and of the nodes' memory and disks.
func (g *Gateway) Summary(ctx context.Context) (engine.Summary, error) {
	view := g.own.node.View()
	replies := gather(ctx, g, view, summaryPath, func() (engine.Summary, error) { return g.own.Summary(ctx) })
	summary := replies[0].answer
	for _, r := range replies[1:] {
		if r.err == nil {
			summary.AddResources(r.answer)
		}
	}
	entries := func(s engine.Summary) map[string]engine.ChangefeedSummary {
		return byName(s.Changefeeds, func(c engine.ChangefeedSummary) string { return c.Name })
	}
	absent := func(name string, why error) engine.ChangefeedSummary { return absentSummary(view, name, why) }
	summary.Changefeeds, summary.Cluster = collate(view, replies, entries, absent), clusterStatus(view, replies)
	return summary, nil
}

// Tables returns a page of the tables of all nodes that answer.
func (g *Gateway) Tables(ctx context.Context, query engine.TableQuery) (engine.TablePage, error) {
	view := g.own.node.View()
	if query.Changefeed != "" && !slices.Contains(view.Changefeeds(), query.Changefeed) {
		return engine.TablePage{}, engine.UnknownChangefeed(query.Changefeed, view.Changefeeds())
	}
	first := query
	first.Offset, first.Limit = 0, min(query.Offset+query.Limit, maxTableNumber)
	replies := gather(ctx, g, view, tablesPath+"?"+tableParameters(first), func() (engine.TablePage, error) { return g.own.Tables(ctx, first) })
	var pages []engine.TablePage
	for _, r := range replies {
		pages = append(pages, r.answer)
	}
	return engine.MergeTables(query, pages), replies[0].err
}

// Paused returns all that is paused on the nodes that answer.
func (g *Gateway) Paused(ctx context.Context) ([]engine.Subject, error) {
	view := g.own.node.View()
	replies := gather(ctx, g, view, pausesPath, func() ([]engine.Subject, error) { return g.own.Paused(ctx) })
	entries := func(subjects []engine.Subject) map[string][]engine.Subject {
		paused := map[string][]engine.Subject{}
		for _, subject := range subjects {
			paused[subject.Changefeed] = append(paused[subject.Changefeed], subject)
		}
		return paused
	}
	return append([]engine.Subject{}, slices.Concat(collate(view, replies, entries, func(string, error) []engine.Subject { return nil })...)...), nil
}

// History returns this node's samples, with the other nodes' added to them.
func (g *Gateway) History(ctx context.Context, after int64) ([]engine.Sample, error) {
	earlier := url.Values{"after": {strconv.FormatInt(max(after-engine.SampleLife.Milliseconds(), 0), 10)}}
	replies := gather(ctx, g, g.own.node.View(), historyPath+"?"+earlier.Encode(), func() ([]engine.Sample, error) { return g.own.History(ctx, after) })
	for _, r := range replies[1:] {
		engine.AddHistory(replies[0].answer, r.answer)
	}
	return replies[0].answer, nil
}

// Reload has every node read its file again, this one first.
func (g *Gateway) Reload(ctx context.Context) (engine.Reloaded, error) {
	reloaded, err := g.own.Reload(ctx)
	if err != nil {
		return reloaded, err
	}
	ctx, cancel := context.WithTimeout(ctx, ownerPatience)
	defer cancel()
	peers := g.own.node.View().Peers()
	refusals := make([]error, len(peers))
	var asking sync.WaitGroup
	for i, peer := range peers {
		if !peer.IsSelf {
			asking.Go(func() { _, refusals[i] = askPeer[engine.Reloaded](ctx, g, peer, http.MethodPost, reloadPath) })
		}
	}
	asking.Wait()
	if err := errors.Join(refusals...); err != nil {
		return reloaded, fmt.Errorf("not every node has reloaded, and `tailrace status` shows which configuration is in force: %w", err)
	}
	return reloaded, g.awaitAgreement(ctx)
}

// awaitAgreement gives the leader a moment to put this node's configuration in force.
func (g *Gateway) awaitAgreement(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, peerPatience)
	defer cancel()
	view, err := g.own.node.Await(ctx, cluster.View.Agrees)
	switch {
	case err == nil:
		return nil
	case view.Problem() != nil:
		return fmt.Errorf("the file is read, and applies once this node is in touch with the cluster: %w", view.Problem())
	}
	return errors.New("the file is read, but too few nodes have the same sources and changefeeds; change their files too, and reload")
}
