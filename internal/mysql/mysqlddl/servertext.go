package mysqlddl

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// The server logs a CREATE TABLE of its own in place of one that has a query, is LIKE a temporary table, or
// is given an invisible primary key. That text is in UTF-8 and has backslash escapes, whatever the logged
// settings say.

const startTransaction = " START TRANSACTION"

var (
	serverLayout = regexp.MustCompile(`^CREATE (?:OR REPLACE )?TABLE [^\n]+ \(\n  [^ ](?s:.*)\n\)`)
	generatedKey = regexp.MustCompile("^[^\n]+\n  [`\"]?my_row_id[`\"]? bigint unsigned NOT NULL AUTO_INCREMENT /\\*!80023 INVISIBLE \\*/,\n")
	hasQuery     = regexp.MustCompile(`\n\)[^\n']*` + startTransaction)
)

// ParseCreate reads the text of SHOW CREATE TABLE, as given to a UTF-8 connection with an empty sql_mode.
// It sets neither Create nor DatabaseCollation.
//
// A version from 10.0 to 19.9 is taken for MariaDB's. Members are as the text has them: see [RestoreCreate].
func ParseCreate(name change.Name, create []byte, serverVersion int) (*change.Table, error) {
	b, err := parseShown(name, create, serverVersion)
	if err != nil {
		return nil, err
	}
	return b.result, nil
}

func parseShown(name change.Name, create []byte, serverVersion int) (*builder, error) {
	settings := &Settings{Session: change.Session{Database: name.Schema, ServerVersion: serverVersion, MariaDB: serverVersion/100000 == 1}}
	p := newParser(string(create), settings)
	p.shown = true
	p.expect("CREATE", "TABLE")
	p.tableName()
	a := &alteration{table: name, newName: name}
	p.tableBody(a)
	err := p.finish()
	untracked := func(change.Name) *change.Table { return nil }
	b := &builder{alteration: a, settings: settings, shown: true, old: new(change.Table), tracked: untracked}
	if err == nil {
		_, err = b.build()
	}
	if err != nil {
		return nil, fmt.Errorf("read the definition of %s: %w", name, err)
	}
	return b, nil
}

// adoptServerText corrects the settings for a statement that the server composed, so that they also serve
// to replay it. It fails if the statement may or may not be one, and that matters.
func adoptServerText(statement []byte, s *Settings) (composed bool, err error) {
	if !serverLayout.Match(statement) || !isUTF8(s.clientCharset()) && !utf8.Valid(statement) {
		return false, nil
	}
	recode := !isUTF8(s.clientCharset()) && !isASCII(statement)
	escape := s.mode(modeNoBackslashEscapes) && bytes.IndexByte(statement, '\\') >= 0
	if !generatedKey.Match(statement) && !hasQuery.Match(statement) {
		if recode || escape {
			return false, fmt.Errorf("%w whether the server or the client wrote its text, which they encode differently", errUnclear)
		}
		return false, nil
	}
	if recode {
		s.ClientCollation, s.ConnectionCollation = utf8mb4GeneralID, utf8mb4GeneralID
	}
	if escape {
		s.SQLMode &^= modeNoBackslashEscapes
	}
	return true, nil
}

// mayHideCharset reports whether a statement looks like the server's text for CREATE TABLE ... LIKE a
// temporary table. That names the model's engine but omits its default character set, which need not be
// the database's.
func mayHideCharset(statement []byte, a *alteration) bool {
	return a.engine != "" && a.defaults == textOptions{} && a.startTransaction == 0 &&
		serverLayout.Match(statement) && bytes.Contains(statement, []byte("\n) ENGINE=")) && !generatedKey.Match(statement)
}

// portableModes are ANSI and MariaDB's modes from POSTGRESQL to MYSQL40, under which the server's text leaves out
// character sets, AUTO_INCREMENT, partitions or other options.
const portableModes = 1<<19 - 1<<8

// mayHideOptions reports whether a statement looks like the server's text under one of those modes.
func mayHideOptions(statement []byte, a *alteration, s *Settings) bool {
	return s.SQLMode&portableModes != 0 && a.defaults == textOptions{} && serverLayout.Match(statement)
}

// withoutStartTransaction removes that option, given the decoded text before it. Other options may follow.
func withoutStartTransaction(statement []byte, before string) []byte {
	parts := bytes.Split(statement, []byte(startTransaction))
	at := strings.Count(before, startTransaction) + 1
	if !strings.HasSuffix(before, " ") || at >= len(parts) {
		return statement
	}
	separator := []byte(startTransaction)
	return append(bytes.Join(parts[:at], separator), bytes.Join(parts[at:], separator)...)
}
