package binlog

import (
	"fmt"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlwire"
)

// The column types of a table map.
const (
	typeTiny              = 1
	typeShort             = 2
	typeLong              = 3
	typeFloat             = 4
	typeDouble            = 5
	typeOldInstant        = 7
	typeLongLong          = 8
	typeInt24             = 9
	typeDate              = 10
	typeOldTime           = 11
	typeOldDateTime       = 12
	typeYear              = 13
	typeVarChar           = 15
	typeBit               = 16
	typeTimestamp2        = 17
	typeDateTime2         = 18
	typeTime2             = 19
	typeCompressedBlob    = 140
	typeCompressedVarChar = 141
	typeVector            = 242
	typeJSON              = 245
	typeDecimal           = 246
	typeEnum              = 247
	typeSet               = 248
	typeBlob              = 252
	typeString            = 254
	typeGeometry          = 255
)

// The optional fields of a table map that are checked.
const (
	fieldSignedness      = 1
	fieldCommonCollation = 2
	fieldCollations      = 3
	fieldNames           = 4
	fieldSetMembers      = 5
	fieldEnumMembers     = 6
)

const tableIDSize = 6

var presentKinds = map[uint8]uint8{typeOldInstant: typeTimestamp2, typeOldDateTime: typeDateTime2, typeOldTime: typeTime2}

// loggedColumn is what a table map says of a column.
type loggedColumn struct {
	kind uint8
	// size is the most bytes of a string, the bits of a BIT, the digits of a DECIMAL, the bytes of an ENUM or
	// SET, or the bytes that hold the length of a blob.
	size      int
	scale     int
	signKnown bool
	unsigned  bool
	collation uint64   // zero if not logged
	name      string   // empty if not logged
	members   []string // in the column's character set; nil if not logged
	// These are MariaDB's. An old time has the kind of the present format, and no logged scale.
	compressed, oldTime bool
}

// TableID returns the number by which a table map and its rows events refer to each other.
func TableID(body []byte) uint64 { return mysqlwire.LittleEndian(body[:min(len(body), tableIDSize)]) }

// TableName returns the table that a table map describes.
func TableName(body []byte) (change.Name, error) {
	cursor := mysqlwire.Cursor{Rest: body}
	name := readTableName(&cursor)
	if cursor.Short || name.IsDatabase() {
		return change.Name{}, ErrMalformed
	}
	return name, nil
}

func readTableName(cursor *mysqlwire.Cursor) (name change.Name) {
	cursor.Bytes(tableIDSize + 2) // and flags
	name.Schema = string(cursor.Counted())
	cursor.Bytes(1)
	name.Table = string(cursor.Counted())
	cursor.Bytes(1)
	return name
}

func parseColumns(body []byte, mariaDB bool) ([]loggedColumn, error) {
	cursor := mysqlwire.Cursor{Rest: body}
	readTableName(&cursor)
	kinds := cursor.Counted()
	details := mysqlwire.Cursor{Rest: cursor.Counted()}
	cursor.Bytes(bitmapSize(len(kinds))) // which are nullable
	columns := make([]loggedColumn, len(kinds))
	for i, kind := range kinds {
		if err := columns[i].readDetails(kind, &details); err != nil {
			return nil, fmt.Errorf("column %d: %w", i+1, err)
		}
	}
	for len(cursor.Rest) > 0 {
		field := cursor.Uint(1)
		value := mysqlwire.Cursor{Rest: cursor.Counted()}
		if readOptionalField(field, &value, columns, mariaDB); value.Short {
			return nil, ErrMalformed
		}
	}
	if cursor.Short || details.Short || len(columns) == 0 {
		return nil, ErrMalformed
	}
	return columns, nil
}

func (c *loggedColumn) readDetails(kind uint8, details *mysqlwire.Cursor) error {
	c.kind = kind
	switch kind {
	case typeTiny, typeShort, typeInt24, typeLong, typeLongLong, typeDate, typeYear:
	case typeFloat, typeDouble, typeBlob, typeGeometry, typeJSON, typeVector:
		c.size = int(details.Uint(1))
	case typeTimestamp2, typeDateTime2, typeTime2:
		c.scale = int(details.Uint(1))
	case typeOldInstant, typeOldDateTime, typeOldTime:
		c.kind, c.oldTime = presentKinds[kind], true
	case typeCompressedBlob:
		c.kind, c.compressed, c.size = typeBlob, true, int(details.Uint(1))
	case typeCompressedVarChar:
		c.kind, c.compressed, c.size = typeVarChar, true, int(details.Uint(2))-1 // less its header
	case typeVarChar:
		c.size = int(details.Uint(2))
	case typeBit:
		c.size = int(details.Uint(1))
		c.size += 8 * int(details.Uint(1))
	case typeDecimal:
		c.size = int(details.Uint(1))
		c.scale = int(details.Uint(1))
	case typeString:
		// The first byte is the real type, with two of its set bits flipped to extend the size.
		const borrowed = 0x30
		first := uint8(details.Uint(1))
		c.kind = first | borrowed
		c.size = int(^first&borrowed)<<4 | int(details.Uint(1))
		if c.kind != typeString && c.kind != typeEnum && c.kind != typeSet {
			return ErrMalformed
		}
	default:
		return fmt.Errorf("the log has the unknown type %d", kind)
	}
	return nil
}

func readOptionalField(field uint64, value *mysqlwire.Cursor, columns []loggedColumn, mariaDB bool) {
	switch field {
	case fieldSignedness:
		var signs uint64
		for i, column := range ofKinds(columns,
			typeTiny, typeShort, typeInt24, typeLong, typeLongLong, typeYear, typeFloat, typeDouble, typeDecimal) {
			if i%8 == 0 {
				signs = value.Uint(1)
			}
			column.signKnown, column.unsigned = true, signs&(0x80>>(i%8)) != 0
		}
	case fieldCommonCollation:
		texts, common := textColumns(columns, mariaDB), value.Packed()
		for _, column := range texts {
			column.collation = common
		}
		for len(value.Rest) > 0 {
			if place, collation := value.Packed(), value.Packed(); place < uint64(len(texts)) {
				texts[place].collation = collation
			}
		}
	case fieldCollations:
		for _, column := range textColumns(columns, mariaDB) {
			column.collation = value.Packed()
		}
	case fieldNames:
		for i := range columns {
			columns[i].name = string(value.Counted())
		}
	case fieldSetMembers:
		readMembers(value, ofKinds(columns, typeSet))
	case fieldEnumMembers:
		readMembers(value, ofKinds(columns, typeEnum))
	}
}

func readMembers(value *mysqlwire.Cursor, columns []*loggedColumn) {
	for _, column := range columns {
		for count := value.Packed(); count > 0 && !value.Short; count-- {
			column.members = append(column.members, string(value.Counted()))
		}
	}
}

func textColumns(columns []loggedColumn, mariaDB bool) []*loggedColumn {
	if mariaDB {
		return ofKinds(columns, typeString, typeVarChar, typeBlob, typeGeometry)
	}
	return ofKinds(columns, typeString, typeVarChar, typeBlob, typeVector)
}

func ofKinds(columns []loggedColumn, kinds ...uint8) (chosen []*loggedColumn) {
	for i := range columns {
		for _, kind := range kinds {
			if columns[i].kind == kind {
				chosen = append(chosen, &columns[i])
			}
		}
	}
	return chosen
}

func bitmapSize(bits int) uint64 { return uint64(bits+7) / 8 }

func bitIsSet(bitmap []byte, i int) bool { return bitmap[i>>3]&(1<<(i&7)) != 0 }
