package main

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/tailrace-cdc/tailrace/internal/engine"
)

// clusterReport lays the nodes out for people.
func clusterReport(status *engine.ClusterStatus) string {
	var text strings.Builder
	fmt.Fprintf(&text, "cluster, as node %s sees it:\n", printable(status.Node))
	if len(status.Nodes) > 0 {
		columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
		fmt.Fprintln(columns, "  NODE\tADDRESS\tVERSION\tCHANGEFEEDS")
		for _, node := range status.Nodes {
			name := node.Name
			if name == status.Leader {
				name += " (leader)"
			}
			fmt.Fprintf(columns, "  %s\t%s\t%s\t%d\n", printable(name), printable(node.URL), printable(node.Version), len(node.Changefeeds))
		}
		_ = columns.Flush() // a Builder takes all
	}
	for _, trouble := range clusterTroubles(status) {
		fmt.Fprintf(&text, "  error: %s\n", trouble)
	}
	return text.String()
}

// clusterTroubles takes nil for a process that runs alone.
func clusterTroubles(status *engine.ClusterStatus) (troubles []string) {
	if status == nil {
		return nil
	}
	if status.Error != "" {
		troubles = append(troubles, printable(status.Error))
	}
	for _, node := range status.Nodes {
		if node.Error != "" {
			troubles = append(troubles, printable(node.Error))
		}
		if len(node.Differences) > 0 {
			troubles = append(troubles, printable(fmt.Sprintf("the configuration of node %s differs from the one in force: it %s; give all nodes the same, and reload",
				node.Name, strings.Join(node.Differences, ", "))))
		}
	}
	return troubles
}
