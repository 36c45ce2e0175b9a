package connector

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/setup/draft"
)

// route is a transform that renames topics.
type route struct {
	key         string
	matcher     *regexp.Regexp
	replacement string
}

var (
	javaReference = regexp.MustCompile(`\\.|\$\d|\$\{\w+\}`)
	illegalInName = regexp.MustCompile(`[^A-Za-z0-9._-]`)
)

func (t *translator) addRoute(key, expressionKey, replacementKey string) {
	expression, _ := t.take(key + "." + expressionKey)
	replacement, _ := t.take(key + "." + replacementKey)
	matcher, err := regexp.Compile("^(?:" + expression + ")$")
	if err != nil || expression == "" || replacement == "" {
		t.blocks(key, "its expression is missing, or uses syntax that only Java has; set `topic` yourself")
		return
	}
	namesNoGroup := func(ref string) bool { return matcher.SubexpIndex(strings.Trim(ref, "${}")) < 0 }
	if reference.MatchString(expression) || slices.ContainsFunc(reference.FindAllString(replacement, -1), namesNoGroup) {
		t.blocks(key, "it has a placeholder; set `topic` yourself")
		return
	}
	// Go would read $1_x as the group called 1_x.
	replacement = javaReference.ReplaceAllStringFunc(replacement, func(part string) string {
		switch {
		case part[0] == '\\':
			return strings.ReplaceAll(part[1:], "$", "$$")
		case part[1] == '{':
			return part
		}
		return "${" + part[1:] + "}"
	})
	t.routes = append(t.routes, route{key, matcher, replacement})
}

func fill(template string, name change.Name) string {
	return illegalInName.ReplaceAllString(strings.NewReplacer("{schema}", name.Schema, "{table}", name.Table).Replace(template), "_")
}

// translateTopic looks for a template that sends every sample table where the connector's routes do.
func (t *translator) translateTopic() {
	delimiter := t.value(".", "topic.delimiter")
	plain := t.prefix + delimiter + "{schema}" + delimiter + "{table}"
	routed := func(name change.Name) string {
		topic := fill(plain, name)
		for _, r := range t.routes {
			topic = r.matcher.ReplaceAllString(topic, r.replacement)
		}
		return topic
	}
	candidates := []string{plain}
	for _, name := range t.samples[:min(len(t.samples), 4)] {
		for _, withTable := range generalised(routed(name), fill("{table}", name), "\x01") {
			for _, withBoth := range generalised(withTable, fill("{schema}", name), "\x02") {
				candidates = append(candidates, strings.NewReplacer("\x01", "{table}", "\x02", "{schema}").Replace(withBoth))
			}
		}
	}
	at := slices.IndexFunc(candidates, func(template string) bool {
		return !slices.ContainsFunc(t.samples, func(name change.Name) bool { return fill(template, name) != routed(name) })
	})
	if len(t.routes) > 0 && (at < 0 || len(t.samples) == 0) {
		t.blocks(t.routes[0].key, "no one `topic` routes all tables the same way; set it yourself, with a changefeed for each route")
	}
	t.file.Sink.Set("topic", draft.Text(candidates[max(at, 0)]), "")
}

// generalised returns the topic with a name replaced at its last place, at its first, and at none.
func generalised(topic, name, mark string) []string {
	last := strings.LastIndex(topic, name)
	if last < 0 {
		return []string{topic}
	}
	return []string{topic[:last] + mark + topic[last+len(name):], strings.Replace(topic, name, mark, 1), topic}
}
