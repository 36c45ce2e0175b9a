package mysql

import (
	"cmp"
	"context"
	"fmt"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlconn"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

const databaseLockSeconds = 60

// database is one whose default collation, and existence, no other definer changes for now.
type database struct {
	*definer
	name string
	// collation is empty while the database does not exist.
	collation string
}

// inDatabase runs work under the database's lock. All changefeeds share it, so its holder is never killed.
func (d *definer) inDatabase(ctx context.Context, name string, work func(*database) error) error {
	lock := "tailrace:" + digest("database", name)
	taken, err := d.tryLock(ctx, lock, databaseLockSeconds)
	if err != nil {
		return err
	}
	if !taken {
		return fmt.Errorf("other DDL has kept database %s busy for %d seconds", name, databaseLockSeconds)
	}
	db := &database{definer: d, name: name}
	if _, err := d.scan(ctx, "SELECT DEFAULT_COLLATION_NAME FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = "+textLiteral(name), &db.collation); err != nil {
		return err
	}
	if err := db.returnBorrowed(ctx); err != nil {
		return err
	}
	if err := work(db); err != nil {
		return err
	}
	return d.exec(ctx, "DO RELEASE_LOCK('"+lock+"')")
}

// create makes the database if it is missing. Without a collation it gets the server's.
func (db *database) create(ctx context.Context, collation string) error {
	if db.collation != "" {
		return nil
	}
	collation = db.target.collations.Map(collation)
	statement := "CREATE DATABASE IF NOT EXISTS " + sqltext.Quote(db.name)
	if collation != "" {
		statement += " COLLATE " + sqltext.Quote(collation)
	}
	if err := db.exec(ctx, statement); err != nil {
		return fmt.Errorf("create database %s: %w", db.name, withRemedy(err))
	}
	_, err := db.scan(ctx, "SELECT DEFAULT_COLLATION_NAME FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = "+textLiteral(db.name), &db.collation)
	return err
}

// setCollation also creates the database. Without a collation, that is all it does.
func (db *database) setCollation(ctx context.Context, collation string) error {
	return db.setOwnCollation(ctx, db.target.collations.Map(collation))
}

// setOwnCollation takes a collation that is already in the target's terms.
func (db *database) setOwnCollation(ctx context.Context, collation string) error {
	if err := db.create(ctx, collation); err != nil || collation == "" || collation == db.collation || db.target.isSources(db.name) {
		return err
	}
	// While this waits for open transactions in the database, every new statement there waits for it.
	if err := db.exec(ctx, "SET lock_wait_timeout = 1"); err != nil {
		return err
	}
	err := db.exec(ctx, "ALTER DATABASE "+sqltext.Quote(db.name)+" COLLATE "+sqltext.Quote(collation))
	if mysqlconn.Number(err) == erLockWaitTimeout {
		err = fmt.Errorf("%w; this is tried again, and succeeds once no transaction in that database stays open", err)
	}
	if err := cmp.Or(err, db.exec(ctx, "SET lock_wait_timeout = "+ddlLockWaitSeconds)); err != nil {
		return fmt.Errorf("change the collation of database %s: %w", db.name, withRemedy(err))
	}
	db.collation = collation
	return nil
}

// withCollation runs work while the database has the default that it had at the source at that moment.
func (db *database) withCollation(ctx context.Context, collation string, work func() error) error {
	if err := db.create(ctx, collation); err != nil {
		return err
	}
	if collation == "" || db.target.collations.Map(collation) == db.collation {
		return work()
	}
	if err := db.exec(ctx, fmt.Sprintf("INSERT INTO tailrace.borrowed_collations (schema_name, collation_name) VALUES (%s, %s)",
		bytesLiteral(db.name), bytesLiteral(db.collation))); err != nil {
		return err
	}
	err := db.setCollation(ctx, collation)
	if err == nil {
		err = work()
	}
	if returned := db.returnBorrowed(ctx); err == nil {
		err = returned
	}
	return err
}

// returnBorrowed undoes withCollation, also one that a crash cut short.
func (db *database) returnBorrowed(ctx context.Context) error {
	row := " FROM tailrace.borrowed_collations WHERE schema_name = " + bytesLiteral(db.name)
	var own string
	if found, err := db.scan(ctx, "SELECT collation_name"+row, &own); !found {
		return err
	}
	if db.collation != "" {
		if err := db.setOwnCollation(ctx, own); err != nil {
			return err
		}
	}
	return db.exec(ctx, "DELETE"+row)
}

// dropIfEmpty spares what is not the changefeed's, and the tables of a later database of the same name.
func (db *database) dropIfEmpty(ctx context.Context) error {
	if db.target.isSources(db.name) {
		return nil
	}
	var occupied bool
	if _, err := db.scan(ctx, fmt.Sprintf(`SELECT EXISTS (SELECT 1 FROM information_schema.TABLES WHERE TABLE_SCHEMA = %s)
		OR EXISTS (SELECT 1 FROM information_schema.ROUTINES WHERE ROUTINE_SCHEMA = %[1]s)
		OR EXISTS (SELECT 1 FROM information_schema.EVENTS WHERE EVENT_SCHEMA = %[1]s)`, textLiteral(db.name)), &occupied); err != nil {
		return err
	}
	if occupied {
		db.target.log.Info("the source dropped a database; the target keeps it, as it is not empty", zap.String("database", db.name))
		return nil
	}
	if err := db.exec(ctx, "DROP DATABASE IF EXISTS "+sqltext.Quote(db.name)); err != nil {
		return fmt.Errorf("drop database %s: %w", db.name, err)
	}
	return nil
}
