package kafka

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const shownTopics = 5

func listTopics(topics []string) string {
	slices.Sort(topics)
	switch {
	case len(topics) == 1:
		return "topic " + topics[0]
	case len(topics) <= shownTopics:
		return "topics " + strings.Join(topics, ", ")
	}
	return fmt.Sprintf("topics %s and %d more", strings.Join(topics[:shownTopics], ", "), len(topics)-shownTopics)
}

// allowOnTopics grants by the template's prefix where it can, which also covers tables to come.
func (k *checker) allowOnTopics(operation string, topics []string) string {
	prefix, _, isTemplate := strings.Cut(k.changefeed.Sink.Topic, "{")
	var literal, commands []string
	for _, topic := range topics {
		if !isTemplate || prefix == "" || !strings.HasPrefix(topic, prefix) {
			literal = append(literal, "--topic "+topic)
		}
	}
	if len(literal) < len(topics) {
		commands = append(commands, k.allow(operation, "--resource-pattern-type prefixed --topic "+prefix))
	}
	if len(literal) > 0 {
		commands = append(commands, k.allow(operation, strings.Join(literal, " ")))
	}
	return strings.Join(commands, " && ")
}

func (k *checker) allow(operation, resources string) string {
	uri := k.changefeed.Sink.URI
	user := "ANONYMOUS"
	if uri.TLS.Cert != "" {
		user = "<the certificate's subject>"
	}
	return k.command("kafka-acls.sh", fmt.Sprintf("--add --allow-principal %s --operation %s %s", shellWord("User:"+cmp.Or(uri.User, user)), operation, resources))
}

func (k *checker) command(tool, arguments string) string {
	return fmt.Sprintf("%s --bootstrap-server %s --command-config admin.properties %s", tool, shellWord(k.changefeed.Sink.URI.Hosts[0]), arguments)
}

func shellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
