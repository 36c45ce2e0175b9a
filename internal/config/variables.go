package config

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/base/spelling"
)

// expansion is a value with its variables replaced.
type expansion struct {
	text string
	// fromVariable tells, for each byte of text, whether a variable gave it.
	fromVariable []bool
}

// reference matches an escaped "${", a variable, a file whose path may hold variables, or else a malformed one.
var reference = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_]\w*)\}|\$\{file:((?:\$\{\w+\}|[^{}])+)\}|\$\{`)

// expand replaces each ${NAME} and ${file:PATH} in text. What they hold is not expanded again.
func expand(text string) (expansion, []error) {
	var (
		result expansion
		errs   []error
		done   int
	)
	for _, match := range reference.FindAllStringSubmatchIndex(text, -1) {
		result.append(text[done:match[0]], false)
		done = match[1]
		switch written := text[match[0]:match[1]]; {
		case written == "$${":
			result.append("${", false)
		case written == "${":
			errs = append(errs, errors.New("a variable is malformed; write ${NAME} or ${file:PATH}, or $${ for a literal ${"))
		case match[4] >= 0:
			content, fileErrs := readSecretFile(text[match[4]:match[5]])
			errs = append(errs, fileErrs...)
			result.append(content, true)
		default:
			name := text[match[2]:match[3]]
			content, set := os.LookupEnv(name)
			if !set {
				errs = append(errs, unsetVariable(name))
			}
			result.append(content, true)
		}
	}
	result.append(text[done:], false)
	return result, errs
}

// readSecretFile returns a file's text, less the line ends that editors and echo add. Its errors give
// the path as it is written, since a variable in it may hold a secret by mistake.
func readSecretFile(written string) (string, []error) {
	path, errs := expand(strings.TrimSpace(written))
	if len(errs) > 0 {
		return "", errs
	}
	content, err := readAtMost(path.text, maxSecretSize)
	text := strings.TrimRight(decodeText(content), "\n")
	pathError, unreadable := errors.AsType[*os.PathError](err)
	var complaint string
	switch {
	case unreadable && strings.HasPrefix(path.text, "~"):
		complaint = "starts with ~, which is not expanded; write ${HOME}"
	case unreadable:
		complaint = fmt.Sprintf("cannot be read (%v); check its path and its permissions", pathError.Err)
	case err != nil:
		complaint = fmt.Sprintf("is larger than %dKiB; it should hold the value alone", maxSecretSize>>10)
	case text == "":
		complaint = "is empty; put the value in it"
	case strings.ContainsRune(text, utf8.RuneError):
		complaint = "holds bytes that are not UTF-8; save it as UTF-8"
	default:
		return text, nil
	}
	return "", []error{fmt.Errorf("file %.200q %s", written, complaint)}
}

func unsetVariable(name string) error {
	var names []string
	for _, variable := range os.Environ() {
		other, _, _ := strings.Cut(variable, "=")
		names = append(names, other)
	}
	if other, ok := spelling.Nearest(name, names); ok {
		return fmt.Errorf("variable %s is not set; export it, or did you mean ${%s}?", name, other)
	}
	return fmt.Errorf("variable %s is not set; export it before starting", name)
}

func (e *expansion) append(text string, fromVariable bool) {
	e.text += text
	e.fromVariable = append(e.fromVariable, slices.Repeat([]bool{fromVariable}, len(text))...)
}

func (e expansion) slice(from, to int) expansion {
	return expansion{text: e.text[from:to], fromVariable: e.fromVariable[from:to]}
}

func (e expansion) from(start int) expansion { return e.slice(start, len(e.text)) }

func (e expansion) trimSpace() expansion {
	trimmed := strings.TrimSpace(e.text)
	start := strings.Index(e.text, trimmed)
	return e.slice(start, start+len(trimmed))
}
