package mysql

import (
	"context"
	"fmt"
	"slices"
	"time"
	_ "time/tzdata" // for a target, and a host, that know no time zones by name

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/dialect"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlconn"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

// timeNeeds is what a statement's outcome takes from its writer's clock and time zone.
type timeNeeds struct {
	clock bool
	// anyMoment is set if stored values are converted by the zone, which may need its offset at any moment.
	anyMoment bool
	dates     []string
}

// takeOnTime sets the writer's clock and zone. Where the target refuses one, it goes on if the outcome is the same.
func (a *application) takeOnTime(ctx context.Context, translation *dialect.Translation, subjects []change.Effect) error {
	logged := a.DDL.Session
	var clockErr, zoneErr error
	if logged.Micros > 0 {
		clockErr = a.exec(ctx, fmt.Sprintf("SET timestamp = %d.%06d", logged.Micros/1e6, logged.Micros%1e6))
		if number := mysqlconn.Number(clockErr); clockErr != nil && number != erNeedsPrivilege && number != erOptionPrevents {
			return clockErr
		}
	}
	if logged.TimeZone != "" {
		zoneErr = a.exec(ctx, "SET time_zone = "+textLiteral(logged.TimeZone))
		if zoneErr != nil && mysqlconn.Number(zoneErr) != erUnknownTimeZone {
			return zoneErr
		}
	}
	if clockErr == nil && zoneErr == nil {
		return nil
	}
	needs, err := a.timeNeeds(ctx, translation, subjects)
	switch {
	case err != nil:
		return err
	case clockErr != nil && needs.clock:
		return fmt.Errorf("the statement fills rows from its writer's clock, which cannot be set: %w; relax the target's secure_timestamp, or %s", clockErr, recopyRemedy)
	case zoneErr == nil:
		return nil
	}
	offset, ok := needs.offsetIn(logged.TimeZone, time.UnixMicro(logged.Micros))
	if !ok {
		return zoneErr
	}
	return a.exec(ctx, "SET time_zone = '"+offset+"'")
}

func (a *application) timeNeeds(ctx context.Context, translation *dialect.Translation, subjects []change.Effect) (timeNeeds, error) {
	use, err := translation.TimeUse(a.DDL.Statement)
	needs := timeNeeds{dates: use.Dates}
	if err != nil || a.DDL.Kind != change.AlterTable {
		return needs, err
	}
	for _, subject := range subjects {
		if subject.From == (change.Name{}) {
			continue
		}
		occupied, err := a.anyRow(ctx, sqltext.QuoteName(subject.From))
		if err != nil {
			return needs, err
		}
		if !occupied {
			continue
		}
		before, err := a.describe(ctx, subject.From)
		if err != nil {
			return needs, err
		}
		retypes := func(kind change.Type) bool {
			return use.Redefines && (subject.Table == nil || !slices.Equal(columnsOfType(before, kind), columnsOfType(subject.Table, kind)))
		}
		generates := len(columnsOfType(before, change.Instant)) > 0 && slices.ContainsFunc(before.Columns, func(c change.Column) bool { return c.Generated })
		// A TIME that becomes a date takes today's.
		needs.clock = needs.clock || use.Clock || retypes(change.Time) ||
			use.Timestamp && (use.Redefines || a.DDL.Session.ImplicitTimestampDefaults)
		needs.anyMoment = needs.anyMoment || use.Computes || generates || retypes(change.Instant)
	}
	return needs, nil
}

func columnsOfType(table *change.Table, kind change.Type) (columns []string) {
	for _, column := range table.Columns {
		if column.Type == kind {
			columns = append(columns, fmt.Sprint(column.Name, " ", column.Scale))
		}
	}
	slices.Sort(columns)
	return columns
}

// offsetIn returns the zone's offset, such as +02:00, if it has the same one at every moment that matters.
func (n timeNeeds) offsetIn(zone string, clock time.Time) (string, bool) {
	location, err := time.LoadLocation(zone)
	if err != nil || location == time.Local {
		return "", false
	}
	clock = clock.In(location)
	if start, end := clock.ZoneBounds(); n.anyMoment && (start.Year() >= 1970 || !end.IsZero()) {
		return "", false
	}
	var moments []time.Time
	if n.clock || n.anyMoment || len(n.dates) == 0 {
		moments = append(moments, clock)
	}
	for _, date := range n.dates {
		moment, err := time.ParseInLocation(time.DateTime, date, location)
		if err != nil {
			if moment, err = time.ParseInLocation(time.DateOnly, date, location); err != nil {
				return "", false
			}
		}
		// Near a change of offset, a local time may be missing or occur twice.
		moments = append(moments, moment.Add(-2*time.Hour), moment.Add(2*time.Hour))
	}
	_, offset := moments[0].Zone()
	differs := func(moment time.Time) bool { _, other := moment.Zone(); return other != offset }
	return moments[0].Format("-07:00"), offset%60 == 0 && !slices.ContainsFunc(moments, differs)
}
