package e2e

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"syscall"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

var sharedEtcd = share(func() (*testenv.Etcd, error) { return testenv.StartEtcd(context.Background(), testenv.EtcdOptions{}) })

// ownEtcd starts one that ends with the test.
func ownEtcd(t *testing.T, options testenv.EtcdOptions) *testenv.Etcd {
	t.Helper()
	etcd, err := testenv.StartEtcd(t.Context(), options)
	must(t, err)
	t.Cleanup(func() { must(t, etcd.Close()) })
	return etcd
}

// fleet is the nodes of one cluster.
type fleet struct {
	t     *testing.T
	nodes []*node
}

// node is a process with its own way to etcd.
type node struct {
	*tailrace
	name    string
	toEtcd  []*testenv.Proxy
	cluster keys
	// client is how tests reach it, which may need a token and TLS.
	client *apiClient
}

// newFleet writes the configurations of the named nodes, by a lab's method tailrace. It starts nothing.
func newFleet(t *testing.T, etcd *testenv.Etcd, create func(keys, ...feed) *tailrace, names ...string) *fleet {
	t.Helper()
	f, name := &fleet{t: t}, unique("cluster")
	for _, own := range names {
		n := &node{tailrace: create(nil), name: own}
		var addrs []string
		for _, addr := range etcd.Addrs() {
			proxy := proxyTo(t, addr)
			n.toEtcd, addrs = append(n.toEtcd, proxy), append(addrs, proxy.Addr)
		}
		n.cluster, n.client = keys{"etcd": addrs, "name": name, "node": own}, n.api()
		f.nodes = append(f.nodes, n)
	}
	return f
}

func (n *node) configure(top keys, feeds ...feed) {
	n.t.Helper()
	n.tailrace.configure(merged(keys{"cluster": n.cluster}, top), feeds...)
}

func (f *fleet) configure(top keys, feeds ...feed) {
	f.t.Helper()
	for _, n := range f.nodes {
		n.configure(top, feeds...)
	}
}

// start returns once all nodes have joined, and have their shares.
func (f *fleet) start() {
	f.t.Helper()
	for _, n := range f.nodes {
		n.start()
	}
	f.settle()
}

// clusterView is what a node's summary says.
type clusterView struct {
	Changefeeds []struct {
		Name, Node, Error string
		Running           bool
		RowsCopied        int `json:"rows_copied"`
	}
	Cluster struct {
		Leader, Error string
		Nodes         []struct {
			Name        string
			Changefeeds []string
		}
	}
}

// view is empty while the node does not answer.
func (n *node) view() (view clusterView) {
	n.t.Helper()
	n.requireRunning()
	if answer := n.client.get("/api/v1/summary"); answer.status == 200 {
		must(n.t, json.Unmarshal([]byte(answer.body), &view))
	}
	return view
}

// settle waits until every node sees all of them, and all changefeeds running. None may stand by while another has two.
func (f *fleet) settle() {
	f.t.Helper()
	for _, n := range f.nodes {
		until(f.t, "node "+n.name+" sees the cluster at rest", func() bool {
			view, loads := n.view(), map[string]int{}
			for _, member := range view.Cluster.Nodes {
				loads[member.Name] = 0
			}
			for _, c := range view.Changefeeds {
				if loads[c.Node]++; !c.Running {
					return false
				}
			}
			counts := slices.Sorted(maps.Values(loads))
			return view.Cluster.Error == "" && len(counts) == len(f.nodes) && counts[len(counts)-1]-counts[0] <= 1
		})
	}
}

// owner returns the node of a changefeed, in a cluster at rest.
func (f *fleet) owner(of feed) *node {
	f.t.Helper()
	view := f.nodes[0].view()
	for _, c := range view.Changefeeds {
		if i := slices.IndexFunc(f.nodes, func(n *node) bool { return n.name == c.Node }); i >= 0 && c.Name == of.name {
			return f.nodes[i]
		}
	}
	f.t.Fatalf("no node has changefeed %s: %+v", of.name, view)
	return nil
}

// other returns a node that is none of these.
func (f *fleet) other(than ...*node) *node {
	return f.nodes[slices.IndexFunc(f.nodes, func(n *node) bool { return !slices.Contains(than, n) })]
}

// awaitOwnership returns once the node itself runs the changefeeds.
func (n *node) awaitOwnership(feeds ...feed) {
	n.t.Helper()
	until(n.t, "node "+n.name+" has taken over", func() bool {
		running := 0
		for _, c := range n.view().Changefeeds {
			if c.Node == n.name && c.Running && slices.ContainsFunc(feeds, func(f feed) bool { return f.name == c.Name }) {
				running++
			}
		}
		return running == len(feeds)
	})
}

func (n *node) freeze() { must(n.t, syscall.Kill(n.running.PID(), syscall.SIGSTOP)) }
func (n *node) thaw()   { must(n.t, syscall.Kill(n.running.PID(), syscall.SIGCONT)) }

// cutOff parts the node from etcd alone, so that it goes on writing for as long as it can.
func (n *node) cutOff() {
	for _, proxy := range n.toEtcd {
		proxy.Stall()
	}
}

func (n *node) reconnect() {
	for _, proxy := range n.toEtcd {
		proxy.Resume()
	}
}
