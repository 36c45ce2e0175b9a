package cutover

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/mysql/grants"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlconn"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlobjects"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

const (
	createHeading = `-- The source's views, routines, triggers and events. Apply this to the target before it takes writes:
--   mysql --comments --binary-mode < THIS_FILE
-- It may be applied again. Each DEFINER must have an account there, and events start to run at once.
`
	retireHeading = `-- Apply this to the old source before a changefeed writes back into it.
-- Its triggers and events would repeat what the new source's have already done.
`
)

// Scripts are statements for the mysql client, for what a changefeed does not carry.
type Scripts struct {
	// Create makes the objects on the target, and Retire drops those that write by themselves from the source.
	Create, Retire string
	// Untranslated counts what Create only names, beside the Objects that it makes.
	Objects, Untranslated int
}

// definition is an object, and the settings under which it was made.
type definition struct {
	mysqlobjects.Object
	text, sqlMode, collation, timeZone string
}

// readScripts covers the source's databases that the filter may match, but for triggers on tables that it does not.
// It fails if the user cannot see all of that.
func readScripts(ctx context.Context, db *sql.DB, filter config.TableFilter) (Scripts, error) {
	objects, err := listObjects(ctx, db, filter)
	if err != nil {
		return Scripts{}, err
	}
	var views, routines, active []definition
	for _, object := range objects {
		if object.Kind == mysqlobjects.Trigger && !filter.Match(object.Name.Schema, object.On) {
			continue
		}
		d, err := readDefinition(ctx, db, object)
		if err != nil {
			return Scripts{}, fmt.Errorf("%s %s: %w", strings.ToLower(object.Kind), object.Name, err)
		}
		switch object.Kind {
		case mysqlobjects.View:
			views = append(views, d)
		case mysqlobjects.Trigger, mysqlobjects.Event:
			active = append(active, d)
		default:
			routines = append(routines, d)
		}
	}
	// A view needs the functions that it calls to exist.
	all := slices.Concat(routines, inOrderOfUse(views), active)
	var create, retire strings.Builder
	create.WriteString(createHeading + "SET NAMES utf8mb4;\n")
	for _, d := range all {
		d.writeCreate(&create)
	}
	retire.WriteString(retireHeading + "SET NAMES utf8mb4;\n")
	for _, d := range active {
		retire.WriteString(d.drop())
	}
	return Scripts{Create: create.String(), Retire: retire.String(), Objects: len(all)}, nil
}

func listObjects(ctx context.Context, db *sql.DB, filter config.TableFilter) ([]mysqlobjects.Object, error) {
	server, err := identify(ctx, db)
	if err != nil {
		return nil, err
	}
	rows, err := mysqlconn.Records(ctx, db, "SELECT SCHEMA_NAME name FROM information_schema.SCHEMATA ORDER BY name")
	if err != nil {
		return nil, err
	}
	var databases []string
	for _, row := range rows {
		if filter.MayMatchSchema(row["name"]) {
			databases = append(databases, row["name"])
		}
	}
	held, err := grants.Read(ctx, db)
	if err != nil {
		return nil, err
	}
	objects, err := mysqlobjects.List(ctx, db, databases)
	if err != nil {
		return nil, err
	}
	hidden, statements := mysqlobjects.Hidden(held, server.MariaDB, databases)
	for _, object := range objects {
		if object.Kind == mysqlobjects.View && !held.Has("SHOW VIEW", object.Name) {
			hidden, statements = append(hidden, "views"), append(statements, held.Statement(object.Name.Database(), "SHOW VIEW"))
		}
	}
	if len(hidden) > 0 {
		return nil, fmt.Errorf("the source hides its %s from this user; run this there:\n  %s",
			strings.Join(slices.Compact(hidden), ", "), strings.Join(slices.Compact(statements), "\n  "))
	}
	return objects, nil
}

func readDefinition(ctx context.Context, db *sql.DB, object mysqlobjects.Object) (definition, error) {
	d := definition{Object: object}
	rows, err := mysqlconn.Records(ctx, db, "SHOW CREATE "+object.Kind+" "+sqltext.QuoteName(object.Name))
	if err != nil {
		return d, err
	}
	for _, row := range rows {
		d.sqlMode, d.collation, d.timeZone = row["sql_mode"], row["collation_connection"], row["time_zone"]
		for column, value := range row {
			if strings.HasPrefix(column, "Create ") || column == "SQL Original Statement" {
				d.text = value
			}
		}
	}
	if d.text == "" {
		return d, errors.New("the source hides its text; GRANT SHOW_ROUTINE ON *.*, or on MariaDB SELECT ON mysql.proc, to the source's user")
	}
	return d, nil
}

// inOrderOfUse puts each view after those that it reads, which its text names in full.
func inOrderOfUse(views []definition) (ordered []definition) {
	placed := map[change.Name]bool{}
	var place func(view definition)
	place = func(view definition) {
		if placed[view.Name] {
			return
		}
		placed[view.Name] = true
		for _, other := range views {
			if strings.Contains(view.text, sqltext.QuoteName(other.Name)) {
				place(other)
			}
		}
		ordered = append(ordered, view)
	}
	for _, view := range views {
		place(view)
	}
	return ordered
}

func (d definition) drop() string {
	return "DROP " + d.Kind + " IF EXISTS " + sqltext.QuoteName(d.Name) + ";\n"
}

func (d definition) writeCreate(script *strings.Builder) {
	literal := func(text string) []byte { return sqltext.AppendString(nil, []byte(text)) }
	fmt.Fprintf(script, "\nUSE %s;\nSET sql_mode = %s, collation_connection = %s", sqltext.Quote(d.Name.Schema), literal(d.sqlMode), literal(d.collation))
	if d.timeZone != "" {
		fmt.Fprintf(script, ", time_zone = %s", literal(d.timeZone))
	}
	delimiter := "//"
	for strings.Contains(d.text, delimiter) {
		delimiter += "/"
	}
	// The text may end in a comment, so the delimiter has a line of its own.
	fmt.Fprintf(script, ";\n%sDELIMITER %s\n%s\n%[2]s\nDELIMITER ;\n", d.drop(), delimiter, d.text)
}
