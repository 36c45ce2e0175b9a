// Package config reads Tailrace's YAML file into validated settings.
//
// Loading has three steps: the bytes become text, the text becomes a tree with
// anchors and merge keys resolved, and the tree becomes a Config. Variables are
// expanded in the last step, so they cannot change the file's structure.
// docs/configuration.md describes the keys.
package config

import (
	"errors"
	"fmt"
	"time"
)

// Values of Changefeed.Start, besides a source position.
const (
	StartSnapshot = "snapshot"
	StartNow      = "now"
)

// Values of Changefeed.Consistency.
const (
	ConsistencyTable       = "table"
	ConsistencyTransaction = "transaction"
)

// Values of Sink.ExistingRows.
const (
	ExistingRowsRefuse = "refuse"
	ExistingRowsMerge  = "merge"
	ExistingRowsEmpty  = "empty"
)

// Config is a valid configuration, with its defaults filled in.
type Config struct {
	DataDir     string // absolute
	Listen      string // host:port
	MemoryQuota int64  // bytes
	DiskQuota   int64  // bytes; 0 means no limit
	MaxPulls    int    // tables that may be copied at once
	Workers     int    // sink workers
	API         API
	Cluster     *Cluster // nil for a process that runs alone
	Sources     map[string]*Source
	Changefeeds map[string]*Changefeed
}

// Source is a database whose log is read.
type Source struct {
	Name string
	URI  URI
	// These limit all copies from the source together; 0 means no limit.
	CopyRowsPerSecond, CopyConnections int
	Replication                        Replication
}

// Changefeed carries some of a source's tables to a sink.
type Changefeed struct {
	Name   string
	Source string // a key of Config.Sources
	Tables TableFilter
	// Start is StartSnapshot, StartNow, a GTID set, or a binlog's "file:offset", which has
	// "within=" in front if it may lie inside a transaction.
	Start       string
	Consistency string
	SplitTxn    bool
	Sink        Sink
	Rules       []Rule
	HashKey     Secret // of hash masks
}

// Sink is where a changefeed delivers.
type Sink struct {
	URI URI

	// These are zero for a MySQL sink.
	Format     string
	Schemas    bool
	Topic      string // may hold {schema} and {table}
	Partitions int    // 0 means the broker's default
	Delivery   string
	Messages   Messages
	Registry   Registry // zero unless Format is FormatAvro

	ReplicationFactor  int           // 0 means the broker's default
	Compression        string        // empty for none
	TransactionTimeout time.Duration // 0 unless Delivery is DeliveryExactlyOnce

	// ExistingRows says what a first copy does with a MySQL table that holds
	// rows. It is empty for other sinks.
	ExistingRows string
	// Collations gives, for a MySQL sink, the collation that stands for each of some of the source's. Both are
	// in lower case, and of one character set.
	Collations map[string]string
}

// Load reads the file at path, expanding each ${VARIABLE} and ${file:PATH}.
// Its error lists every problem, one a line, and never holds a password.
func Load(path string) (*Config, error) {
	content, err := readAtMost(path, maxFileSize)
	if errors.Is(err, errTooLarge) {
		return nil, fmt.Errorf("%s is larger than the %dMiB that a configuration may have; check that it is the right file, or name tables with patterns", path, maxFileSize/mebibyte)
	}
	if err != nil {
		return nil, fmt.Errorf("read the configuration: %w", err)
	}
	return Parse(path, content)
}

// Parse is Load for the content of a file. name stands for the file in errors.
func Parse(name string, content []byte) (*Config, error) {
	text := decodeText(content)
	if err := checkBeforeLexing(name, text); err != nil {
		return nil, err
	}
	report := newReport(name, text)
	var config *Config
	if root := parseDocument(text, report); root != nil {
		config = readConfig(value{node: root, key: "the file", line: root.line, report: report})
	}
	if err := report.err(); err != nil {
		return nil, err
	}
	return config, nil
}
