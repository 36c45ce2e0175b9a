package e2e

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func manualPages(t *testing.T) []string {
	pages, err := filepath.Glob("../../docs/*.md")
	must(t, err)
	top, err := filepath.Glob("../../*.md")
	must(t, err)
	return append(pages, top...)
}

func TestManualNamesOnlyTestsThatExist(t *testing.T) {
	t.Parallel()
	var code strings.Builder
	must(t, filepath.WalkDir("../..", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, "_test.go") {
			code.WriteString(readText(t, path))
		}
		return err
	}))
	for _, page := range manualPages(t) {
		for _, name := range regexp.MustCompile(`\b(Test|Fuzz)[A-Z]\w+`).FindAllString(readText(t, page), -1) {
			if !strings.Contains(code.String(), "func "+name+"(") {
				t.Errorf("%s names %s", page, name)
			}
		}
	}
}

func TestManualLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	link, notInAnchors := regexp.MustCompile(`\]\(([^):#]*)(#[^)]*)?\)`), regexp.MustCompile(`[^\w -]`)
	for _, page := range manualPages(t) {
		for _, found := range link.FindAllStringSubmatch(readText(t, page), -1) {
			target := page
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(page), found[1])
			}
			if files, _ := filepath.Glob(target); files == nil {
				t.Errorf("%s links to %s", page, found[1])
				continue
			}
			reached := found[2] == ""
			if reached {
				continue
			}
			for line := range strings.Lines(readText(t, target)) {
				heading := strings.TrimSpace(notInAnchors.ReplaceAllString(strings.ToLower(line), ""))
				reached = reached || strings.HasPrefix(line, "#") && "#"+strings.ReplaceAll(heading, " ", "-") == found[2]
			}
			if !reached {
				t.Errorf("%s links to %s%s", page, found[1], found[2])
			}
		}
	}
}
