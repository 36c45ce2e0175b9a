package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
)

// The limits keep a wrong file, or a generator that ran away, from stalling a start or a reload.
const (
	maxFileSize      = 2 * mebibyte
	maxExpandedSize  = 8 * mebibyte // with every alias written out
	maxSecretSize    = 64 << 10
	maxDepth         = 32
	maxKeysInMap     = 5000 // the parser takes quadratic time in them
	maxPieces        = 200_000
	maxEmptyValues   = 1000 // for each, the parser moves all later tokens
	maxKeyPathSize   = 1024 // the parser keeps the path with every value
	maxDocumentMarks = 100  // the parser takes quadratic time in them
	maxAngleRun      = 100  // of <, in which the lexer takes quadratic time
	maxProblems      = 100
)

var errTooLarge = errors.New("too large")

// readAtMost does not trust the file's stated size, as a pipe has none.
func readAtMost(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(content)) > limit {
		return nil, errTooLarge
	}
	return content, err
}

// checkBeforeLexing refuses the texts that would cost much even to cut into tokens.
func checkBeforeLexing(name, text string) error {
	if line := lineOfExcessPieces(text); line > 0 {
		return fmt.Errorf("%s:%d: the file has more than %d keys, values and punctuation marks; check that it is the right file, or name tables with patterns",
			name, line, maxPieces)
	}
	if before, _, found := strings.Cut(text, strings.Repeat("<", maxAngleRun+1)); found {
		return fmt.Errorf("%s:%d: more than %d < follow each other; remove them", name, 1+strings.Count(before, "\n"), maxAngleRun)
	}
	return nil
}

// lineOfExcessPieces returns the line in which the text passes maxPieces, or 0. A piece is a punctuation mark that
// may mean something to YAML, or the text after one or at the start of a line. So the count follows the number of
// tokens, each of which takes the library some hundred bytes, without a need to know what is quoted.
func lineOfExcessPieces(text string) int {
	pieces, line, inText := 0, 1, false
	for i := range len(text) {
		switch c := text[i]; {
		case c == '\n':
			line, inText = line+1, false
		case c == '\r':
			inText = false
		case c == '\t' && i > 0 && text[i-1] == '\n': // an error, which is a token too
			pieces++
		case c == ' ' || c == '\t':
		case inText && (c == '"' || c == '\''): // it starts nothing, but what follows may
			inText = false
		case isMark(text[i:], inText):
			pieces, inText = pieces+1, false
		case !inText:
			pieces, inText = pieces+1, true
		}
		if pieces > maxPieces {
			return line
		}
	}
	return 0
}

// isMark judges the first byte of rest.
func isMark(rest string, inText bool) bool {
	switch rest[0] {
	case ',', ':', '[', ']', '{', '}', '"', '\'', '&', '*':
		return true
	case '-', '?':
		return len(rest) == 1 || strings.IndexByte(" \t\r\n", rest[1]) >= 0
	}
	return !inText && strings.IndexByte("!|>%@`<", rest[0]) >= 0
}
