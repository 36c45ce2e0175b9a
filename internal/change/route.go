package change

// ShardColumn is the column that a sink adds to a merged table. It says whose each row is.
const ShardColumn = "_tailrace_shard"

// Route is what a sink must know of a table that rules have renamed, merged, or spared some kinds of change.
type Route struct {
	// From is the table's name at the source, under which its checkpoint is kept.
	From Name
	// Shard tells the table's rows from the others' in a merged table. It is empty if the table is not merged.
	Shard string
	// KeepsRows is set if the sink has rows that the source no longer has, and is to keep them.
	KeepsRows bool
}

// SourceName returns the table's name at the source.
func (t *Table) SourceName() Name {
	if t.Route.From != (Name{}) {
		return t.Route.From
	}
	return t.Name
}
