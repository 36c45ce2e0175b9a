package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/binlog"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlddl"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlwire"
)

const copyAgain = "copy the table again"

var errLoadData = errors.New("LOAD DATA was logged as a statement, without its rows; " +
	"set binlog_format=ROW for every writer and " + copyAgain)

// apply passes on an event that may change tables. undone says that the writer rolled it back.
func (r *reader) apply(ctx context.Context, event *binlog.Event, undone bool) error {
	switch {
	case event.Type.HoldsRows():
		return r.applyRows(event, undone)
	case event.Type == binlog.TableMapEvent:
		if err := r.tables.add(event.Body, r.handler); err != nil {
			return r.damaged(event, err)
		}
		return nil
	case event.Type == binlog.QueryEvent || event.Type == binlog.ExecuteLoadEvent:
		return r.applyStatement(ctx, event)
	case event.Type == binlog.IncidentEvent:
		message := mysqlwire.Cursor{Rest: event.Body}
		message.Bytes(2) // the kind of incident, of which there is one
		return r.faultAll(fmt.Errorf("the server reports that changes are missing from its log (%q); %s",
			message.Bytes(message.Uint(1)), copyAgain))
	}
	return r.faultAll(fmt.Errorf("the log has an event of the unknown type %d, which may change any table; "+
		"upgrade Tailrace, or %s", event.Type, copyAgain))
}

func (r *reader) applyRows(event *binlog.Event, undone bool) error {
	var rows binlog.Rows
	if err := rows.Parse(event); err != nil {
		return r.damaged(event, err)
	}
	mapped := r.tables.byID[rows.TableID]
	if rows.EndsStatement() {
		r.tables.trim()
	}
	switch {
	case mapped == nil && !rows.More(): // only marks the end of a statement
		return nil
	case mapped == nil:
		return r.damaged(event, errors.New("rows without a table map"))
	case mapped.table == nil, undone && rollsBack(mapped.table), r.faulted[mapped.name]:
		return nil
	case mapped.mismatch != nil:
		return r.fault([]change.Name{mapped.name}, fmt.Errorf("its rows do not fit its tracked definition (%w), "+
			"as after DDL that was kept out of the log; %s", mapped.mismatch, copyAgain))
	}
	r.delivered = true
	for index := uint32(0); rows.More(); index++ {
		before, after, err := mapped.decoder.Next(&rows, r.before.Bytes[:0], r.after.Bytes[:0])
		if err != nil {
			return r.fault([]change.Name{mapped.name}, explainRows(err))
		}
		r.before.Set(before)
		r.after.Set(after)
		r.row = change.Row{
			Table: mapped.table, Op: rows.Op, Offset: event.Offset, Index: index, NoForeignKeyChecks: rows.NoHiddenCascades(),
		}
		if rows.Op != change.Insert {
			r.row.Before = before
		}
		if rows.Op != change.Delete {
			r.row.After = after
		}
		if err := r.handler.Row(&r.row); err != nil {
			return err
		}
		r.row.Before, r.row.After = nil, nil
		r.before.Trim()
		r.after.Trim()
	}
	return nil
}

func explainRows(err error) error {
	if errors.Is(err, binlog.ErrReducedImage) {
		return fmt.Errorf("%w; set binlog_row_image=FULL for every writer and %s", err, copyAgain)
	}
	return fmt.Errorf("a row cannot be decoded (%w); %s", err, copyAgain)
}

// rollsBack reports whether the table's engine undoes a change when its transaction does.
func rollsBack(table *change.Table) bool {
	return !slices.Contains([]string{"myisam", "aria", "mrg_myisam", "memory", "csv", "archive"}, table.Engine)
}

func (r *reader) applyStatement(ctx context.Context, event *binlog.Event) error {
	var query binlog.Query
	if err := query.Parse(event); err != nil {
		return r.damaged(event, err)
	}
	status, err := query.Status(r.server.mariaDB)
	if err != nil {
		return r.damaged(event, err)
	}
	if status.Tentative {
		return nil
	}
	status.ServerVersion = r.stream.ServerVersion
	settings := mysqlddl.Settings{Session: status.Session, LowerCaseNames: r.server.lowerCaseNames, IfExists: status.IfExists}
	ddl, err := mysqlddl.Interpret(slices.Clone(query.Statement), settings, r.handler)
	unsupported, named := errors.AsType[*mysqlddl.Unsupported](err)
	switch {
	case named:
		return r.fault(unsupported.Names, unsupported.Cause)
	case event.Type == binlog.ExecuteLoadEvent:
		return r.faultAll(errLoadData)
	case err != nil:
		return r.faultAll(fmt.Errorf("a statement cannot be understood (%w); %s", err, copyAgain))
	case ddl == nil:
		return nil
	case query.ErrorNumber != 0:
		return r.fault(changedBy(ddl), fmt.Errorf("DDL failed part-way on the source, with MySQL error %d; %s",
			query.ErrorNumber, copyAgain))
	}
	if ddl.Session.TimeZone == "SYSTEM" {
		if ddl.Session.TimeZone, err = r.driver.systemZone(ctx, event.Seconds); err != nil {
			return err
		}
	}
	r.hasDDL = true
	return r.handler.DDL(ddl)
}

func changedBy(ddl *change.DDL) (names []change.Name) {
	for _, effect := range ddl.Effects {
		if !effect.Bystander {
			names = append(names, effect.Name)
		}
	}
	return names
}

// systemZone returns the offset of the server's own time zone at a moment. On a target, SYSTEM is another zone.
func (d *driver) systemZone(ctx context.Context, unixSeconds uint32) (zone string, err error) {
	err = d.control.with(ctx, func(conn *mysqlwire.Conn) error {
		row, err := conn.Row(fmt.Sprintf(
			"SELECT TIMESTAMPDIFF(MINUTE, FROM_UNIXTIME(%[1]d), CONVERT_TZ(FROM_UNIXTIME(%[1]d), '+00:00', 'SYSTEM'))",
			unixSeconds), 1)
		if err != nil {
			return err
		}
		minutes, err := strconv.Atoi(row[0])
		sign := '+'
		if minutes < 0 {
			sign, minutes = '-', -minutes
		}
		zone = fmt.Sprintf("%c%02d:%02d", sign, minutes/60, minutes%60)
		return err
	})
	if err != nil {
		return "", fmt.Errorf("find the server's time zone: %w", err)
	}
	return zone, nil
}

// fault stops those of the tables that this transaction has not yet stopped.
func (r *reader) fault(names []change.Name, cause error) error {
	var fresh []change.Name
	for _, name := range names {
		if !r.faulted[name] {
			r.faulted[name] = true
			fresh = append(fresh, name)
		}
	}
	if len(fresh) == 0 {
		return nil
	}
	return r.handler.Fault(fresh, cause)
}

func (r *reader) faultAll(cause error) error {
	var names []change.Name
	for table := range r.handler.Tables {
		if !table.Name.IsDatabase() {
			names = append(names, table.Name)
		}
	}
	slices.SortFunc(names, change.Name.Compare)
	return r.fault(names, cause)
}
