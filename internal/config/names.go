package config

import "slices"

// ChangefeedNames returns the names in the file at path, sorted, as far as it can be read. Unlike Load, it
// needs none of the file's variables and secrets.
func ChangefeedNames(path string) []string {
	content, err := readAtMost(path, maxFileSize)
	if err != nil {
		return nil
	}
	text := decodeText(content)
	if checkBeforeLexing(path, text) != nil {
		return nil
	}
	root := parseDocument(text, newReport(path, text))
	if root == nil {
		return nil
	}
	var names []string
	if changefeeds, ok := root.find("changefeeds"); ok {
		for _, e := range changefeeds.value.entries {
			if validName.MatchString(e.key) {
				names = append(names, e.key)
			}
		}
	}
	slices.Sort(names)
	return names
}
