package config

import (
	"slices"
	"strings"
)

// Values of Mask.Kind.
const (
	MaskNull     = "null"
	MaskConstant = "constant"
	MaskKeepLast = "keep-last"
	MaskHash     = "hash"
)

const maxKeptCharacters = 1024

// Mask replaces a column's values.
type Mask struct {
	Column   string
	Kind     string
	Constant string // for MaskConstant; may be empty
	Keep     int    // for MaskKeepLast: how many characters
}

func readMasks(v value) (masks []Mask) {
	if !v.is(mapNode, "needs a column and its mask below it, such as email: hash") {
		return nil
	}
	if len(v.node.entries) == 0 {
		v.fail("is empty; name a column, or remove the key")
	}
	for _, e := range v.node.entries {
		column := value{node: e.value, key: "the mask of " + v.report.quote(e.line, e.key), line: e.line, report: v.report}
		if slices.ContainsFunc(masks, func(m Mask) bool { return strings.EqualFold(m.Column, e.key) }) {
			column.fail("is given twice; keep one")
		}
		m := readMask(column)
		m.Column = e.key
		masks = append(masks, m)
	}
	return masks
}

func readMask(v value) Mask {
	switch v.node.kind {
	case nullNode:
		return Mask{Kind: MaskNull}
	case scalarNode:
		if word := strings.ToLower(v.node.text); word == MaskConstant || word == MaskKeepLast {
			v.fail("needs a value; write {constant: text} or {keep-last: 4}")
			return Mask{}
		}
		return Mask{Kind: v.choice([]string{MaskNull, MaskHash})}
	}
	s, ok := v.section(MaskConstant, MaskKeepLast)
	if !ok {
		return Mask{}
	}
	constant, keep := s.optional(MaskConstant), s.optional(MaskKeepLast)
	switch {
	case constant.present() == keep.present():
		v.fail("takes one of null, hash, {constant: text} and {keep-last: 4}")
		return Mask{}
	case keep.present():
		return Mask{Kind: MaskKeepLast, Keep: keep.integer(0, 1, maxKeptCharacters)}
	case constant.node.kind == scalarNode && constant.node.text == "":
		return Mask{Kind: MaskConstant}
	}
	text, _ := constant.text()
	return Mask{Kind: MaskConstant, Constant: text}
}
