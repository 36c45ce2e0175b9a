package mysql

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

const (
	changefeedColumn = "changefeed VARBINARY(255) NOT NULL, "
	nameColumns      = "schema_name VARBINARY(256) NOT NULL, table_name VARBINARY(256) NOT NULL, "
	loadAttempts     = 5
)

var storedTables = []struct{ name, columns string }{
	{"changefeeds", changefeedColumn + "epoch BIGINT NOT NULL, token BIGINT NOT NULL, mark LONGBLOB, PRIMARY KEY (changefeed)"},
	{"checkpoints", changefeedColumn + nameColumns +
		"epoch BIGINT NOT NULL, token BIGINT NOT NULL, progress LONGBLOB, PRIMARY KEY (changefeed, schema_name, table_name)"},
	{"definitions", changefeedColumn + nameColumns + "definition LONGBLOB NOT NULL, PRIMARY KEY (changefeed, schema_name, table_name)"},
	{"intents", changefeedColumn + "ddl BINARY(32) NOT NULL, stage INT NOT NULL, evidence VARBINARY(32) NOT NULL, PRIMARY KEY (changefeed, ddl)"},
	{"deferred_indexes", nameColumns + "indexes LONGBLOB NOT NULL, PRIMARY KEY (schema_name, table_name)"},
	{"merged_tables", nameColumns + "PRIMARY KEY (schema_name, table_name)"},
	{"written_keys", "writer BIGINT UNSIGNED NOT NULL, digest BINARY(32) NOT NULL, PRIMARY KEY (writer, digest)"},
	{"own_sources", changefeedColumn + "PRIMARY KEY (changefeed)"},
	{"borrowed_collations", "schema_name VARBINARY(256) NOT NULL, collation_name VARBINARY(64) NOT NULL, PRIMARY KEY (schema_name)"},
}

// createSchema looks first, because even DDL that does nothing waits for other changefeeds' transactions.
func createSchema(ctx context.Context, c *conn) error {
	existing, err := c.column(ctx, "SELECT TABLE_NAME FROM information_schema.TABLES WHERE TABLE_SCHEMA = 'tailrace'")
	if err != nil {
		return err
	}
	if len(existing) == 0 {
		if err := c.exec(ctx, "CREATE DATABASE IF NOT EXISTS tailrace"); err != nil {
			return err
		}
	}
	for _, table := range storedTables {
		if slices.Contains(existing, table.name) {
			continue
		}
		if err := c.exec(ctx, "CREATE TABLE IF NOT EXISTS tailrace."+table.name+" ("+table.columns+") ENGINE = InnoDB ROW_FORMAT = DYNAMIC"); err != nil {
			return err
		}
	}
	return nil
}

func (s *store) load(ctx context.Context) (stored sink.Stored, err error) {
	s.pool.dropIdle()
	for range loadAttempts {
		err = s.pool.with(ctx, func(c *conn) error {
			if err := createSchema(ctx, c); err != nil {
				return fmt.Errorf("create the schema tailrace, which holds the checkpoints: %w", err)
			}
			if err := s.takeOver(ctx, c); err != nil {
				return fmt.Errorf("take over the changefeed: %w", err)
			}
			stored, err = s.readAll(ctx, c)
			return err
		})
		// A predecessor that is still running can connect again, and take locks, until it is fenced.
		if !lostLockRace(err) {
			break
		}
	}
	return stored, err
}

func (s *store) takeOver(ctx context.Context, c *conn) error {
	if err := s.pool.killPredecessors(ctx, c); err != nil {
		return err
	}
	// Counting from the clock keeps a restored target from handing out an epoch for the second time.
	epoch := max(s.epoch.Load()+1, time.Now().UnixMicro())
	if err := c.exec(ctx, fmt.Sprintf(`BEGIN; INSERT INTO tailrace.changefeeds (changefeed, epoch, token) VALUES (%s, %d, 0)
		ON DUPLICATE KEY UPDATE epoch = GREATEST(epoch + 1, %[2]d), token = 0`, s.changefeed, epoch)); err != nil {
		return err
	}
	if _, err := c.scan(ctx, "SELECT epoch FROM tailrace.changefeeds WHERE "+s.ours, &epoch); err != nil {
		return err
	}
	if err := c.exec(ctx, fmt.Sprintf(`UPDATE tailrace.checkpoints SET epoch = %d, token = 0 WHERE %s;
		DELETE FROM tailrace.checkpoints WHERE %[2]s AND progress IS NULL; COMMIT`, epoch, s.ours)); err != nil {
		return err
	}
	s.epoch.Store(epoch)
	return s.pool.killPredecessors(ctx, c)
}

func (s *store) readAll(ctx context.Context, c *conn) (sink.Stored, error) {
	var stored sink.Stored
	var encodedMark []byte
	if _, err := c.scan(ctx, "SELECT mark FROM tailrace.changefeeds WHERE "+s.ours, &encodedMark); err != nil {
		return stored, fmt.Errorf("read the mark: %w", err)
	}
	if encodedMark != nil {
		mark, err := sink.Decode[sink.Mark](encodedMark)
		if err != nil {
			return stored, fmt.Errorf("read the mark: %w", err)
		}
		stored.Mark = &mark
	}
	checkpoints, err := s.read(ctx, c, "TRUE")
	if err != nil {
		return stored, err
	}
	stored.Checkpoints = checkpoints
	s.mu.Lock()
	defer s.mu.Unlock()
	s.markToken = 0
	s.unmarked = map[change.Name]int64{}
	s.tables = make(map[change.Name]claimed, len(checkpoints))
	for _, checkpoint := range checkpoints {
		s.tables[checkpoint.Name] = claimed{definition: checkpoint.Table}
		// The next mark builds on these checkpoints too.
		s.unmarked[checkpoint.Name] = 0
	}
	return stored, nil
}

// read returns the checkpoints that meet a condition on their names.
func (s *store) read(ctx context.Context, c *conn, condition string) ([]sink.Checkpoint, error) {
	var checkpoints []sink.Checkpoint
	var name change.Name
	var progress, definition []byte
	err := c.each(ctx, `SELECT schema_name, table_name, progress, definition FROM tailrace.checkpoints
		LEFT JOIN tailrace.definitions USING (changefeed, schema_name, table_name)
		WHERE progress IS NOT NULL AND `+s.ours+" AND "+condition, func() (err error) {
		checkpoint := sink.Checkpoint{Name: name}
		checkpoint.Progress, err = sink.Decode[sink.Progress](progress)
		if err == nil && definition != nil {
			checkpoint.Table, err = sink.Decode[*change.Table](definition)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		checkpoints = append(checkpoints, checkpoint)
		return nil
	}, &name.Schema, &name.Table, &progress, &definition)
	if err != nil {
		return nil, fmt.Errorf("read checkpoints: %w", err)
	}
	return checkpoints, nil
}
