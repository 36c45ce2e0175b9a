package engine

import (
	"context"
	"errors"
	"maps"

	"github.com/tailrace-cdc/tailrace/internal/config"
)

// ErrUnconfirmed reports that the cluster has not answered for some time.
var ErrUnconfirmed = errors.New("cannot make sure that the changefeed is still this node's")

// Cluster is what an engine asks of the nodes that it shares its changefeeds with.
type Cluster interface {
	// Permit fails unless the changefeed is this node's at some moment during the call, or with ErrUnconfirmed.
	Permit(ctx context.Context, changefeed string) error
	// Superseded says that the changefeed has stopped, since its sink has another writer. It does not block.
	Superseded(changefeed string)
	// StorePause keeps a changefeed's pauses for its later nodes.
	StorePause(changefeed string, p Pause) error
	// Reload stands in for Engine.Reload.
	Reload(ctx context.Context, cfg *config.Config) (changes []string, err error)
}

// ClusterStatus is the cluster as one node sees it.
type ClusterStatus struct {
	Node   string       `json:"node"` // the one that answers
	Leader string       `json:"leader,omitempty"`
	Error  string       `json:"error,omitempty"` // why the node takes no part, so that the rest may be out of date
	Nodes  []NodeStatus `json:"nodes"`
}

// NodeStatus is one live node.
type NodeStatus struct {
	Name        string   `json:"name"`
	URL         string   `json:"url"`
	Version     string   `json:"version"`
	Changefeeds []string `json:"changefeeds"`
	// Differences says how its configuration departs from the one in force.
	Differences []string `json:"differences,omitempty"`
	Error       string   `json:"error,omitempty"` // why it did not answer
}

// Assignment names the changefeeds that a node is to run, with the pauses of those that are new to it.
type Assignment map[string]Pause

// Assign is Reload for a node of a cluster.
func (e *Engine) Assign(ctx context.Context, cfg *config.Config, assigned Assignment) (changes []string, err error) {
	e.pauses.mu.Lock()
	for name, p := range assigned {
		if e.layout.Load().changefeeds[name] == nil {
			e.pauses.changefeeds[name] = p
		}
	}
	e.pauses.mu.Unlock()
	return e.Reload(ctx, narrowed(cfg, assigned))
}

func narrowed(cfg *config.Config, assigned Assignment) *config.Config {
	own := *cfg
	own.Changefeeds = maps.Clone(cfg.Changefeeds)
	maps.DeleteFunc(own.Changefeeds, func(name string, _ *config.Changefeed) bool {
		_, runs := assigned[name]
		return !runs
	})
	return &own
}

// Try fails if the engine could not run all of a configuration. It disturbs nothing, and connects to nothing.
func (e *Engine) Try(cfg *config.Config) error {
	if err := checkFixedKeys(e.opened, cfg); err != nil {
		return err
	}
	none := newLayout(cfg)
	tried, err := e.prepare(none, cfg)
	if err != nil {
		return err
	}
	return tried.closeAllBut(none)
}

// Starting reports whether a changefeed has neither found its tables nor failed to.
func (e *Engine) Starting(changefeed string) bool {
	c := e.layout.Load().changefeeds[changefeed]
	if c == nil {
		return false
	}
	status := c.manager.Survey(nil)
	return !status.Loaded && status.Err == nil
}

// permitFor fails once in each outage of the cluster, so that the status and the commands have a cause. It then waits
// for the end, which the manager's pauses between tries would miss.
func (e *Engine) permitFor(changefeed string) func(context.Context) error {
	if e.env.Cluster == nil {
		return nil
	}
	var reported bool
	return func(ctx context.Context) error {
		err := e.env.Cluster.Permit(ctx, changefeed)
		for reported && errors.Is(err, ErrUnconfirmed) {
			err = e.env.Cluster.Permit(ctx, changefeed)
		}
		reported = errors.Is(err, ErrUnconfirmed)
		return err
	}
}

// seat is the part of the cluster's settings that no reload can change.
type seat struct{ cluster, node string }

func membership(cfg *config.Config) seat {
	if cfg.Cluster == nil {
		return seat{}
	}
	return seat{cfg.Cluster.Name, cfg.Cluster.Node}
}
