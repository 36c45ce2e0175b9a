// Package spelling finds the name that a user meant.
package spelling

import "strings"

// Nearest returns the choice that text is most likely a slip for, if any is close.
func Nearest(text string, choices []string) (best string, ok bool) {
	limit := min(len(text)/3+1, 3)
	for _, choice := range choices {
		if distance := editDistance(strings.ToLower(text), strings.ToLower(choice)); distance <= limit {
			best, ok, limit = choice, true, distance-1
		}
	}
	return best, ok
}

// editDistance counts the insertions, deletions and replacements that turn a into b.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			replaced := diagonal
			if a[i] != b[j] {
				replaced++
			}
			diagonal = row[j+1]
			row[j+1] = min(replaced, row[j]+1, diagonal+1)
		}
	}
	return row[len(b)]
}
