package binlog

import (
	"encoding/binary"
	"encoding/hex"
	"net/netip"
	"slices"
	"strconv"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlwire"
)

// The widths, by scale, of times in the format from before MariaDB 10.1 (mysql56_temporal_format=OFF).
var (
	oldDateTimeWidths = [...]int{8, 6, 6, 7, 7, 7, 8}
	oldTimeWidths     = [...]int{3, 4, 4, 5, 5, 5, 6}
	powersOfTen       = [...]uint64{1, 10, 100, 1000, 10000, 100000, 1000000}
)

// textSizes has the stored sizes of the types that are logged as BINARY and carried as text.
var textSizes = map[change.Type]int{change.UUID: uuidSize, change.Inet4: 4, change.Inet6: 16}

// appendOldTime prints a value of one of the old formats. With a fraction they count its units; without, they
// are the decimal digits as one number.
func (c *columnDecoder) appendOldTime(dst, stored []byte) []byte {
	var fraction uint64
	switch unit := powersOfTen[c.scale]; {
	case c.form == formOldInstant && c.scale == 0:
		return appendInstant(dst, mysqlwire.LittleEndian(stored), 0)
	case c.form == formOldInstant:
		fraction = mysqlwire.BigEndian(stored[4:])
		dst = appendInstant(dst, mysqlwire.BigEndian(stored[:4]), fraction)
	case c.form == formOldDateTime && c.scale == 0:
		n := mysqlwire.LittleEndian(stored)
		return appendClock(append(appendDate(dst, n/1e10, n/1e8%100, n/1e6%100), ' '), n/1e4%100, n/100%100, n%100)
	case c.form == formOldDateTime:
		units := mysqlwire.BigEndian(stored)
		seconds := units / unit
		days := seconds / 86400
		dst = append(appendDate(dst, days/32/13, days/32%13, days%32), ' ')
		dst, fraction = appendClock(dst, seconds/3600%24, seconds/60%60, seconds%60), units%unit
	case c.scale == 0:
		dst, n := appendSign(dst, int64(mysqlwire.LittleEndian(stored))<<40>>40)
		return appendClock(dst, n/1e4, n/100%100, n%100)
	default:
		const zeroSeconds = 839 * 3600
		var units uint64
		dst, units = appendSign(dst, int64(mysqlwire.BigEndian(stored))-int64(zeroSeconds*unit))
		seconds := units / unit
		dst, fraction = appendClock(dst, seconds/3600, seconds/60%60, seconds%60), units%unit
	}
	return appendDigits(append(dst, '.'), fraction, c.scale)
}

func appendSign(dst []byte, n int64) (_ []byte, magnitude uint64) {
	if n < 0 {
		return append(dst, '-'), uint64(-n)
	}
	return dst, uint64(n)
}

// appendIdentifier prints a UUID or an address, which is logged without its trailing zero bytes.
func (c *columnDecoder) appendIdentifier(dst, stored []byte) []byte {
	var whole [16]byte
	copy(whole[:], stored)
	switch {
	case c.form == formUUID:
		for i, b := range whole {
			if i == 4 || i == 6 || i == 8 || i == 10 {
				dst = append(dst, '-')
			}
			dst = hex.AppendEncode(dst, []byte{b})
		}
		return dst
	case c.size == 4:
		return netip.AddrFrom4([4]byte(whole[:4])).AppendTo(dst)
	}
	return appendInet6(dst, whole)
}

// appendInet6 follows the server, which unlike RFC 5952 also shortens a single zero group, and writes an
// address that begins with six of them as IPv4.
func appendInet6(dst []byte, address [16]byte) []byte {
	const groups = 8
	group := func(i int) uint64 { return uint64(binary.BigEndian.Uint16(address[2*i:])) }
	gapEnd, gap := 0, 0 // the first of the longest runs of zeros
	for i, run := 0, 0; i < groups; i++ {
		if run++; group(i) != 0 {
			run = 0
		} else if run > gap {
			gapEnd, gap = i+1, run
		}
	}
	switch ipv4 := netip.AddrFrom4([4]byte(address[12:])); {
	case gap == 6 && gapEnd == 6:
		return ipv4.AppendTo(append(dst, "::"...))
	case gap == 5 && gapEnd == 5 && group(5) == 0xffff:
		return ipv4.AppendTo(append(dst, "::ffff:"...))
	}
	for i := 0; i < groups; i++ {
		if gap > 0 && i == gapEnd-gap {
			dst, i = append(dst, "::"...), gapEnd-1
			continue
		}
		if i != gapEnd && i > 0 {
			dst = append(dst, ':')
		}
		dst = strconv.AppendUint(dst, group(i), 16)
	}
	return dst
}

// appendCompressed adds a COMPRESSED column's value, whose first byte is zero if it was too short to gain.
func (d *Decoder) appendCompressed(image change.Image, stored []byte) (change.Image, error) {
	if len(stored) == 0 || stored[0] == 0 {
		return image.AppendValue(stored[min(len(stored), 1):]), nil
	}
	extended, err := d.inflater.append(image, stored)
	if err != nil {
		return image, err
	}
	return insertLength(extended, len(image)), nil
}

// insertLength makes a value of the bytes from start on.
func insertLength(image change.Image, start int) change.Image {
	var length [binary.MaxVarintLen64]byte
	width := binary.PutUvarint(length[:], uint64(len(image)-start)+1)
	return slices.Insert(image, start, length[:width]...)
}
