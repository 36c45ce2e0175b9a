package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func compileSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	schema, err := jsonschema.NewCompiler().Compile("../../deploy/tailrace.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

// formsOf returns a schema, and all those that it refers to for the same value.
func formsOf(s *jsonschema.Schema) []*jsonschema.Schema {
	if s == nil {
		return nil
	}
	forms := append(formsOf(s.Ref), s)
	for _, other := range slices.Concat(s.AllOf, s.AnyOf) {
		forms = append(forms, formsOf(other)...)
	}
	return forms
}

// nonsense is near no key or word, so that a complaint about it lists all that are valid.
const nonsense = "zzzzzzzzzzzzzzzzzzzz"

// complaint puts a value at a path in an empty file, and returns what the pattern captures of Parse's error.
func complaint(path []string, value any, pattern string) string {
	for _, key := range slices.Backward(path) {
		value = map[string]any{key: value}
	}
	text, _ := json.Marshal(value)
	_, err := Parse("file", text)
	if match := regexp.MustCompile(pattern).FindStringSubmatch(fmt.Sprint(err)); match != nil {
		return match[1]
	}
	return ""
}

func sortedList(list string) string {
	return strings.Join(slices.Sorted(strings.SplitSeq(list, ", ")), ", ")
}

func TestTheSchemaAndTheManualHaveWhatParseTakes(t *testing.T) {
	manual := readFile(t, "../../docs/configuration.md")
	var compare func(path []string, s *jsonschema.Schema)
	compare = func(path []string, s *jsonschema.Schema) {
		var keys, words []string
		var bounds string
		for _, form := range formsOf(s) {
			keys = slices.AppendSeq(keys, maps.Keys(form.Properties))
			for key, property := range form.Properties {
				if !strings.Contains(manual, "`"+key+"`") || property.Description == "" {
					t.Errorf("%v: %s is missing from docs/configuration.md, or has no description in the schema", path, key)
				}
				compare(append(slices.Clone(path), key), property)
			}
			if named, ok := form.AdditionalProperties.(*jsonschema.Schema); ok {
				compare(append(slices.Clone(path), "name"), named)
			}
			if form.Enum != nil {
				for _, word := range form.Enum.Values {
					words = append(words, word.(string))
				}
			}
			if form.Maximum != nil {
				bounds = form.Minimum.RatString() + " to " + form.Maximum.RatString()
			}
		}
		for _, c := range []struct{ what, inSchema, inParse string }{
			{"keys", strings.Join(keys, ", "), complaint(path, map[string]any{nonsense: 1}, `unknown key "z+" in [^;]+; use (?:one of )?(.*)`)},
			{"words", strings.Join(words, ", "), complaint(path, nonsense, `"z+" is not valid; use one of (.*)`)},
			{"bounds", bounds, complaint(path, nonsense, `use a whole number from (.*)`)},
		} {
			if sortedList(c.inSchema) != sortedList(c.inParse) {
				t.Errorf("%v: tailrace.schema.json has the %s %q, and Parse %q", path, c.what, sortedList(c.inSchema), sortedList(c.inParse))
			}
		}
	}
	compare(nil, compileSchema(t))
}

func validate(schema *jsonschema.Schema, text string) error {
	asJSON, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		return err
	}
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(string(asJSON)))
	if err != nil {
		return err
	}
	return schema.Validate(value)
}

func TestTheSchemaJudgesAsParseDoes(t *testing.T) {
	t.Setenv("N", "4")
	schema := compileSchema(t)
	for text, valid := range map[string]bool{
		sample:                                  true,
		edited(`["shop.*"]`, "shop.*"):          true,
		sample + "x-anything: [1]":              true,
		sample + "memory-quota: 512 MB":         true,
		sample + "workers: ${N}":                true,
		sample + "    split-txn: yes":           true,
		sample + "      tls: {verify: none}":    true,
		avroSample + "https://registry":         true,
		avroSample + "{uri: 'http://registry'}": true,

		sample + "memory-quota: lots":      false,
		sample + "workers: 0":              false,
		sample + "    split-txn: maybe":    false,
		sample + "      compression: zip":  false,
		edited("tables", "tabels"):         false,
		edited("reporting", "a b"):         false,
		edited("    source: shop\n", ""):   false,
		avroSample + "{subjects: 'topic'}": false,
	} {
		_, err := Parse("file", []byte(text))
		if verdict := validate(schema, text); (err == nil) != valid || (verdict == nil) != valid {
			t.Errorf("Parse says %v and the schema %v; want valid: %t, for\n%s", err, verdict, valid, text)
		}
	}
}

func TestTheSchemaAcceptsTheManualsWholeExamples(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	schema, examples := compileSchema(t), 0
	for _, page := range append(pages, "../../README.md") {
		for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(readFile(t, page), -1) {
			if text := "\n" + block[1]; strings.Contains(text, "\nsources:") && strings.Contains(text, "\nchangefeeds:") {
				examples++
				if err := validate(schema, text); err != nil {
					t.Errorf("%s: %v", page, err)
				}
			}
		}
	}
	equal(t, examples > 0, true)
}
