package postgres

import (
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// traces are what a table's rows have shown of DDL that the catalog may no longer show at the next bulletin.
type traces struct {
	partitions map[uint32]bool // those that its changes have come from
	// truncatedIn is the last transaction that truncated it, and refilledIn the last that then changed it too.
	truncatedIn, refilledIn uint32
	// newLabels has, by a column's number, the values of its enum that the definition lacked.
	newLabels map[int16]map[string]bool
}

// noteLabels takes a row's texts.
func (rel *relation) noteLabels(texts [][]byte) {
	for i, known := range rel.labels {
		if text := texts[i]; text != nil && !change.IsUnchanged(text) && !known[string(text)] {
			number := rel.table.Columns[i].Origin.Number
			if rel.newLabels == nil {
				rel.newLabels = map[int16]map[string]bool{}
			}
			if rel.newLabels[number] == nil {
				rel.newLabels[number] = map[string]bool{}
			}
			known[string(text)], rel.newLabels[number][string(text)] = true, true
		}
	}
}

// labelsOf returns the labels of the columns that hold one each, by their places.
func labelsOf(table *change.Table) (labels map[int]map[string]bool) {
	for i, column := range table.Columns {
		if !isPlainEnum(column.Origin) {
			continue
		}
		if labels == nil {
			labels = map[int]map[string]bool{}
		}
		labels[i] = map[string]bool{}
		for _, label := range column.Origin.Labels {
			labels[i][label] = true
		}
	}
	return labels
}

func isPlainEnum(origin *change.ColumnOrigin) bool { return origin.Type == "enum" && !origin.Array }

// judgeSpelling doubts a column whose stored values may now print otherwise. Only in a plain enum is it known which
// labels have gone by, so only there is a new one harmless.
func (a *alteration) judgeSpelling(before []string, old, column *change.Column) {
	origin := column.Origin
	now := a.storage.Spellings[origin.Number]
	if !isPlainEnum(origin) {
		if !slices.Equal(before, now) {
			a.doubt = fmt.Sprintf("a type within its column %q was altered", column.Name)
		}
		return
	}
	renamed := !isSubsequence(before, now) || !isSubsequence(old.Origin.Labels, origin.Labels)
	for label := range a.newLabels[origin.Number] {
		renamed = renamed || !slices.Contains(origin.Labels, label)
	}
	if renamed {
		a.doubt = fmt.Sprintf("a label in the type of its column %q was renamed", column.Name)
	}
}

func isSubsequence(some, all []string) bool {
	for _, each := range all {
		if len(some) > 0 && some[0] == each {
			some = some[1:]
		}
	}
	return len(some) == 0
}

// rewrittenSince reports whether the rows may have been written anew, as by VACUUM FULL, TRUNCATE or an ALTER.
func (f *facts) rewrittenSince(before storage) bool {
	if f == nil {
		return true
	}
	files := f.filesByOID()
	return slices.ContainsFunc(before.Files, func(old file) bool { return files[old.OID].Node != old.Node })
}

// hadBriefColumnSince reports whether a column has been added and dropped.
func (f *facts) hadBriefColumnSince(before storage) bool {
	for number := before.Highest; f != nil && number < f.Highest; number++ {
		if f.column(number+1) == nil {
			return true
		}
	}
	return false
}

// doubtSince returns why the rows may not be those that the log has shown, or "".
func (f *facts) doubtSince(before storage, seen traces) string {
	switch {
	case f.Terms != before.Terms:
		return "the publication was altered, or the table has been in another schema"
	case before.partitioned():
		return f.doubtOfPartitions(before, seen)
	case !f.rewrittenSince(before):
		return ""
	case f.Unlisted:
		return "it was rewritten, and may have been unlogged meanwhile"
	case slices.ContainsFunc(f.Columns, func(column columnFacts) bool { return column.Version != before.Versions[column.Number] }):
		return "it was rewritten, and a column altered"
	}
	return ""
}

func (f *facts) doubtOfPartitions(before storage, seen traces) string {
	const left = "a partition was detached or dropped"
	files := f.filesByOID()
	for oid := range seen.partitions {
		if _, kept := files[oid]; !kept {
			return left
		}
	}
	// A transaction that wrote after it truncated the root may then have truncated a partition, which is not logged.
	logged := func(now fileFacts) bool { return now.Writer == before.Truncated && seen.refilledIn != before.Truncated }
	for _, old := range before.Files {
		switch now, kept := files[old.OID]; {
		case !kept || now.Link != old.Link:
			return left
		case now.Node != old.Node && !logged(now):
			return "a partition was truncated or rewritten"
		}
		delete(files, old.OID)
	}
	var attached, filled bool
	for _, added := range files {
		attached, filled = attached || !added.Born, filled || !added.Empty
		// One that is rewritten, as by SET LOGGED, gets another node than its OID.
		if added.Node != 0 && added.Node != added.OID && !logged(added) && (seen.partitions[added.OID] || !added.Empty) {
			return "a new partition was truncated or rewritten"
		}
	}
	if attached && filled {
		return "a partition with rows was attached"
	}
	return ""
}
