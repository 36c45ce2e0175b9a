package config

import (
	"maps"
	"net"
	"path/filepath"
	"slices"
	"strings"
)

const (
	defaultDataDir     = "tailrace-data"
	defaultListen      = "127.0.0.1:8300"
	defaultMemoryQuota = 256 * mebibyte
	defaultMaxPulls    = 50
	defaultWorkers     = 16

	minMemoryQuota = 16 * mebibyte
	minDiskQuota   = mebibyte
	maxConcurrency = 1024
	maxCopyRate    = 1_000_000_000
)

func readConfig(root value) *Config {
	top, ok := root.section("sources", "changefeeds", "data-dir", "listen", "api", "memory-quota", "disk-quota", "max-pulls", "workers", "cluster")
	if !ok {
		return nil
	}
	config := &Config{
		DataDir:     readDataDir(top.optional("data-dir")),
		Listen:      readListen(top.optional("listen")),
		MemoryQuota: readMemoryQuota(top.optional("memory-quota")),
		DiskQuota:   readDiskQuota(top.optional("disk-quota")),
		MaxPulls:    top.optional("max-pulls").integer(defaultMaxPulls, 1, maxConcurrency),
		Workers:     top.optional("workers").integer(defaultWorkers, 1, maxConcurrency),
		Sources:     map[string]*Source{},
		Changefeeds: map[string]*Changefeed{},
	}
	config.API = readAPI(top.optional("api"), top.optional("listen"), config.Listen)
	for _, v := range top.required("sources", "one, with a name and a uri").named("source") {
		config.Sources[v.key] = readSource(v)
		refuseSharedSlot(v, config.Sources)
	}
	sources, files := slices.Sorted(maps.Keys(config.Sources)), fileWriters{}
	for _, v := range top.required("changefeeds", "one, with a name, a source, tables and a sink").named("changefeed") {
		config.Changefeeds[v.key] = readChangefeed(v, sources, files)
		fitToSource(v, config.Changefeeds[v.key], config.Sources)
	}
	config.Cluster = readCluster(top.optional("cluster"), config)
	return config
}

func readDataDir(v value) string {
	dir, ok := v.text()
	if !ok {
		dir = defaultDataDir
	}
	return v.absolutePath(dir)
}

func (v value) absolutePath(path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		v.fail("~ is not expanded; write ${HOME}")
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		v.fail("the working directory is unknown (%v); give an absolute path", err)
	}
	return absolute
}

func readListen(v value) string {
	address, ok := v.text()
	if !ok {
		return defaultListen
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil || !validPort(port) || (host != "" && !validHost(host)) {
		v.fail("%s is not a host and a port; write it like %s", v.shown(), defaultListen)
	}
	return address
}

func readMemoryQuota(v value) int64 {
	quota, ok := v.size()
	if !ok {
		return defaultMemoryQuota
	}
	if quota < minMemoryQuota {
		v.fail("%s is too small; use at least %dMiB", v.shown(), minMemoryQuota/mebibyte)
	}
	return quota
}

func readDiskQuota(v value) int64 {
	quota, _ := v.size()
	if quota != 0 && quota < minDiskQuota {
		v.fail("%s is too small; use at least %dMiB, or 0 for no limit", v.shown(), minDiskQuota/mebibyte)
	}
	return quota
}

func readSource(v value) *Source {
	source := &Source{Name: v.key}
	if s, ok := v.section("uri", "tls", "copy-rows-per-second", "copy-connections", "slot", "publication", "slot-follows"); ok {
		source.URI = s.required("uri", "uri: "+exampleMySQL).uri(SchemeMySQL, SchemePostgres)
		source.URI.TLS = readTLS(s.optional("tls"))
		source.CopyRowsPerSecond = s.optional("copy-rows-per-second").integer(0, 0, maxCopyRate)
		source.CopyConnections = s.optional("copy-connections").integer(0, 0, maxConcurrency)
		source.Replication = readReplication(s, source)
	}
	return source
}
