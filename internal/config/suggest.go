package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/base/spelling"
)

// suggest names the choice that text may be a slip for, or else all of them.
func suggest(text string, choices []string) string {
	if choice, ok := spelling.Nearest(text, choices); ok {
		return fmt.Sprintf("did you mean %q?", choice)
	}
	if len(choices) == 1 {
		return "use " + choices[0]
	}
	var distinct []string // kinds of sink share keys
	for _, choice := range choices {
		if !slices.Contains(distinct, choice) {
			distinct = append(distinct, choice)
		}
	}
	return "use one of " + strings.Join(distinct, ", ")
}
