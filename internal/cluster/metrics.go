package cluster

import "github.com/prometheus/client_golang/prometheus"

var (
	memberMetric  = gauge("member", "1 if this node is a member and in touch with etcd, else 0.")
	nodesMetric   = gauge("nodes", "Live nodes, as this one last saw them.")
	differsMetric = gauge("configuration_differs", "1 if this node's configuration is not the one in force, else 0.")
	unownedMetric = gauge("unowned_changefeeds", "Changefeeds that no node runs, as this one last saw them.")
)

func gauge(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("tailrace_cluster_"+name, help, nil, nil)
}

// Describe implements prometheus.Collector.
func (n *Node) Describe(out chan<- *prometheus.Desc) { prometheus.DescribeByCollect(n, out) }

// Collect implements prometheus.Collector.
func (n *Node) Collect(out chan<- prometheus.Metric) {
	v := n.View()
	values := map[*prometheus.Desc]float64{memberMetric: 0, nodesMetric: float64(len(v.ledger.members)), differsMetric: 0, unownedMetric: 0}
	if v.problem == nil {
		values[memberMetric] = 1
	}
	if v.InForce() != "" && !v.Agrees() {
		values[differsMetric] = 1
	}
	for _, name := range v.Changefeeds() {
		if _, owned := v.Owner(name); !owned {
			values[unownedMetric]++
		}
	}
	for desc, value := range values {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value) // it has no labels that could be wrong
	}
}
