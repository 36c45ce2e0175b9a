package config

import "github.com/goccy/go-yaml/token"

// level is a list or a map that is open at some token.
type level struct {
	bracket  token.Type // the one that opened it, if any
	column   int        // of its keys or dashes; 0 if a bracket did
	keys     int
	keyBytes int // of its present key
}

// nesting follows the tokens' structure, as far as the limits need.
type nesting struct {
	levels                     []level
	emptyValues, documentMarks int
}

// withinLimits measures what takes the parser more than linear time or memory, before it meets that.
func withinLimits(tokens token.Tokens, report *report) bool {
	var n nesting
	var previous *token.Token
	for _, t := range tokens {
		if t.Type == token.CommentType {
			continue
		}
		n.follow(previous, t)
		previous = t
		keys, pathBytes := 0, 0
		for _, l := range n.levels {
			keys, pathBytes = max(keys, l.keys), pathBytes+l.keyBytes
		}
		switch line := t.Position.Line; {
		case len(n.levels) > maxDepth:
			report.add(line, "lists and maps are nested more than %d deep; check the brackets and the indentation", maxDepth)
		case keys > maxKeysInMap:
			report.add(line, "a map has more than %d keys; divide the changefeeds among several processes", maxKeysInMap)
		case pathBytes > maxKeyPathSize:
			report.add(line, "this key and those above it are longer than %d bytes together; check the colons and the quotes", maxKeyPathSize)
		case n.emptyValues > maxEmptyValues:
			report.add(line, "more than %d keys and list items have no value; remove them", maxEmptyValues)
		case n.documentMarks > maxDocumentMarks:
			report.add(line, "more than %d lines start or end a YAML document; remove the --- and ... lines", maxDocumentMarks)
		default:
			continue
		}
		return false
	}
	return true
}

func (n *nesting) follow(previous, t *token.Token) {
	if previous != nil && len(n.levels) > 0 {
		if n.innermost().lacksValue(previous, t) {
			n.emptyValues++
		}
		n.innermost().noteKey(previous, t)
	}
	if endsEntry(t) {
		n.leaveBlocks(0)
	}
	switch {
	case t.Type == token.DocumentHeaderType || t.Type == token.DocumentEndType:
		n.documentMarks++
	case t.Type == token.SequenceStartType || t.Type == token.MappingStartType:
		n.levels = append(n.levels, level{bracket: t.Type})
	case t.Type == token.SequenceEndType || t.Type == token.MappingEndType:
		n.levels = n.levels[:max(len(n.levels)-1, 0)]
	case t.NextType() == token.MappingValueType && len(n.levels) > 0 && n.innermost().bracket == token.MappingStartType && startsEntry(previous):
		// The key is that of the braces.
	case t.NextType() == token.MappingValueType || t.Type == token.SequenceEntryType || t.Type == token.MappingKeyType:
		// The parser takes these between brackets too.
		if n.leaveBlocks(t.Position.Column); len(n.levels) == 0 || n.innermost().column < t.Position.Column {
			n.levels = append(n.levels, level{column: t.Position.Column})
		}
	}
}

func (n *nesting) innermost() *level { return &n.levels[len(n.levels)-1] }

// leaveBlocks closes the levels that are indented past a column, up to the next bracket.
func (n *nesting) leaveBlocks(column int) {
	for len(n.levels) > 0 && n.innermost().column > column {
		n.levels = n.levels[:len(n.levels)-1]
	}
}

func (l *level) noteKey(previous, t *token.Token) {
	if t.Type == token.MappingValueType {
		l.keys, l.keyBytes = l.keys+1, len(previous.Value)
	} else if previous.Type == token.MappingKeyType {
		l.keyBytes = len(t.Value)
	}
}

// lacksValue reports whether an entry of the level ends before t with no value.
func (l *level) lacksValue(previous, t *token.Token) bool {
	outdented := t.Position.Line > previous.Position.Line && t.Position.Column <= l.column
	switch previous.Type {
	case token.SequenceEntryType:
		return outdented || t.Type == token.SequenceEntryType && t.Position.Column <= previous.Position.Column
	case token.MappingValueType:
		// A list may stand in its key's column.
		return endsEntry(t) || outdented && (t.Type != token.SequenceEntryType || t.Position.Column < l.column)
	}
	return previous.Type == token.MappingKeyType && t.NextType() != token.MappingValueType ||
		l.bracket == token.MappingStartType && startsEntry(previous) && !endsEntry(t) && t.NextType() != token.MappingValueType
}

func startsEntry(t *token.Token) bool {
	return t.Type == token.MappingStartType || t.Type == token.CollectEntryType
}

func endsEntry(t *token.Token) bool {
	return t.Type == token.CollectEntryType || t.Type == token.MappingEndType || t.Type == token.SequenceEndType
}
