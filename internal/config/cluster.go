package config

import (
	"cmp"
	"maps"
	"net"
	"slices"
	"strings"
)

const defaultClusterName = "default"

// Cluster says how a process shares the changefeeds with others: see docs/cluster.md.
type Cluster struct {
	Name string // tells apart the clusters that use one etcd
	Node string
	// Advertise is the host:port at which other nodes reach Config.Listen. It is empty if that serves.
	Advertise string

	Etcd     []string // each host:port
	User     string
	Password Secret
	TLS      TLS
}

func readCluster(v value, config *Config) *Cluster {
	s, ok := v.section("etcd", "node", "name", "advertise", "user", "password", "tls")
	if !ok {
		return nil
	}
	c := &Cluster{
		Name:      cmp.Or(readClusterName(s.optional("name")), defaultClusterName),
		Node:      readClusterName(s.required("node", "node: and a name that no other node has")),
		Advertise: readAdvertise(s.optional("advertise")),
		TLS:       readTLS(s.optional("tls")),
	}
	c.readEndpoints(s.required("etcd", `etcd: ["127.0.0.1:2379"]`), s.optional("tls"))
	user, password := s.optional("user"), s.optional("password")
	if user.present() != password.present() {
		v.fail("user and password go together; give both or neither")
	}
	c.User, _ = user.text()
	secret, _ := password.text()
	c.Password = NewSecret(secret)
	fitToCluster(v, config)
	return c
}

// fitToCluster refuses what keeps its state on one machine, and fills in what follows from having successors.
func fitToCluster(v value, config *Config) {
	for _, name := range slices.Sorted(maps.Keys(config.Changefeeds)) {
		if feed := config.Changefeeds[name]; feed != nil && (feed.Sink.URI.Scheme == SchemeFile || feed.Sink.URI.Scheme == SchemeStdout) {
			v.fail("changefeed %s has a %s sink, whose output and checkpoints no other node could take over; run it in a process without cluster",
				name, feed.Sink.URI.Scheme)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(config.Sources)) {
		source := config.Sources[name]
		if source.Replication.FollowsWAL {
			v.fail("source %s has slot-follows: wal, which would leave the only copy of its changes on one node; remove that key", name)
		}
		source.Replication.TakeOver = source.URI.Scheme == SchemePostgres
	}
}

func readClusterName(v value) string {
	name, ok := v.text()
	if ok && !validName.MatchString(name) {
		v.fail("%s is not valid; use 1 to 64 letters, digits, - and _", v.shown())
	}
	return name
}

func readAdvertise(v value) string {
	address, ok := v.text()
	if !ok {
		return ""
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil || !validPort(port) || !validHost(host) || net.ParseIP(host).IsUnspecified() {
		v.fail("%s is not an address that another node can dial; write it like node-a.example.com:8300", v.shown())
	}
	return net.JoinHostPort(host, port) // which drops brackets that only IPv6 needs
}

// readEndpoints takes addresses as etcd's own tools do, so also with a scheme, and several in one text.
func (c *Cluster) readEndpoints(v, tls value) {
	items := v.list()
	if v.present() && len(items) == 0 {
		v.fail(`is empty; write it like ["127.0.0.1:2379"]`)
	}
	var plain, encrypted bool
	for _, item := range items {
		text, ok := item.text()
		if !ok {
			continue
		}
		if strings.Contains(text, "@") {
			item.fail("takes no login; put that in user and password")
			continue
		}
		for address := range strings.SplitSeq(text, ",") {
			address, http := strings.CutPrefix(strings.TrimSpace(address), "http://")
			address, https := strings.CutPrefix(address, "https://")
			hosts, err := parseHosts(address, "2379", "tell clusters apart by name")
			if err != nil {
				item.fail("%v", err)
			}
			c.Etcd, plain, encrypted = append(c.Etcd, hosts...), plain || http, encrypted || https
		}
	}
	if encrypted && !tls.present() {
		c.TLS.Verify = VerifyHost
	}
	if on := c.TLS.Verify != ""; plain && on || encrypted && !on {
		v.fail("http://, https:// and tls contradict each other; leave out the schemes, and let tls decide")
	}
}
