package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgpublish"
)

// storage is kept with a definition, to tell later whether the table's rows may have changed unlogged.
type storage struct {
	Membership uint32 `json:"membership"` // see pgpublish.Membership
	Highest    int16  `json:"highest"`    // the last column number that was ever given out
	// Versions has, by its number, the transaction that last changed a column.
	Versions map[int16]uint32 `json:"versions"`
	Files    []file           `json:"files"` // the table's, then its partitions'
	// Spellings has those of columnFacts, by their numbers.
	Spellings map[int16][]string `json:"spellings,omitempty"`
	Terms     string             `json:"terms,omitempty"` // see pgpublish.Standing
	// Truncated is the transaction that has truncated a partitioned table since.
	Truncated uint32 `json:"truncated,omitempty"`
}

type file struct {
	OID  uint32 `json:"oid"`
	Node uint32 `json:"node"`           // changes when the rows are rewritten; 0 if they are in partitions
	Link uint32 `json:"link,omitempty"` // the transaction that made it a partition
}

// storageOf fails for a damaged record, since a guess could miss a rewrite, or copy a partitioned table as empty.
func storageOf(table *change.Table) (s storage, err error) {
	var text string
	if table.Origin != nil {
		text = table.Origin.Storage
	}
	if err = json.Unmarshal([]byte(text), &s); err == nil && len(s.Files) == 0 {
		err = errors.New("it names no file")
	}
	if err != nil {
		return storage{}, untold{fmt.Errorf("the stored definition of %s is damaged (%w); run `tailrace resync`", table.Name, err)}
	}
	return s, nil
}

// attachTo returns a copy of the definition that has the storage.
func (s storage) attachTo(table *change.Table) *change.Table {
	attached, origin := *table, *table.Origin
	text, _ := json.Marshal(s) // no field can fail
	origin.Storage, attached.Origin = string(text), &origin
	return &attached
}

func (s storage) partitioned() bool { return len(s.Files) > 0 && s.Files[0].Node == 0 }

// facts are what the catalog says of a table's columns and files.
type facts struct {
	Highest int16
	Columns []columnFacts
	Files   []fileFacts
	// These are those of pgpublish.Standing.
	Terms    string `json:",omitempty"`
	Unlisted bool   `json:",omitempty"`
}

type columnFacts struct {
	Name      string
	Number    int16
	Type      uint32
	Modifier  int32
	NotNull   bool
	Default   string  `json:",omitempty"`
	Generated string  `json:",omitempty"` // attgenerated
	Missing   *string `json:",omitempty"` // the value in older rows
	Version   uint32
	// Spellings are the labels of all enums within its type, and the attributes of all composites, with their numbers.
	Spellings []string `json:",omitempty"`
}

type fileFacts struct {
	file
	Writer uint32 // the transaction that last changed its row of pg_class
	Born   bool   // it was created as a partition, and not attached
	Empty  bool
}

// spellingsQuery is part of a query in which a is a row of pg_attribute. Users' types have numbers from 16384 on.
const spellingsQuery = `CASE WHEN a.atttypid >= 16384 THEN ARRAY(
	WITH RECURSIVE types (oid) AS (
		SELECT a.atttypid UNION SELECT part.oid FROM types JOIN pg_type t ON t.oid = types.oid, LATERAL (
			VALUES (t.typbasetype), (t.typelem) UNION ALL SELECT rngsubtype FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid)
			UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0) part (oid)
		WHERE part.oid >= 16384)
	SELECT spelling FROM types JOIN pg_type t ON t.oid = types.oid, LATERAL (
		SELECT oid || ':' || enumlabel FROM pg_enum WHERE enumtypid = t.oid
		UNION ALL SELECT attrelid || '.' || attnum FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped) found (spelling)
	ORDER BY spelling COLLATE "C") END`

// factsQuery locks nothing, unless it is asked for sizes. A partitioned table has its missing values in its
// partitions. Attaching one rewrites the rows of its columns, but not those of its system columns.
const factsQuery = `
SELECT c.relnatts,
	(SELECT json_agg(json_build_object(
		'Name', a.attname, 'Number', a.attnum, 'Type', a.atttypid::int8, 'Modifier', a.atttypmod, 'NotNull', a.attnotnull,
		'Generated', a.attgenerated::text, 'Version', a.xmin::text::int8, 'Spellings', ` + spellingsQuery + `,
		'Default', (SELECT pg_get_expr(adbin, 0) FROM pg_attrdef WHERE adrelid = c.oid AND adnum = a.attnum AND a.attgenerated = ''),
		'Missing', (SELECT array_to_string(m.attmissingval, '') FROM pg_attribute m
			WHERE m.attrelid = ANY (tree.oids) AND m.attname = a.attname AND m.atthasmissing ORDER BY m.attrelid LIMIT 1)) ORDER BY a.attnum)
	FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped),
	(SELECT json_agg(json_build_object(
		'oid', l.oid::int8, 'node', l.relfilenode::int8, 'Writer', l.xmin::text::int8,
		'link', (SELECT xmin::text::int8 FROM pg_inherits WHERE inhrelid = l.oid AND l.oid <> c.oid),
		'Born', EXISTS (SELECT FROM pg_attribute own JOIN pg_attribute system ON system.attrelid = l.oid AND system.attnum = -1
			WHERE own.attrelid = l.oid AND own.attnum > 0 AND NOT own.attisdropped AND own.xmin = system.xmin AND own.cmin = system.cmin),
		'Empty', CASE WHEN $2 AND l.oid <> c.oid THEN pg_relation_size(l.oid) = 0 END) ORDER BY l.oid <> c.oid, l.oid)
	FROM pg_class l WHERE l.oid = ANY (tree.oids))
FROM pg_class c, LATERAL (SELECT ARRAY` + pgpublish.Tree + ` oids OFFSET 0) tree
WHERE c.oid = $1::oid`

// readFacts returns nil for a table that is gone.
func readFacts(ctx context.Context, conn *pgx.Conn, oid uint32, sizes bool) (*facts, error) {
	f := new(facts)
	err := conn.QueryRow(ctx, factsQuery, oid, sizes).Scan(&f.Highest, &f.Columns, &f.Files)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	return f, err
}

func (f *facts) storage(membership uint32) storage {
	s := storage{Membership: membership, Highest: f.Highest, Versions: map[int16]uint32{}, Spellings: map[int16][]string{}, Terms: f.Terms}
	for _, column := range f.Columns {
		s.Versions[column.Number] = column.Version
		if len(column.Spellings) > 0 {
			s.Spellings[column.Number] = column.Spellings
		}
	}
	for _, each := range f.Files {
		s.Files = append(s.Files, each.file)
	}
	return s
}

// column returns nil for one that is gone.
func (f *facts) column(number int16) *columnFacts {
	if f == nil {
		return nil
	}
	if i := slices.IndexFunc(f.Columns, func(column columnFacts) bool { return column.Number == number }); i >= 0 {
		return &f.Columns[i]
	}
	return nil
}

func (f *facts) filesByOID() map[uint32]fileFacts {
	files := make(map[uint32]fileFacts, len(f.Files))
	for _, each := range f.Files {
		files[each.OID] = each
	}
	return files
}
