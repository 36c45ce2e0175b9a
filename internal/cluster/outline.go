package cluster

import (
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/config"
)

// outline is as much of a configuration as nodes need to compare theirs and to place its changefeeds.
type outline struct {
	Digest      string                 `json:"digest"`
	Sources     map[string]string      `json:"sources"` // digests
	Changefeeds map[string]feedOutline `json:"changefeeds"`
}

type feedOutline struct {
	Digest string `json:"digest"`
	Source string `json:"source"`
	Unit   string `json:"unit"`
	// Family is the same for changefeeds between which tables can move, and Tables for those with the same patterns.
	Family string `json:"family"`
	Tables string `json:"tables"`
}

func outlineOf(cfg *config.Config) outline {
	o := outline{Sources: map[string]string{}, Changefeeds: map[string]feedOutline{}}
	for name, source := range cfg.Sources {
		o.Sources[name] = digest(source)
	}
	for name, feed := range cfg.Changefeeds {
		unit := "changefeed/" + name
		if cfg.Sources[feed.Source].URI.Scheme != config.SchemeMySQL { // a replication slot has one reader
			unit = "source/" + feed.Source
		}
		o.Changefeeds[name] = feedOutline{
			Digest: digest([]any{feed, fingerprint(feed.HashKey)}), Source: feed.Source, Unit: unit, Tables: digest(feed.Tables),
			Family: digest([]any{feed.Source, feed.Sink.URI.Scheme, slices.Sorted(slices.Values(feed.Sink.URI.Hosts)), feed.Sink.Topic, feed.Sink.Format}),
		}
	}
	o.Digest = digest(o)
	return o
}

// fingerprint shows up a node that would hash values differently. Its 16 bits are too few to confirm a guess of the key.
func fingerprint(key config.Secret) string {
	if key == (config.Secret{}) {
		return ""
	}
	sum := sha256.Sum256([]byte("tailrace cluster " + key.Reveal()))
	return fmt.Sprintf("%x", sum[:2])
}

func (o outline) units() []unit {
	byName := map[string]unit{}
	for _, feed := range o.Changefeeds {
		byName[feed.Unit] = unit{feed.Unit, feed.Source, byName[feed.Unit].weight + 1}
	}
	return slices.Collect(maps.Values(byName))
}

// differences says how the outline departs from another, such as "adds changefeed events".
func (o outline) differences(from outline) []string {
	return append(differingParts("source", from.Sources, o.Sources), differingParts("changefeed", from.Changefeeds, o.Changefeeds)...)
}

func differingParts[Part comparable](noun string, from, to map[string]Part) (differences []string) {
	for _, name := range sortedKeys(from) {
		if _, kept := to[name]; !kept {
			differences = append(differences, "removes "+noun+" "+name)
		}
	}
	for _, name := range sortedKeys(to) {
		if before, known := from[name]; !known {
			differences = append(differences, "adds "+noun+" "+name)
		} else if before != to[name] {
			differences = append(differences, "changes "+noun+" "+name)
		}
	}
	return differences
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func digest(settings any) string {
	hash := sha256.New()
	spell(hash, "", reflect.ValueOf(settings))
	return fmt.Sprintf("%x", hash.Sum(nil)[:12])
}

// spell writes a line for each setting. It leaves out secrets, since a hash would let them be guessed; the paths of
// certificates, which are each node's own; and what is zero, so that a release with a new key agrees with the last.
func spell(out io.Writer, path string, v reflect.Value) {
	if v.IsZero() || v.Type() == reflect.TypeFor[config.Secret]() || v.Type() == reflect.TypeFor[config.TLS]() {
		return
	}
	if v.CanInterface() && v.Kind() != reflect.Interface {
		switch compiled := v.Interface().(type) {
		case config.TableFilter:
			v = reflect.ValueOf(compiled.Patterns())
		case *regexp.Regexp:
			v = reflect.ValueOf(compiled.String())
		}
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		fmt.Fprintln(out, path)
		spell(out, path, v.Elem())
	case reflect.Func:
	case reflect.Struct:
		for i := range v.NumField() {
			spell(out, path+"."+v.Type().Field(i).Name, v.Field(i))
		}
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			spell(out, fmt.Sprintf("%s[%d]", path, i), v.Index(i))
		}
	case reflect.Map:
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		for _, key := range keys {
			spell(out, fmt.Sprintf("%s[%q]", path, fmt.Sprint(key)), v.MapIndex(key))
		}
	default:
		fmt.Fprintf(out, "%s=%q\n", path, fmt.Sprint(v))
	}
}
