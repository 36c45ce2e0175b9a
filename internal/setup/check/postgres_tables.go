package check

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/pgtypes"
	"github.com/tailrace-cdc/tailrace/internal/setup/draft"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgcatalog"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgpublish"
)

func (p *postgresSource) checkFeed(_ context.Context, f *feed) {
	p.checkPartitionPatterns(f)
	var sound []*change.Table
	for _, t := range f.Tables {
		found := p.tables[t.Name]
		if found == nil {
			continue
		}
		switch refusal, mendable := errors.AsType[*pgpublish.Refusal](found.refusal); {
		case mendable:
			f.add(Problem, refusal.Cause, refusal.Otherwise+runOnSource, refusal.Statement+";")
		case found.refusal != nil:
			f.refuse(t.Name, found.refusal)
		default:
			sound = append(sound, t.Definition)
		}
	}
	p.checkGenerated(f, sound)
	p.checkOldValues(f, sound)
	checkKeyless(f, sound)
	if f.config.Sink.URI.Scheme == config.SchemeMySQL {
		checkFit(f, sound)
	}
}

func (p *postgresSource) checkPartitionPatterns(f *feed) {
	for _, pattern := range f.config.Tables.Parts() {
		name := change.Name{Schema: pattern.Schema, Table: pattern.Table}
		switch root, isPartition := p.roots[name]; {
		case !isPartition:
		case pattern.Excludes && f.takes(root):
			f.add(Warning, fmt.Sprintf("%s is a partition, and is carried as part of %s although it is excluded", name, root), "to leave its rows out, give that a rule with a row filter")
		case !pattern.Excludes && !f.takes(root):
			f.add(Warning, fmt.Sprintf("%s is a partition, and is carried only as part of %s", name, root), "add to the changefeed's tables", draft.Text(draft.Pattern(root)))
		}
	}
}

func (p *postgresSource) checkGenerated(f *feed, tables []*change.Table) {
	var missing []string
	for _, t := range tables {
		for _, attribute := range p.tables[t.Name].relation.Attributes {
			if !slices.ContainsFunc(t.Columns, func(c change.Column) bool { return c.Name == attribute.Name }) {
				missing = append(missing, t.Name.String()+"."+attribute.Name)
			}
		}
	}
	if len(missing) > 0 {
		f.add(Warning, fmt.Sprintf("the log lacks the generated %s %s, so the sink does too", agree(missing, "column", "columns"), list(missing)),
			"PostgreSQL 18 can publish those that are stored")
	}
}

// checkOldValues finds what a sink of messages needs of an old row, of which the log has only the key by default.
func (p *postgresSource) checkOldValues(f *feed, tables []*change.Table) {
	if f.config.Sink.URI.Scheme == config.SchemeMySQL {
		return
	}
	report := func(severity Severity, consequence string, affected func(*change.Table) bool) {
		var names []change.Name
		var statements []string
		for _, t := range tables {
			if p.tables[t.Name].relation.Identity != pgtypes.IdentityFull && len(t.Columns) > len(t.Key) && affected(t) {
				names = append(names, t.Name)
				for _, name := range append(p.partitionsOf(t.Name), t.Name) {
					statements = append(statements, "ALTER TABLE "+pgcatalog.QuoteName(name)+" REPLICA IDENTITY FULL;")
				}
			}
		}
		if len(names) > 0 {
			f.add(severity, fmt.Sprintf("the log has only the key of the old rows of %s, so %s", list(names), consequence), runOnSource+", which makes it write more WAL", statements...)
		}
	}
	all := func(*change.Table) bool { return true }
	if f.config.Sink.Format == config.FormatCanal {
		report(Problem, "an update or a delete has no form in canal-json", all)
		return
	}
	report(Problem, "an update or a delete lacks the columns of key-columns", func(t *change.Table) bool {
		key, _ := f.config.Sink.Messages.KeyOf(t)
		return slices.ContainsFunc(key, func(i int) bool { return !slices.Contains(t.Key, i) })
	})
	report(Note, "an update has no `before`, and a placeholder for each large value that it leaves unchanged", all)
}

func (p *postgresSource) partitionsOf(table change.Name) (partitions []change.Name) {
	for partition, root := range p.roots {
		if root == table {
			partitions = append(partitions, partition)
		}
	}
	return distinct(partitions)
}

func checkKeyless(f *feed, tables []*change.Table) {
	keyless := slices.DeleteFunc(slices.Clone(tables), func(t *change.Table) bool { return len(t.Key) > 0 })
	if costs := f.keylessCosts(keyless, "a copy waits for the open transactions"); len(keyless) > 0 && costs != "" {
		f.add(Warning, fmt.Sprintf("%s %s no key, so %s", list(namesOf(keyless)), agree(keyless, "has", "have"), costs),
			"give "+agree(keyless, "it", "each")+" a primary key that is not deferrable")
	}
}

// checkFit tells of the values that a MySQL target may be unable to hold.
func checkFit(f *feed, tables []*change.Table) {
	var exposed []change.Name
	var shortened []string
	for _, t := range tables {
		if f.config.Unstorable(t.Name.Schema, t.Name.Table) == config.UnstorableStop && pgtypes.MayNotFit(t) {
			exposed = append(exposed, t.Name)
		}
		for _, i := range t.Key {
			if column := &t.Columns[i]; pgtypes.IsShortened(column) {
				shortened = append(shortened, fmt.Sprintf("%s.%s as %s", t.Name, column.Name, pgtypes.TypeText(column)))
			}
		}
	}
	if len(exposed) > 0 {
		f.add(Note, "a value that MySQL cannot hold, such as NaN, infinity or a year before 1, would stop "+list(exposed),
			"to write NULL or the nearest value instead, give them a rule with `unstorable: set-null` or `unstorable: nearest`")
	}
	if len(shortened) > 0 {
		f.add(Note, "MySQL limits a key's length, and has "+list(shortened)+"; a longer key stops its table", "")
	}
}
