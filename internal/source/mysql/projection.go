package mysql

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlwire"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

// conversion is what a value that SELECT prints needs to become the bytes that the log gives.
type conversion uint8

const (
	asPrinted conversion = iota
	trimZeros
	fromBits
	toFloat
	toDouble
)

// projection is a select list, and the way from its values to an image.
type projection struct {
	list        string
	conversions []conversion
}

func project(columns []change.Column, mariaDB bool) projection {
	expressions := make([]string, len(columns))
	conversions := make([]conversion, len(columns))
	for i := range columns {
		expressions[i], conversions[i] = selectColumn(&columns[i], mariaDB)
	}
	return projection{strings.Join(expressions, ", "), conversions}
}

func keyColumns(table *change.Table) []change.Column {
	columns := make([]change.Column, len(table.Key))
	for i, key := range table.Key {
		columns[i] = table.Columns[key]
	}
	return columns
}

func selectColumn(column *change.Column, mariaDB bool) (string, conversion) {
	name := sqltext.Quote(column.Name)
	product := name + " * 1e0" // is printed with every digit, unlike a FLOAT or a DOUBLE(M,D)
	if mariaDB {               // which prints a zero without its sign
		product = fmt.Sprintf("IF(%[1]s = 0 AND ATAN2(%[2]s, -1) < 0, '-0', CONCAT(%[1]s))", product, name)
	}
	switch {
	case column.Type == change.Float:
		return product, toFloat
	case column.Type == change.Double:
		return product, toDouble
	case column.Type == change.Enum || column.Type == change.Set:
		return "CAST(" + name + " AS UNSIGNED)", asPrinted
	case column.Type == change.Bit:
		return name, fromBits
	case column.Type == change.Year || column.Zerofill:
		return name, trimZeros
	default:
		return name, asPrinted
	}
}

// readImages runs a statement that selects the projection, and passes on its rows until emit returns false.
func (d *driver) readImages(conn *mysqlwire.Conn, statement string, p projection, emit func(change.Image) bool) error {
	buffer := mysqlwire.NewBuffer(d.account)
	defer buffer.Trim()
	var failure error
	err := conn.Query(statement, func(values [][]byte) bool {
		buffer.Trim()
		var image change.Image
		if image, failure = p.appendImage(buffer.Bytes[:0], values); failure != nil {
			return false
		}
		buffer.Set(image)
		return emit(image)
	})
	if err != nil {
		return err
	}
	return failure
}

func (p projection) appendImage(image change.Image, values [][]byte) (change.Image, error) {
	if len(values) != len(p.conversions) {
		return nil, mysqlwire.ErrMalformed
	}
	var scratch [20]byte
	for i, value := range values {
		if value == nil {
			image = image.AppendNull()
			continue
		}
		switch p.conversions[i] {
		case asPrinted:
		case trimZeros:
			for len(value) > 1 && value[0] == '0' && value[1] != '.' {
				value = value[1:]
			}
		case fromBits:
			value = strconv.AppendUint(scratch[:0], mysqlwire.BigEndian(value), 10)
		case toFloat, toDouble:
			number, err := strconv.ParseFloat(string(value), 64)
			if err != nil {
				return nil, fmt.Errorf("column %d: %w", i+1, err)
			}
			if p.conversions[i] == toFloat {
				value = binary.LittleEndian.AppendUint32(scratch[:0], math.Float32bits(float32(number)))
			} else {
				value = binary.LittleEndian.AppendUint64(scratch[:0], math.Float64bits(number))
			}
		}
		image = image.AppendValue(value)
	}
	return image, nil
}
