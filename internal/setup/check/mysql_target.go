package check

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/dialect"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlconn"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
	"github.com/tailrace-cdc/tailrace/internal/pgtypes"
	"github.com/tailrace-cdc/tailrace/internal/setup/draft"
)

const (
	checkpointDatabase = "tailrace"
	// leastPacket holds the statements that the sink sends at once, and a wide table's definition.
	leastPacket   = 1 << 20
	defaultPacket = 64 << 20
)

var (
	checkpointPrivileges = []string{"SELECT", "INSERT", "UPDATE", "DELETE", "CREATE", "DROP", "ALTER"}
	tablePrivileges      = slices.Concat(checkpointPrivileges, []string{"INDEX", "REFERENCES", "TRIGGER"})
)

type mysqlTarget struct {
	*mysqlServer
	options Options
	reaches bool // its writes reach the source
	loops   bool // and the changefeed would read them again

	absent   []*change.Table          // those that it has yet to get
	inTheWay map[*change.Table]string // selects the rows that a first copy would meet
}

func (m *mysqlTarget) connect(ctx context.Context, f *feed) bool {
	if m.mysqlServer = openMySQL(ctx, f.Section, "target", f.config.Sink.URI, m.options); m.mysqlServer == nil {
		return false
	}
	if m.checkApart(ctx, f); m.loops {
		return false // all else would be advice on how to write to the source
	}
	if !m.checkName(ctx, f) {
		return false
	}
	m.checkWritable(f)
	return true
}

func (m *mysqlTarget) checkWritable(f *feed) {
	exempting := []string{"SUPER", "CONNECTION_ADMIN"}
	if m.MariaDB {
		exempting = []string{"READ_ONLY ADMIN", "ALL PRIVILEGES"}
	}
	exempt := len(m.grants.Missing(change.Name{}, exempting...)) < len(exempting)
	if m.on("super_read_only") || m.on("read_only") && !exempt {
		m.needsSetting(f.Section, Problem, "the target is read-only", "read_only", "OFF", ", unless it is a replica that must stay so")
	}
}

func (m *mysqlTarget) checkTables(ctx context.Context, f *feed) {
	m.checkAtSource(f)
	m.checkGrants(f)
	m.checkPacket(f)
	m.checkCollations(ctx, f)
	m.checkNameCase(f)
	for _, t := range f.definitions() {
		if err := pgtypes.RefuseForMySQL(t); err != nil {
			f.refuse(t.Name, err)
		}
	}
	m.checkExisting(ctx, f)
	f.checkZones()
}

func (m *mysqlTarget) checkGrants(f *feed) {
	var lacks, statements []string
	severity := Warning // without TRIGGER all works, but a trigger goes unnoticed
	for _, database := range append(f.sinkDatabases(), checkpointDatabase) {
		name, wanted := change.Name{Schema: database}, tablePrivileges
		if database == checkpointDatabase {
			wanted = checkpointPrivileges
		}
		missing := m.grants.Missing(name, wanted...)
		if len(missing) == 0 {
			continue
		}
		if missing[0] != "TRIGGER" {
			severity = Problem
		}
		what := strings.Join(missing, ", ")
		if len(missing) == len(wanted) {
			what = "all grants"
		}
		lacks, statements = append(lacks, what+" on "+database), append(statements, m.grants.Statement(name, missing...))
	}
	if len(lacks) > 0 {
		m.needsGrants(f.Section, severity, "lacks "+list(lacks), statements...)
	}
}

func (m *mysqlTarget) checkPacket(f *feed) {
	limit, sourceLimit := m.number("max_allowed_packet"), int64(0)
	if source := f.mysqlSource(); source != nil {
		sourceLimit = source.number("max_allowed_packet")
	}
	if limit < leastPacket {
		m.needsSetting(f.Section, Problem, fmt.Sprintf("the target's max_allowed_packet of %d bytes is too small for the statements that are sent", limit),
			"max_allowed_packet", strconv.FormatInt(max(sourceLimit, defaultPacket), 10), "")
		return
	}
	unbounded := func(c change.Column) bool {
		return c.Type == change.JSON || c.Type == change.Geometry || (c.Type == change.Text || c.Type == change.Blob) && c.Length > limit
	}
	wide := slices.DeleteFunc(f.shaped(), func(t *change.Table) bool { return !slices.ContainsFunc(t.Columns, unbounded) })
	if limit < sourceLimit && len(wide) > 0 {
		m.needsSetting(f.Section, Warning, fmt.Sprintf("the target's max_allowed_packet of %d bytes is below the source's, so a large row would stop %s", limit, list(namesOf(wide))),
			"max_allowed_packet", strconv.FormatInt(sourceLimit, 10), "")
	}
}

// standIns lists, for the ends of names that only one kind of server has, those that compare most alike.
var standIns = map[string][]string{
	"0900_ai_ci": {"uca1400_nopad_ai_ci", "unicode_520_nopad_ci"}, "0900_as_ci": {"uca1400_nopad_as_ci"},
	"0900_as_cs": {"uca1400_nopad_as_cs"}, "0900_bin": {"nopad_bin"}, "nopad_bin": {"0900_bin"},
	"uca1400_nopad_ai_ci": {"0900_ai_ci"}, "uca1400_nopad_as_ci": {"0900_as_ci"}, "uca1400_nopad_as_cs": {"0900_as_cs"},
	"uca1400_ai_ci": {"unicode_520_ci"}, "unicode_520_nopad_ci": {"0900_ai_ci"},
}

func (m *mysqlTarget) checkCollations(ctx context.Context, f *feed) {
	used := map[string]bool{}
	for _, t := range f.shaped() {
		used[t.Collation], used[t.DatabaseCollation] = true, true
		for _, column := range t.Columns {
			used[column.Collation] = true
		}
	}
	delete(used, "")
	var lacking, pairs []string
	remedy := "set under the sink"
	for _, collation := range slices.Sorted(maps.Keys(used)) {
		mapped := dialect.Collations(f.config.Sink.Collations).Map(collation)
		if m.hasCollation(ctx, f, mapped) {
			continue
		}
		charset, ending, _ := strings.Cut(collation, "_")
		alike := slices.IndexFunc(standIns[ending], func(ending string) bool { return m.hasCollation(ctx, f, charset+"_"+ending) })
		standIn := charset + "_bin"
		if alike >= 0 {
			standIn = charset + "_" + standIns[ending][alike]
			if f.StandIns == nil {
				f.StandIns = map[string]string{}
			}
			f.StandIns[collation] = standIn
		} else {
			remedy = "choose a collation that takes the same strings for equal, and set it under the sink, such as"
		}
		lacking, pairs = append(lacking, mapped), append(pairs, "  "+collation+": "+standIn)
	}
	if len(lacking) > 0 {
		f.add(Problem, "the target lacks the "+agree(lacking, "collation ", "collations ")+list(lacking), remedy, append([]string{"collations:"}, pairs...)...)
	}
}

func (m *mysqlTarget) hasCollation(ctx context.Context, f *feed, collation string) bool {
	charset, _, _ := strings.Cut(collation, "_")
	_, err := m.db.ExecContext(ctx, fmt.Sprintf("DO CONVERT('' USING %s) COLLATE %s", sqltext.Quote(charset), sqltext.Quote(collation)))
	if number := mysqlconn.Number(err); number == errUnknownCollation || number == errUnknownCharset {
		return false
	}
	f.failed(ctx, "look for the collation "+collation, err)
	return true
}

// stored returns the name by which the target knows a table.
func (m *mysqlTarget) stored(name change.Name) change.Name {
	if cmp.Or(m.variables["lower_case_table_names"], "0") == "0" {
		return name
	}
	return change.Name{Schema: strings.ToLower(name.Schema), Table: strings.ToLower(name.Table)}
}

func (m *mysqlTarget) checkNameCase(f *feed) {
	first := map[change.Name]change.Name{}
	for _, t := range f.Tables {
		to := f.routes().Name(t.Name)
		if other, taken := first[m.stored(to)]; taken && f.routes().Name(other) != to {
			f.add(Problem, fmt.Sprintf("%s and %s would be one table in the target, which ignores case in names", other, t.Name),
				"rename one, or add to the changefeed's tables", draft.Text("!"+draft.Pattern(t.Name)))
		}
		first[m.stored(to)] = t.Name
	}
}
