package mysql

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlconn"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

const (
	namesPerStatement = 500
	// maxBriefCalls bounds the connections that are used when many tables start, or fail, at once.
	maxBriefCalls = 8
)

// errFenced gives no cause, as only the Recover that follows can tell.
var errFenced = errors.New("the checkpoint in the target is not the one that this writer started from")

// claimed is what this process last saw committed for a table.
type claimed struct {
	token      int64
	definition *change.Table
}

// store keeps a changefeed's checkpoints in the target.
type store struct {
	pool       *pool
	changefeed string // the name, as SQL
	ours       string // the condition that selects the changefeed's rows
	briefCalls semaphore
	epoch      atomic.Int64
	lastToken  atomic.Int64

	mu        sync.Mutex
	tables    map[change.Name]claimed
	unmarked  map[change.Name]int64 // tokens committed since the last mark
	markToken int64
}

func newStore(pool *pool, changefeed string) *store {
	literal := bytesLiteral(changefeed)
	return &store{
		pool: pool, changefeed: literal, ours: "changefeed = " + literal, briefCalls: make(semaphore, maxBriefCalls),
		tables: map[change.Name]claimed{}, unmarked: map[change.Name]int64{},
	}
}

// briefly lends a connection for work on the schema tailrace alone.
func (s *store) briefly(ctx context.Context, work func(*conn) error) error {
	if err := s.briefCalls.acquire(ctx); err != nil {
		return err
	}
	defer s.briefCalls.release()
	return s.pool.with(ctx, work)
}

func (s *store) known(name change.Name) (claimed, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	state, ok := s.tables[name]
	return state, ok
}

// tokensOf returns the tokens of those tables that this process has seen committed.
func (s *store) tokensOf(names []change.Name) map[change.Name]int64 {
	tokens := make(map[change.Name]int64, len(names))
	for _, name := range names {
		if state, ok := s.known(name); ok {
			tokens[name] = state.token
		}
	}
	return tokens
}

// committed remembers checkpoints once their transaction is known to have committed.
func (s *store) committed(checkpoints []sink.Checkpoint, token int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range checkpoints {
		name := checkpoints[i].Name
		s.tables[name], s.unmarked[name] = claimed{token, checkpoints[i].Table}, token
	}
}

func namesCondition(names []change.Name) string {
	tuples := make([]string, len(names))
	for i, name := range names {
		tuples[i] = "(" + nameValues(name) + ")"
	}
	return "(schema_name, table_name) IN (" + strings.Join(tuples, ",") + ")"
}

// checkOwner fails unless this process owns the changefeed. In a transaction, it does so until the end.
func (s *store) checkOwner(ctx context.Context, c *conn) error {
	s.mu.Lock()
	markToken := s.markToken
	s.mu.Unlock()
	var epoch, token int64
	_, err := c.scan(ctx, "SELECT epoch, token FROM tailrace.changefeeds WHERE "+s.ours+" LOCK IN SHARE MODE", &epoch, &token)
	switch {
	case schemaIsGone(err):
		return fmt.Errorf("%w: %w", sink.ErrRewound, err)
	case err != nil:
		return err
	case epoch > s.epoch.Load():
		return sink.ErrSuperseded
	case epoch < s.epoch.Load() || token < markToken:
		return sink.ErrRewound
	}
	return nil
}

func schemaIsGone(err error) bool {
	number := mysqlconn.Number(err)
	return number == erUnknownDatabase || number == erNoSuchTable
}

// checkTokens fails if the target has lost a commit with one of the tokens.
func (s *store) checkTokens(ctx context.Context, c *conn, tokens map[change.Name]int64) error {
	for names := range slices.Chunk(slices.Collect(maps.Keys(tokens)), namesPerStatement) {
		stored := make(map[change.Name]int64, len(names))
		var name change.Name
		var token int64
		query := fmt.Sprintf("SELECT schema_name, table_name, token FROM tailrace.checkpoints WHERE %s AND epoch = %d AND %s",
			s.ours, s.epoch.Load(), namesCondition(names))
		if err := c.each(ctx, query, func() error { stored[name] = token; return nil }, &name.Schema, &name.Table, &token); err != nil {
			return err
		}
		for _, name := range names {
			if token, ok := stored[name]; ok && token >= tokens[name] {
				continue
			}
			// The table may have been forgotten meanwhile, and even claimed again.
			if s.stillExpects(name, tokens[name], stored) {
				return fmt.Errorf("%s: %w", name, sink.ErrRewound)
			}
		}
	}
	return nil
}

func (s *store) stillExpects(name change.Name, token int64, stored map[change.Name]int64) bool {
	state, known := s.known(name)
	_, present := stored[name]
	return known && (present || state.token == token)
}

// claim gives the tables a new token, so that no earlier writer can commit, and returns their checkpoints.
// A table without one gets a row all the same, which fences its first commit like any other.
func (s *store) claim(ctx context.Context, names []change.Name) ([]sink.Checkpoint, error) {
	var all []sink.Checkpoint
	err := s.briefly(ctx, func(c *conn) error {
		if len(names) == 0 {
			return s.checkOwner(ctx, c)
		}
		// Every retry begins here.
		if err := s.pool.checkPacketLimit(ctx, c); err != nil {
			return err
		}
		for some := range slices.Chunk(names, namesPerStatement) {
			checkpoints, err := s.claimSome(ctx, c, some)
			if err != nil {
				return err
			}
			all = append(all, checkpoints...)
		}
		return nil
	})
	return all, err
}

func (s *store) claimSome(ctx context.Context, c *conn, names []change.Name) ([]sink.Checkpoint, error) {
	if err := c.exec(ctx, "BEGIN"); err != nil {
		return nil, err
	}
	if err := s.checkOwner(ctx, c); err != nil {
		return nil, err
	}
	// Tokens only rise, so a commit that lands after this check cannot make it wrong.
	if err := s.checkTokens(ctx, c, s.tokensOf(names)); err != nil {
		return nil, err
	}
	token := s.lastToken.Add(1)
	rows := make([]string, len(names))
	for i, name := range names {
		rows[i] = fmt.Sprintf("(%s,%s,%d,%d)", s.changefeed, nameValues(name), s.epoch.Load(), token)
	}
	if err := c.exec(ctx, fmt.Sprintf(`INSERT INTO tailrace.checkpoints (changefeed, schema_name, table_name, epoch, token)
		VALUES %s ON DUPLICATE KEY UPDATE token = %d`, strings.Join(rows, ","), token)); err != nil {
		return nil, fmt.Errorf("claim checkpoints: %w", err)
	}
	checkpoints, err := s.read(ctx, c, namesCondition(names))
	if err != nil {
		return nil, err
	}
	if err := c.exec(ctx, "COMMIT"); err != nil {
		return nil, fmt.Errorf("claim checkpoints: %w", err)
	}
	s.mu.Lock()
	for _, name := range names {
		s.tables[name] = claimed{token: token}
	}
	s.mu.Unlock()
	s.committed(checkpoints, token)
	return checkpoints, nil
}

// claimNew claims those of the tables that have no row yet.
func (s *store) claimNew(ctx context.Context, names []change.Name) error {
	var fresh []change.Name
	for _, name := range names {
		if _, ok := s.known(name); !ok {
			fresh = append(fresh, name)
		}
	}
	if len(fresh) == 0 {
		return nil
	}
	_, err := s.claim(ctx, fresh)
	return err
}

// appendFence adds the condition under which the table's checkpoint is as this process left it.
func (s *store) appendFence(dst []byte, name change.Name) []byte {
	state, _ := s.known(name)
	return fmt.Appendf(dst, " WHERE %s AND %s AND epoch = %d AND token = %d", s.ours, nameCondition(name), s.epoch.Load(), state.token)
}

// encode adds the statements that store the checkpoints, and returns their token.
func (s *store) encode(ctx context.Context, e *encoder, checkpoints []sink.Checkpoint) (int64, error) {
	token := s.lastToken.Add(1)
	var text []byte
	for i := range checkpoints {
		checkpoint := &checkpoints[i]
		text = fmt.Appendf(text[:0], "UPDATE tailrace.checkpoints SET token = %d, progress = ", token)
		text = s.appendFence(sqltext.AppendString(text, sink.Encode(checkpoint.Progress)), checkpoint.Name)
		if err := e.statement(ctx, text, expectation{kind: fenceCheck, rows: 1}); err != nil {
			return 0, err
		}
		if state, _ := s.known(checkpoint.Name); state.definition == checkpoint.Table {
			continue
		}
		if checkpoint.Table == nil {
			text = fmt.Appendf(text[:0], "DELETE FROM tailrace.definitions WHERE %s AND %s", s.ours, nameCondition(checkpoint.Name))
		} else {
			text = fmt.Appendf(text[:0], `INSERT INTO tailrace.definitions (changefeed, schema_name, table_name, definition)
				VALUES (%s,%s,`, s.changefeed, nameValues(checkpoint.Name))
			text = append(sqltext.AppendString(text, sink.Encode(checkpoint.Table)), ") ON DUPLICATE KEY UPDATE definition = VALUES(definition)"...)
		}
		if err := e.statement(ctx, text, expectation{}); err != nil {
			return 0, err
		}
	}
	return token, nil
}

func (s *store) saveMark(ctx context.Context, mark sink.Mark) error {
	s.mu.Lock()
	unmarked, previous := maps.Clone(s.unmarked), s.markToken
	s.mu.Unlock()
	token := s.lastToken.Add(1)
	// Tokens between the two are those of marks whose outcome is unknown.
	update := fmt.Sprintf("BEGIN; UPDATE tailrace.changefeeds SET token = %d, mark = %s WHERE %s AND epoch = %d AND token BETWEEN %d AND %[1]d",
		token, sqltext.AppendString(nil, sink.Encode(mark)), s.ours, s.epoch.Load(), previous)
	err := s.pool.with(ctx, func(c *conn) error {
		matched, err := c.affected(ctx, update)
		if err != nil && !schemaIsGone(err) {
			return err
		}
		if matched != 1 {
			if err := s.checkOwner(ctx, c); err != nil {
				return err
			}
			return errFenced
		}
		if err := s.checkTokens(ctx, c, unmarked); err != nil {
			return err
		}
		return c.exec(ctx, "COMMIT")
	})
	if err != nil {
		return fmt.Errorf("save the mark: %w", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.markToken = max(s.markToken, token)
	maps.DeleteFunc(s.unmarked, func(name change.Name, token int64) bool {
		checked, ok := unmarked[name]
		return ok && checked == token
	})
	return nil
}

func (s *store) forget(ctx context.Context, names []change.Name) error {
	// This comes first, so that nobody takes the missing rows for a sign of a restore.
	s.mu.Lock()
	for _, name := range names {
		delete(s.tables, name)
		delete(s.unmarked, name)
	}
	s.mu.Unlock()
	err := s.briefly(ctx, func(c *conn) error {
		if err := c.exec(ctx, "BEGIN"); err != nil {
			return err
		}
		if err := s.checkOwner(ctx, c); err != nil {
			return err
		}
		for some := range slices.Chunk(names, namesPerStatement) {
			var text strings.Builder
			for _, name := range some {
				fmt.Fprintf(&text, "DELETE FROM tailrace.checkpoints WHERE %s AND %s; DELETE FROM tailrace.definitions WHERE %[1]s AND %[2]s;",
					s.ours, nameCondition(name))
			}
			if err := c.exec(ctx, text.String()); err != nil {
				return err
			}
		}
		return c.exec(ctx, "COMMIT")
	})
	if err != nil {
		return fmt.Errorf("remove checkpoints: %w", err)
	}
	return nil
}
