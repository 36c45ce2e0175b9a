package config

import (
	"strings"
	"testing"
)

func TestClusterKeys(t *testing.T) {
	equal(t, mustLoad(t, sample).Cluster, nil)
	equal(t, mustLoad(t, sample+"cluster: {etcd: [one, 'http://two:23790, [::1]'], node: a}").Cluster,
		&Cluster{Name: "default", Node: "a", Etcd: []string{"one:2379", "two:23790", "[::1]:2379"}})
	equal(t, mustLoad(t, sample+"cluster: {etcd: 'https://one', node: a, name: eu, advertise: '[192.0.2.1]:8300', user: u, password: hunter2}").Cluster,
		&Cluster{
			Name: "eu", Node: "a", Advertise: "192.0.2.1:8300", Etcd: []string{"one:2379"},
			User: "u", Password: NewSecret("hunter2"), TLS: TLS{Verify: VerifyHost},
		})
}

func TestOnlyAClusterTakesASlotFromAnotherReader(t *testing.T) {
	text := strings.Replace(sample, "mysql://cdc:hunter2@db", "postgres://cdc@db/shop", 1)
	equal(t, mustLoad(t, text).Sources["shop"].Replication.TakeOver, false)
	equal(t, mustLoad(t, text+"cluster: {etcd: one, node: a}").Sources["shop"].Replication.TakeOver, true)
}

func TestMistakesUnderCluster(t *testing.T) {
	const valid = "cluster: {etcd: one, node: a}"
	followsWAL := strings.Replace(sample, "mysql://cdc:hunter2@db", "postgres://cdc@db/shop\n    slot-follows: wal", 1)
	for text, want := range map[string]string{
		sample + "cluster: {etcd: one}":                                    "no other node has",
		sample + "cluster: {etcd: [], node: a}":                            "is empty",
		sample + "cluster: {etcd: one, node: a/b}":                         "letters, digits",
		sample + "cluster: {etcd: 'u:hunter2@one', node: a}":               "takes no login",
		sample + "cluster: {etcd: one, node: a, password: hunter2}":        "go together",
		sample + "cluster: {etcd: 'http://one', node: a, tls: true}":       "contradict",
		sample + "cluster: {etcd: one, node: a, advertise: 0.0.0.0:80}":    "another node can dial",
		strings.Replace(sample, "kafka://a,b:9093", "file:out", 1) + valid: "no other node could take over",
		followsWAL + valid: "only copy",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
