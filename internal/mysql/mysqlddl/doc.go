// Package mysqlddl tracks table definitions through the logged statements of MySQL and MariaDB, because a
// binlog with MINIMAL metadata names no columns, signs, character sets or keys.
//
// A statement is converted to UTF-8, read into an alteration, and applied to the definition in the
// catalog in the order in which the server applies it. CREATE TABLE is an alteration of an empty table,
// and SHOW CREATE TABLE is read the same way, so both kinds of definition have one form.
//
// Invariants:
//
//  1. Every token is accounted for. Only parenthesized expressions and partition clauses are passed
//     over; any other unknown word is an error, since a wrong definition gives wrong values silently.
//  2. The server accepted the statement. So one that does not fit the tracked definition, as by dropping
//     an absent column, shows that the definition is wrong, and is an error too.
//  3. A definition holds only what SHOW CREATE TABLE shows: an integer has a Length only with ZEROFILL
//     or as TINYINT(1). Indexes are ordered by name, after the primary key, and so are foreign keys.
//  4. Definitions in the catalog are never changed; new ones may share slices with them.
package mysqlddl
