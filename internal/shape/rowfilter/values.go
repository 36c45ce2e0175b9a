package rowfilter

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"vitess.io/vitess/go/mysql/collations"
	"vitess.io/vitess/go/mysql/collations/colldata"
	"vitess.io/vitess/go/sqltypes"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlddl"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqljson"
)

// readable's errors complete a sentence that starts with the column.
func readable(column *change.Column) error {
	switch {
	case column.Virtual:
		return errors.New("is virtual, so the log need not hold its values; use the columns that it is computed from")
	case engineType(column) == sqltypes.Unknown:
		return fmt.Errorf("is of type %s, which a condition cannot read", column.Type)
	}
	return nil
}

func engineType(column *change.Column) sqltypes.Type {
	switch column.Type {
	case change.TinyInt, change.SmallInt, change.MediumInt, change.Int, change.BigInt, change.Year, change.Bit:
		if column.Unsigned || column.Type == change.Bit {
			return sqltypes.Uint64
		}
		return sqltypes.Int64
	case change.Decimal:
		return sqltypes.Decimal
	case change.Float, change.Double:
		return sqltypes.Float64
	case change.Date:
		return sqltypes.Date
	case change.DateTime, change.Instant:
		return sqltypes.Datetime
	case change.Time:
		return sqltypes.Time
	case change.Char, change.VarChar, change.Text, change.Enum, change.Set, change.UUID, change.Inet4, change.Inet6:
		return sqltypes.VarChar
	case change.Binary, change.VarBinary, change.Blob:
		return sqltypes.VarBinary
	case change.JSON:
		return sqltypes.TypeJSON
	}
	return sqltypes.Unknown
}

// knownCollation returns Unknown for one that the engine cannot compare by.
func (f *Filter) knownCollation(name string) collations.ID {
	id := f.env.CollationEnv().LookupByName(name)
	if colldata.Lookup(id) == nil {
		return collations.Unknown
	}
	return id
}

// collationOf falls back on the character set's binary collation, which serves a condition that names its own.
func (f *Filter) collationOf(column *change.Column) collations.ID {
	switch {
	case engineType(column) != sqltypes.VarChar:
		return collations.CollationBinaryID
	case column.Collation == "":
		return collations.CollationUtf8mb4ID
	}
	return cmp.Or(f.knownCollation(column.Collation), f.knownCollation(column.Charset+"_bin"))
}

func engineValue(column *change.Column, stored []byte) (_ sqltypes.Value, err error) {
	switch column.Type {
	case change.Float:
		stored = strconv.AppendFloat(nil, float64(math.Float32frombits(binary.LittleEndian.Uint32(stored))), 'g', -1, 64)
	case change.Double:
		stored = strconv.AppendFloat(nil, math.Float64frombits(binary.LittleEndian.Uint64(stored)), 'g', -1, 64)
	case change.JSON:
		stored, err = mysqljson.AppendText(nil, stored)
	case change.Enum, change.Set:
		stored, err = membersText(column, stored)
	}
	return sqltypes.MakeTrusted(engineType(column), stored), err
}

func membersText(column *change.Column, stored []byte) ([]byte, error) {
	number, err := strconv.ParseUint(string(stored), 10, 64)
	if err != nil {
		return nil, err
	}
	var members []string
	for i, member := range column.Members {
		if column.Type == change.Enum && number == uint64(i+1) || column.Type == change.Set && number&(1<<i) != 0 {
			members = append(members, member)
		}
	}
	text, ok := mysqlddl.EncodeText(strings.Join(members, ","), column.Charset)
	if !ok {
		return nil, errUndecided
	}
	return text, nil
}
