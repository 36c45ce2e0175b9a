package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/tailrace-cdc/tailrace/"

// layers lists folders of internal/ from the bottom up. A package belongs to the longest entry that holds it.
var layers = []string{
	"base", "memquota", "change", "config", "mysql", "pgtypes", "readable", "shape",
	"wal", "sorter", "source", "logtail", "verify", "sink", "formats",
	"source/mysql", "source/postgres", "verify/pgread", "sink/mysql", "sink/kafka", "sink/file",
	"cutover", "engine", "cluster", "api", "setup",
	"testenv", "bench", "demo", "e2e", "simulation",
}

func layerOf(pkg string) int {
	folder := strings.TrimPrefix(pkg, module+"internal/")
	for !slices.Contains(layers, folder) && strings.Contains(folder, "/") {
		folder = folder[:strings.LastIndex(folder, "/")]
	}
	return slices.Index(layers, folder)
}

// A package outside internal/ could be imported, and so would have to keep its names for good.
func TestPackagesAreInternalAndImportOnlyLowerLayers(t *testing.T) {
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(listing)) {
		fields := strings.Fields(line)
		pkg := fields[0]
		if pkg == module+"cmd/tailrace" {
			continue
		}
		if layerOf(pkg) < 0 {
			t.Errorf("%s is in no layer of internal/", pkg)
		}
		for _, imported := range fields[1:] {
			if layerOf(imported) > layerOf(pkg) {
				t.Errorf("%s imports %s, which is above it", pkg, imported)
			}
		}
	}
}
