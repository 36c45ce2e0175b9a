package config

import "slices"

func readChangefeed(v value, sources []string, files fileWriters) *Changefeed {
	s, ok := v.section("source", "tables", "start", "consistency", "split-txn", "sink", "rules", "hash-key")
	if !ok {
		return nil
	}
	feed := &Changefeed{
		Name:        v.key,
		Source:      readSourceName(s.required("source", "source: and the name of one"), sources),
		Tables:      readTables(s.required("tables", `tables: ["db.*"]`)),
		Start:       readStart(s.optional("start")),
		Consistency: s.optional("consistency").choice([]string{ConsistencyTable, ConsistencyTransaction}),
		SplitTxn:    s.optional("split-txn").boolean(false),
		Sink:        readSink(s.required("sink", "sink: with a uri below it"), v.key, files),
	}
	readRules(feed, s.optional("rules"), s.optional("hash-key"))
	fitMessages(within(v, "sink", "messages"), feed)
	return feed
}

func readSourceName(v value, sources []string) string {
	name, ok := v.text()
	// That there are no sources at all is reported elsewhere.
	if ok && len(sources) > 0 && !slices.Contains(sources, name) {
		v.fail("no source is named %s; %s", v.shown(), suggest(name, sources))
	}
	return name
}

func readTables(v value) TableFilter {
	var filter TableFilter
	items := v.list()
	for _, item := range items {
		text, ok := item.text()
		if !ok {
			continue
		}
		p, err := parsePattern(text)
		if err != nil {
			item.fail("%s %v", item.shown(), err)
			continue
		}
		if schema, literal := p.schema.literal(); literal && !p.excludes && isSystemSchema(schema) {
			item.fail("database %s is never carried; remove the pattern", schema)
		}
		filter.patterns = append(filter.patterns, p)
	}
	if v.present() && len(filter.patterns) == len(items) && !filter.includesAnything() {
		v.fail("%v", errNothingIncluded)
	}
	return filter
}
