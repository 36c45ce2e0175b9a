package testenv

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func hideJava(t *testing.T) {
	t.Setenv("JAVA_HOME", "")
	t.Setenv("PATH", t.TempDir())
}

func TestKafkaKeepsRecordsAcrossARestart(t *testing.T) {
	_, noJava := findJava(t.Context())
	testBroker(t, noJava == nil)
}

func TestKafkaIsFakeWithoutJava(t *testing.T) {
	hideJava(t)
	t.Setenv("CI", "")
	testBroker(t, false)
}

func TestKafkaMustBeRealInCI(t *testing.T) {
	hideJava(t)
	t.Setenv("CI", "true")
	_, err := StartKafka(t.Context())
	wantError(t, err, "Java 17")
}

// The cache that it makes up has the machine's Java in place of conda-forge's, which spares a download.
func TestApacheKafkaRunsOnAnInstalledJava(t *testing.T) {
	java, err := Java(t.Context())
	must(t, err)
	java, err = exec.LookPath(java)
	must(t, err)
	classpath, err := KafkaClasspath(t.Context())
	must(t, err)
	jars := filepath.Dir(filepath.SplitList(classpath)[0])

	hideJava(t)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", "")
	for name, original := range map[string]string{fmt.Sprint("java-", minimumJava): filepath.Dir(filepath.Dir(java)), filepath.Base(jars): jars} {
		_, err := cached(t.Context(), name, func(dir string) error { return os.Symlink(original, dir) })
		must(t, err)
	}
	k, err := StartApacheKafka(t.Context())
	must(t, err)
	if must(t, k.Close()); !k.Real {
		t.Error("kfake stood in")
	}
}

func testBroker(t *testing.T, wantReal bool) {
	k, err := StartKafka(t.Context())
	must(t, err)
	defer func() { must(t, k.Close()) }()
	if k.Real != wantReal {
		t.Fatalf("Real is %t, want %t", k.Real, wantReal)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()

	producer, err := kgo.NewClient(kgo.SeedBrokers(k.Addr), kgo.TransactionalID("test"), kgo.MetadataMinAge(100*time.Millisecond))
	must(t, err)
	defer producer.Close()
	create := kmsg.NewPtrCreateTopicsRequest()
	create.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: "t", NumPartitions: 1, ReplicationFactor: 1}}
	created, err := create.RequestWith(ctx, producer)
	must(t, err)
	must(t, kerr.ErrorForCode(created.Topics[0].ErrorCode))
	must(t, producer.BeginTransaction())
	must(t, producer.ProduceSync(ctx, &kgo.Record{Topic: "t", Value: []byte("kept")}).FirstErr())
	must(t, producer.EndTransaction(ctx, kgo.TryCommit))

	must(t, k.Stop())
	must(t, k.Start(ctx))

	consumer, err := kgo.NewClient(kgo.SeedBrokers(k.Addr), kgo.ConsumeTopics("t"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	must(t, err)
	defer consumer.Close()
	fetches := consumer.PollFetches(ctx)
	must(t, fetches.Err())
	if records := fetches.Records(); len(records) != 1 || string(records[0].Value) != "kept" {
		t.Errorf("got %v after the restart, want the one record", records)
	}
}
