package dialect

import "errors"

// Bits of sql_mode. The two kinds of server agree up to bit 31.
const (
	modeANSIQuotes         = 1 << 2
	modeNoBackslashEscapes = 1 << 20
	// commonModes are those that MySQL 8 accepts, less ANSI and TRADITIONAL, whose parts are logged too.
	commonModes = 0b1110_1111 | 0xff<<19 | 0b111<<29

	mysqlTruncatesFractions = 1 << 32

	mariaDBOracle            = 1 << 9
	mariaDBMaxDB             = 1 << 12
	mariaDBEmptyStringIsNull = 1 << 32
	mariaDBRoundsFractions   = 1 << 34
)

// TargetMode returns the bits of sql_mode under which the target acts as the source did.
func (t *Translation) TargetMode() (uint64, error) {
	mode := t.SQLMode & commonModes
	switch {
	case t.Source.MariaDB && t.Target.MariaDB:
		return t.SQLMode, nil
	case t.Source.MariaDB:
		if t.SQLMode&(mariaDBOracle|mariaDBMaxDB|mariaDBEmptyStringIsNull) != 0 {
			return 0, errors.New("the statement was written under the sql_mode ORACLE, MAXDB or EMPTY_STRING_IS_NULL, which MySQL lacks")
		}
		if t.SQLMode&mariaDBRoundsFractions == 0 {
			mode |= mysqlTruncatesFractions
		}
	case !t.Target.MariaDB:
		mode |= t.SQLMode & mysqlTruncatesFractions
	case t.SQLMode&mysqlTruncatesFractions == 0:
		mode |= mariaDBRoundsFractions
	}
	return mode, nil
}
