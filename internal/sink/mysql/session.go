package mysql

import (
	"cmp"
	"context"
	"fmt"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/dialect"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlconn"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlddl"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

func sourceOf(logged change.Session) dialect.Server {
	return dialect.Server{MariaDB: logged.MariaDB, Version: logged.ServerVersion}
}

// runAsLogged runs the statement under its writer's settings, and leaves the connection with them.
func (a *application) runAsLogged(ctx context.Context, subjects []change.Effect, algorithm string) error {
	translation, err := a.translation(ctx)
	if err != nil {
		return err
	}
	translation.Algorithm = algorithm
	statement, err := translation.Translate(a.DDL.Statement)
	if err != nil {
		return err
	}
	if err := a.useLoggedDatabase(ctx); err != nil {
		return err
	}
	var created *change.Effect
	if a.DDL.Kind == change.CreateTable && len(subjects) > 0 {
		created = &subjects[0]
	}
	if err := a.takeDefinitionsAsGiven(ctx, created != nil && !hasPrimaryKey(created.Table)); err != nil {
		return err
	}
	if err := a.setExplicitTimestampDefaults(ctx, !a.DDL.Session.ImplicitTimestampDefaults); err != nil {
		return err
	}
	if err := a.takeOnTime(ctx, translation, subjects); err != nil {
		return err
	}
	if err := a.takeOnSettings(ctx, translation); err != nil {
		return fmt.Errorf("take on the writer's settings: %w", err)
	}
	a.sent = true
	return a.runDDL(ctx, statement)
}

// useLoggedDatabase may do nothing: a statement that names its tables in full does not need the default
// database, and one that does will say so.
func (a *application) useLoggedDatabase(ctx context.Context) error {
	if a.DDL.Session.Database == "" {
		return nil
	}
	err := a.exec(ctx, "USE "+sqltext.Quote(a.DDL.Session.Database))
	if number := mysqlconn.Number(err); number == erUnknownDatabase || number == erDatabaseAccessDenied {
		return nil
	}
	return err
}

func (a *application) translation(ctx context.Context) (*dialect.Translation, error) {
	logged, t := a.DDL.Session, a.target
	translation := &dialect.Translation{
		Source: sourceOf(logged), Target: t.server.Load().Server, SQLMode: logged.SQLMode,
		Collations: t.collations, Implied: t.mappedDefaults(),
	}
	var err error
	if translation.Charset, _, err = loggedCollation(logged.ClientCollation); err != nil {
		return nil, err
	}
	translation.Implied["utf8mb4"], err = a.impliedForUTF8MB4(ctx)
	return translation, err
}

// impliedForUTF8MB4 returns the collation to spell out for utf8mb4, or nothing if the connection can be made to imply it.
func (a *application) impliedForUTF8MB4(ctx context.Context) (string, error) {
	logged := a.DDL.Session
	_, collation, err := loggedCollation(logged.UTF8MB4Collation)
	switch {
	case err != nil || !namesUTF8MB4.Match(a.DDL.Statement):
		return "", err
	case collation != "":
	case logged.MariaDB || logged.ServerVersion != 0 && logged.ServerVersion < 80000:
		collation = "utf8mb4_general_ci"
	default:
		collation = "utf8mb4_0900_ai_ci"
	}
	collation = a.target.collations.Map(collation)
	// The variable also reaches expressions, but takes only two values, and on some servers a privilege.
	switch err := a.setIfDifferent(ctx, "default_collation_for_utf8mb4", textLiteral(collation)); {
	case err == nil && !a.target.server.Load().MariaDB:
		return "", nil
	case err != nil && mysqlconn.Number(err) == 0:
		return "", err
	}
	return collation, nil
}

// takeOnSettings comes last, as it changes how the server reads statements.
func (a *application) takeOnSettings(ctx context.Context, translation *dialect.Translation) error {
	logged := a.DDL.Session
	mode, err := translation.TargetMode()
	if err != nil {
		return fmt.Errorf("%w; %s", err, recopyRemedy)
	}
	charset, collation, err := loggedCollation(logged.ConnectionCollation)
	if err != nil {
		return err
	}
	if collation != "" {
		err := a.exec(ctx, "SET collation_connection = '"+a.target.collations.Map(collation)+"'")
		if mysqlconn.Number(err) == erUnknownCollation {
			// A column's own collation wins over the connection's, which so decides only between two literals.
			err = a.exec(ctx, "SET character_set_connection = '"+charset+"'")
		}
		if err != nil {
			return err
		}
	}
	return a.exec(ctx, fmt.Sprintf("SET sql_mode = %d, auto_increment_increment = %d, auto_increment_offset = %d, character_set_client = '%s'",
		mode, max(logged.AutoIncrementIncrement, 1), max(logged.AutoIncrementOffset, 1), cmp.Or(translation.Charset, "utf8mb4")))
}

// loggedCollation returns nothing for one that was not logged.
func loggedCollation(id uint16) (charset, collation string, err error) {
	if id == 0 {
		return "", "", nil
	}
	charset, collation, ok := mysqlddl.CollationByID(id)
	if !ok {
		return "", "", fmt.Errorf("the statement was written under collation number %d, which is unknown", id)
	}
	return charset, collation, nil
}
