package main

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const surfaceFile = "testdata/surface.txt"

var addToSurface = flag.Bool("add-to-surface", false, "add what is new to "+surfaceFile)

// surface has a line for each thing that users may depend on.
type surface map[string]bool

func (s surface) add(parts ...any) { s[strings.TrimSpace(fmt.Sprintln(parts...))] = true }

// Other tests hold the schema, openapi.yaml and the table of metrics to what the program does.
func TestPublicSurface(t *testing.T) {
	offered := surface{}
	root := rootCommand()
	root.InitDefaultCompletionCmd()
	offered.addCommand(root)
	schema, api := readDocument(t, "../../deploy/tailrace.schema.json"), readDocument(t, "../../internal/api/openapi.yaml")
	offered.addSchema("key", "", schema, schema)
	offered.addRoutes(api)
	offered.addMetrics(readFile(t, "../../docs/monitoring.md"))

	promised := surface{}
	for line := range strings.Lines(readFile(t, surfaceFile)) {
		if promised.add(line); !offered[strings.TrimSpace(line)] {
			t.Errorf("gone or changed: %s", line)
		}
	}
	for _, line := range slices.Sorted(maps.Keys(offered)) {
		if !promised[line] && !*addToSurface {
			t.Errorf("new, so hide it, or promise it with -add-to-surface: %s", line)
		}
	}
	if *addToSurface {
		maps.Copy(promised, offered)
		if err := os.WriteFile(surfaceFile, []byte(strings.Join(slices.Sorted(maps.Keys(promised)), "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

type object = map[string]any

func readDocument(t *testing.T, path string) (document object) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(readFile(t, path)), &document); err != nil {
		t.Fatal(err)
	}
	return document
}

func member[T any](node any, path ...string) T {
	for _, name := range path {
		parent, _ := node.(object)
		node = parent[name]
	}
	value, _ := node.(T)
	return value
}

func (s surface) addCommand(command *cobra.Command) {
	s.add("command", command.CommandPath())
	command.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		s.add("flag", command.CommandPath(), "--"+f.Name, f.Value.Type())
		if f.Shorthand != "" {
			s.add("flag", command.CommandPath(), "-"+f.Shorthand, "--"+f.Name)
		}
	})
	for _, child := range command.Commands() {
		s.addCommand(child)
	}
}

// addSchema adds the path of each key in a JSON Schema, and the words that it takes.
func (s surface) addSchema(kind, path string, node any, document object) {
	if reference := member[string](node, "$ref"); reference != "" {
		s.addSchema(kind, path, member[object](document, strings.Split(reference, "/")[1:]...), document)
	}
	for _, word := range member[[]any](node, "enum") {
		s.add(kind, path, "=", word)
	}
	for name, child := range member[object](node, "properties") {
		s.add(kind, path+"."+name)
		s.addSchema(kind, path+"."+name, child, document)
	}
	for key, step := range map[string]string{"additionalProperties": ".*", "items": "[]"} {
		if child := member[object](node, key); child != nil {
			s.addSchema(kind, path+step, child, document)
		}
	}
	for _, key := range []string{"allOf", "anyOf", "oneOf"} {
		for _, child := range member[[]any](node, key) {
			s.addSchema(kind, path, child, document)
		}
	}
}

func (s surface) addRoutes(api object) {
	for path, operations := range member[object](api, "paths") {
		for method, operation := range member[object](operations) {
			route := strings.ToUpper(method) + " " + path
			s.add("route", route)
			s.addBody(route+" request", member[object](operation, "requestBody"))
			s.addBody(route, member[object](operation, "responses", "200"))
			for _, parameter := range member[[]any](operation, "parameters") {
				s.add("route", route, member[string](parameter, "name"))
			}
		}
	}
	// Without a document, references are not followed, so each schema is listed once.
	for name, schema := range member[object](api, "components", "schemas") {
		s.addSchema("json", name, schema, nil)
	}
	for name, response := range member[object](api, "components", "responses") {
		s.addBody(name, response)
	}
}

func (s surface) addBody(name string, body any) {
	for _, content := range member[object](body, "content") {
		s.addSchema("json", name+" ", member[object](content, "schema"), nil)
	}
}

func (s surface) addMetrics(manual string) {
	words := regexp.MustCompile(`\w+`)
	for _, row := range regexp.MustCompile("(?m)^\\| (`tailrace_[^|]*)\\|([^|]*)").FindAllStringSubmatch(manual, -1) {
		for _, name := range words.FindAllString(row[1], -1) {
			s.add("metric", name)
			for _, label := range words.FindAllString(row[2], -1) {
				s.add("metric", name, label)
			}
		}
	}
}
