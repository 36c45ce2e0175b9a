// Package mysqlobjects finds what a MySQL or MariaDB database holds besides tables, none of which is carried.
package mysqlobjects

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/grants"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlconn"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

// Values of Object.Kind, as SHOW CREATE takes them. A routine has FUNCTION or PROCEDURE, or on MariaDB PACKAGE or PACKAGE BODY.
const (
	View    = "VIEW"
	Trigger = "TRIGGER"
	Event   = "EVENT"
)

// Object is a view, trigger, routine or event.
type Object struct {
	Kind string
	Name change.Name
	On   string // a trigger's table
}

const (
	viewsQuery    = "SELECT 'VIEW' kind, TABLE_NAME name FROM information_schema.TABLES WHERE TABLE_SCHEMA = %s AND TABLE_TYPE = 'VIEW' ORDER BY name"
	routinesQuery = "SELECT ROUTINE_TYPE kind, ROUTINE_NAME name FROM information_schema.ROUTINES WHERE ROUTINE_SCHEMA = %s ORDER BY kind, name"
	eventsQuery   = "SELECT 'EVENT' kind, EVENT_NAME name FROM information_schema.EVENTS WHERE EVENT_SCHEMA = %s ORDER BY name"
	triggersQuery = "SELECT 'TRIGGER' kind, TRIGGER_NAME name, EVENT_OBJECT_TABLE owner FROM information_schema.TRIGGERS " +
		"WHERE EVENT_OBJECT_SCHEMA = %s ORDER BY owner, ACTION_ORDER, name"
)

// List returns the objects that the user can see: views, routines, triggers in the order in which they fire, then events.
func List(ctx context.Context, db *sql.DB, databases []string) ([]Object, error) {
	return list(ctx, db, databases, viewsQuery, routinesQuery, triggersQuery, eventsQuery)
}

// Triggers is List for triggers alone.
func Triggers(ctx context.Context, db *sql.DB, databases []string) ([]Object, error) {
	return list(ctx, db, databases, triggersQuery)
}

func list(ctx context.Context, db *sql.DB, databases []string, queries ...string) (objects []Object, err error) {
	for _, query := range queries {
		for _, database := range databases {
			rows, err := mysqlconn.Records(ctx, db, fmt.Sprintf(query, sqltext.AppendString(nil, []byte(database))))
			if err != nil {
				return nil, err
			}
			for _, row := range rows {
				objects = append(objects, Object{row["kind"], change.Name{Schema: database, Table: row["name"]}, row["owner"]})
			}
		}
	}
	return objects, nil
}

// Hidden returns those of "triggers", "routines" and "events" that the server leaves out of List without a word,
// and the statements that would reveal them.
func Hidden(held *grants.Set, mariaDB bool, databases []string) (kinds, statements []string) {
	routinesOn, routinesPrivilege := change.Name{}, "SHOW_ROUTINE"
	if mariaDB {
		routinesOn, routinesPrivilege = change.Name{Schema: "mysql", Table: "proc"}, "SELECT"
	}
	seesAllRoutines := held.Has(routinesPrivilege, routinesOn) || held.Has("SELECT", change.Name{})
	var triggers, routines, events bool
	for _, database := range databases {
		name := change.Name{Schema: database}
		triggers, events = triggers || !held.Has("TRIGGER", name), events || !held.Has("EVENT", name)
		routines = routines || !seesAllRoutines && !held.Has("EXECUTE", name)
		if missing := held.Missing(name, "TRIGGER", "EVENT"); len(missing) > 0 {
			statements = append(statements, held.Statement(name, missing...))
		}
	}
	if triggers {
		kinds = append(kinds, "triggers")
	}
	if routines {
		kinds, statements = append(kinds, "routines"), append(statements, held.Statement(routinesOn, routinesPrivilege))
	}
	if events {
		kinds = append(kinds, "events")
	}
	return kinds, statements
}
