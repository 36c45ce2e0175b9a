package api

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/cluster"
	"github.com/tailrace-cdc/tailrace/internal/engine"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

var errReplanned = errors.New("the changefeeds have moved, or their configuration has changed")

func (s *server) wait(w http.ResponseWriter, r *http.Request) {
	if s.gateway != nil && isOwnRequest(r) {
		s.waitAsPeer(w, r)
		return
	}
	err := s.own.reloader.Settle(r.Context())
	if err == nil && s.gateway != nil {
		err = s.gateway.Wait(r.Context(), false)
	} else if err == nil {
		err = s.engine.Wait(r.Context(), false)
	}
	if err != nil {
		refuse(w, http.StatusServiceUnavailable, err.Error())
		return
	}
	s.status(w, r)
}

// waitAsPeer answers with the changefeeds that it has waited for, without their tables.
func (s *server) waitAsPeer(w http.ResponseWriter, r *http.Request) {
	p := parametersOf(r, "configuration", "give_up")
	if p.problem != "" {
		refuse(w, http.StatusBadRequest, p.problem)
		return
	}
	switch status, err := s.own.wait(r.Context(), p.Get("configuration"), p.Get("give_up") == "true"); {
	case err == nil:
		answer(w, status)
	case errors.Is(err, sink.ErrStopped):
		refuse(w, http.StatusConflict, err.Error())
	default:
		refuse(w, http.StatusServiceUnavailable, err.Error())
	}
}

// wait waits for the changefeeds that this node runs, under the configuration with a digest unless that is empty.
func (o *own) wait(ctx context.Context, digest string, giveUp bool) (engine.Status, error) {
	follows := func(view cluster.View) bool { return digest == "" || view.Follows(digest) }
	if _, err := o.node.Await(ctx, follows); err != nil {
		return engine.Status{}, err
	}
	names, err := o.engine.WaitForOwn(ctx, giveUp)
	view := o.node.View()
	if err == nil && !follows(view) {
		err = errReplanned
	}
	if err != nil {
		return engine.Status{}, err
	}
	status := engine.Status{Changefeeds: []engine.ChangefeedStatus{}}
	for _, name := range names {
		if view.Runs(name) {
			status.Changefeeds = append(status.Changefeeds, engine.ChangefeedStatus{
				Name: name, Node: view.Self, Carries: engine.CarriesOf(view.Config, name), Tables: []engine.TableStatus{},
			})
		}
	}
	return status, nil
}

// Wait returns once this node's configuration is in force, and each changefeed has caught up on some node. With giveUp
// it fails when a node has only tables left that wait for the operator.
func (g *Gateway) Wait(ctx context.Context, giveUp bool) error {
	var digest string
	var pending []string
	for {
		view, err := g.own.node.Await(ctx, cluster.View.Agrees)
		if err != nil {
			return err
		}
		if view.InForce() != digest {
			digest, pending = view.InForce(), view.Changefeeds()
		}
		if len(pending) == 0 {
			return nil
		}
		done, err := g.waitAtOwners(ctx, view, pending, giveUp)
		if err != nil {
			return err
		}
		if pending = slices.DeleteFunc(pending, func(name string) bool { return slices.Contains(done, name) }); len(pending) > 0 {
			if err := backoff.Sleep(ctx, retryPause); err != nil {
				return err
			}
		}
	}
}

// waitAtOwners returns the changefeeds that have caught up, once their nodes have answered or have lost them. It fails
// only if a node gives up.
func (g *Gateway) waitAtOwners(ctx context.Context, view cluster.View, pending []string, giveUp bool) (done []string, err error) {
	ctx, stop := g.until(ctx, errReplanned, func(now cluster.View) bool {
		return now.InForce() != view.InForce() || slices.ContainsFunc(pending, func(name string) bool {
			before, _ := view.Owner(name)
			after, _ := now.Owner(name)
			return before != after
		})
	})
	defer stop()
	var owners []cluster.Peer
	for _, name := range pending {
		if owner, owned := view.Owner(name); owned && !slices.Contains(owners, owner) {
			owners = append(owners, owner)
		}
	}
	if view.Problem() != nil { // the changefeeds may have gone to any node
		owners = view.Peers()
	}
	path := waitPath + "?" + url.Values{"configuration": {view.InForce()}, "give_up": {strconv.FormatBool(giveUp)}}.Encode()
	answers := make([]engine.Status, len(owners))
	group, ctx := errgroup.WithContext(ctx)
	for i, owner := range owners {
		group.Go(func() (err error) {
			if owner.IsSelf {
				answers[i], err = g.own.wait(ctx, view.InForce(), giveUp)
			} else {
				answers[i], err = askPeer[engine.Status](ctx, g, owner, http.MethodGet, path)
			}
			if refused, ok := errors.AsType[*peerRefusal](err); ok && refused.status == http.StatusConflict || errors.Is(err, sink.ErrStopped) {
				return err
			}
			return nil // the next round asks again
		})
	}
	err = group.Wait()
	for _, status := range answers {
		for _, c := range status.Changefeeds {
			done = append(done, c.Name)
		}
	}
	return done, err
}
