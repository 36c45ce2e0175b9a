package message

import (
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// TopicName fills in a sink's topic template.
func TopicName(template string, table change.Name) string {
	return LegalTopicName(strings.NewReplacer("{schema}", table.Schema, "{table}", table.Table).Replace(template))
}

// LegalTopicName turns each character that Kafka forbids into an underscore, as Debezium does.
func LegalTopicName(name string) string {
	return strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '.' || r == '-' {
			return r
		}
		return '_'
	}, name)
}
