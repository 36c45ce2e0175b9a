package config

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

type nodeKind int

const (
	nullNode nodeKind = iota
	scalarNode
	listNode
	mapNode
	brokenNode // its problem is already reported
)

// node is a YAML value with aliases and merge keys resolved. A scalar stays
// text, as its key and not its look decides its type.
type node struct {
	kind    nodeKind
	line    int
	text    string
	items   []*node
	entries []entry
}

type entry struct {
	key   string
	line  int
	value *node
}

func (n *node) find(key string) (entry, bool) {
	i := slices.IndexFunc(n.entries, func(e entry) bool { return e.key == key })
	if i < 0 {
		return entry{}, false
	}
	return n.entries[i], true
}

// To YAML, the colon that ends an unquoted stdout: would start a nested map.
var unquotedStdout = regexp.MustCompile(`(?m)^( *uri: +)stdout:([ \t]|$)`)

// parseDocument returns nil, having reported why, if text is not one YAML document.
func parseDocument(text string, report *report) *node {
	file := parseYAML(unquotedStdout.ReplaceAllString(text, `$1"stdout:"$2`), report)
	if file == nil {
		return nil
	}
	var root *node
	for _, document := range file.Docs {
		if document.Body == nil || document.Body.Type() == ast.DirectiveType {
			continue
		}
		if root != nil {
			report.add(lineOf(document.Body), "a second YAML document starts here; remove the --- before it")
			return nil
		}
		r := &resolver{report: report, anchors: map[string]anchor{}}
		if root = r.resolve(document.Body); r.size > maxExpandedSize {
			report.problems = nil // they come of what was left unresolved
			report.add(r.line, "with its aliases written out, the file is larger than %dMiB; use fewer of them, or name tables with patterns", maxExpandedSize/mebibyte)
			return nil
		}
	}
	if root == nil {
		report.add(1, "the file is empty; it needs sources and changefeeds")
	}
	return root
}

func parseYAML(text string, report *report) *ast.File {
	// A reload must survive whatever a broken file does to the parser.
	defer func() {
		if recover() != nil {
			report.add(1, "invalid YAML: it cannot be parsed")
		}
	}()
	tokens := lexer.Tokenize(text)
	// An unquoted exclusion is a tag to YAML, and swallows the lines after it.
	for _, t := range tokens {
		if t.Type == token.TagType && !slices.Contains([]string{"!!str", "!!int", "!!bool", "!!seq", "!!map"}, t.Value) {
			report.add(t.Position.Line, "YAML reads this as a tag; put quotes around a value that starts with !")
			return nil
		}
	}
	if !withinLimits(tokens, report) {
		return nil
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		reportSyntax(err, report)
		return nil
	}
	return file
}

// reportSyntax avoids the library's own text for err, which shows lines of the file.
func reportSyntax(err error, report *report) {
	line, cause := 1, "it cannot be parsed"
	if syntax, ok := errors.AsType[yaml.Error](err); ok {
		cause = syntax.GetMessage()
		if t := syntax.GetToken(); t != nil && t.Position != nil {
			line = t.Position.Line
		}
	}
	if strings.Contains(cause, "escape") {
		report.add(line, "invalid YAML: a backslash in double quotes starts an escape; use single quotes")
		return
	}
	advice := "check the indentation, and put quotes around a value that holds *, !, {, # or a colon"
	switch text := report.lineText(line); {
	case strings.Contains(text, "\t"):
		advice = "indent with spaces, not tabs"
	case strings.Contains(text, "\u00a0"):
		advice = "replace the line's non-breaking spaces with plain ones"
	case strings.HasPrefix(text, "```"):
		advice = "remove the Markdown fence around the text"
	}
	report.add(line, "invalid YAML: %s; %s", cause, advice)
}

func lineOf(n ast.Node) int {
	if t := n.GetToken(); t != nil && t.Position != nil {
		return t.Position.Line
	}
	return 1
}

// resolver turns the library's syntax tree into nodes.
type resolver struct {
	report *report
	// An anchor enters only once its value is whole, so there can be no cycle.
	anchors map[string]anchor
	size    int // about the bytes that the values so far would take with their aliases written out
	line    int // of the last value that was resolved
}

type anchor struct {
	node *node
	size int
}

func (r *resolver) resolve(syntax ast.Node) *node {
	if syntax == nil {
		return &node{kind: nullNode, line: 1}
	}
	line := lineOf(syntax)
	if r.size > maxExpandedSize {
		return &node{kind: brokenNode, line: line}
	}
	r.size, r.line = r.size+len(", "), line
	switch n := syntax.(type) {
	case *ast.NullNode:
		return &node{kind: nullNode, line: line}
	case *ast.StringNode:
		return r.scalar(line, n.Value)
	case *ast.LiteralNode:
		return r.scalar(line, strings.TrimSpace(n.Value.Value))
	case *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode, *ast.InfinityNode, *ast.NanNode:
		return r.scalar(line, n.GetToken().Value)
	case *ast.SequenceNode:
		list := &node{kind: listNode, line: line}
		for _, item := range n.Values {
			list.items = append(list.items, r.resolve(item))
		}
		return list
	case *ast.MappingNode:
		return r.resolveMap(line, n.Values)
	case *ast.MappingKeyNode:
		return r.resolve(n.Value)
	case *ast.AnchorNode:
		before := r.size
		anchored := r.resolve(n.Value)
		r.anchors[n.Name.GetToken().Value] = anchor{node: anchored, size: r.size - before}
		return anchored
	case *ast.AliasNode:
		if anchored, ok := r.anchors[n.Value.GetToken().Value]; ok {
			r.size += anchored.size
			return anchored.node
		}
		r.report.add(line, "no earlier anchor has this alias's name; put quotes around a value that starts with *")
	case *ast.TagNode:
		return r.resolve(n.Value)
	default:
		r.report.add(line, "this is not a value, a list or a map; put quotes around it")
	}
	return &node{kind: brokenNode, line: line}
}

func (r *resolver) scalar(line int, text string) *node {
	r.size += len(text)
	return &node{kind: scalarNode, line: line, text: text}
}

func (r *resolver) resolveMap(line int, pairs []*ast.MappingValueNode) *node {
	result := &node{kind: mapNode, line: line}
	lines := map[string]int{} // of each key
	var merged []*node
	for _, pair := range pairs {
		if pair.Key.IsMergeKey() {
			merged = append(merged, r.mergedMaps(pair)...)
			continue
		}
		key, keyLine := r.resolve(pair.Key), lineOf(pair.Key)
		content := r.resolve(pair.Value)
		if first, duplicate := lines[key.text]; key.kind != scalarNode {
			r.report.add(keyLine, "this key is not plain text; put quotes around it")
		} else if duplicate {
			r.report.add(keyLine, "key %s is already set on line %d; remove one of them", r.report.quote(keyLine, key.text), first)
		} else {
			lines[key.text] = keyLine
			result.entries = append(result.entries, entry{key: key.text, line: keyLine, value: content})
		}
	}
	// A map's own keys win over merged ones, and earlier merges over later.
	for _, other := range merged {
		for _, e := range other.entries {
			if _, present := lines[e.key]; !present {
				lines[e.key] = e.line
				result.entries = append(result.entries, e)
			}
		}
	}
	return result
}

func (r *resolver) mergedMaps(pair *ast.MappingValueNode) []*node {
	maps := []*node{r.resolve(pair.Value)}
	if maps[0].kind == listNode {
		maps = maps[0].items
	}
	for _, m := range maps {
		if m.kind != mapNode && m.kind != brokenNode {
			r.report.add(lineOf(pair.Key), "<< merges only maps; write it like <<: *defaults")
		}
	}
	return maps
}
