package engine

import (
	"slices"
	"sort"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// MergeTables answers a query from the answers of several nodes, each from the first table to the end of the page.
func MergeTables(query TableQuery, pages []TablePage) TablePage {
	type ranked struct {
		pickedTable
		row TableRow
	}
	merged := TablePage{Tables: []TableRow{}}
	var all []ranked
	for _, page := range pages {
		merged.Total += page.Total
		for _, row := range page.Tables {
			rank := pickedTable{row.Changefeed, slices.Index(TableStates, row.State), sink.TableStatus{Name: unquoted(row.QuotedName)}}
			all = append(all, ranked{rank, row})
		}
	}
	slices.SortFunc(all, func(a, b ranked) int { return a.compare(b.pickedTable) })
	for _, t := range all[min(query.Offset, len(all)):min(query.Offset+query.Limit, len(all))] {
		merged.Tables = append(merged.Tables, t.row)
	}
	return merged
}

// unquoted undoes sqltext.QuoteName.
func unquoted(text string) change.Name {
	var parts [2]strings.Builder
	part, inside := 0, false
	for i := range len(text) {
		switch c := text[i]; {
		case c == '`':
			if inside = !inside; inside && i > 0 && text[i-1] == '`' {
				parts[part].WriteByte(c)
			}
		case inside:
			parts[part].WriteByte(c)
		default:
			part = 1
		}
	}
	return change.Name{Schema: parts[0].String(), Table: parts[1].String()}
}

// SampleLife is how long a sample stands for its node.
const SampleLife = maxSampleInterval + maxSampleInterval/2

// AddHistory adds to each sample the one that another node had taken last at its time.
func AddHistory(samples, other []Sample) {
	for i := range samples {
		s := &samples[i]
		later := sort.Search(len(other), func(j int) bool { return other[j].Time > s.Time })
		if later == 0 || s.Time-other[later-1].Time > SampleLife.Milliseconds() {
			continue
		}
		o := other[later-1]
		s.LagSeconds = max(s.LagSeconds, o.LagSeconds)
		s.RowsDeliveredPerSecond += o.RowsDeliveredPerSecond
		s.RowsCopiedPerSecond += o.RowsCopiedPerSecond
		s.ProcessBytes += o.ProcessBytes
		s.BufferedBytes += o.BufferedBytes
	}
}

// AddResources adds the memory and the disk of another node.
func (s *Summary) AddResources(other Summary) {
	s.Memory.Process += other.Memory.Process
	s.Memory.Buffered += other.Memory.Buffered
	s.Memory.Quota += other.Memory.Quota
	s.Disk.Used += other.Disk.Used
	if s.Disk.Quota == 0 || other.Disk.Quota == 0 {
		s.Disk.Quota = 0
	} else {
		s.Disk.Quota += other.Disk.Quota
	}
	// The fullest disk is the one that matters.
	if free := other.Disk.Available; free != nil && (s.Disk.Available == nil || *free < *s.Disk.Available) {
		s.Disk.Available = free
	}
}
