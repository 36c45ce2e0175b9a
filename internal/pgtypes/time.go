package pgtypes

import "bytes"

const (
	dateLength  = len("2006-01-02")
	clockLength = len("15:04:05")
	utcSuffix   = "+00"
	bcSuffix    = " BC"
)

// isOrdinaryDate reports whether a date or timestamp lies in the years 1 to 9999.
func isOrdinaryDate(text []byte) bool {
	return len(text) >= dateLength && text[4] == '-' && text[7] == '-' && text[len(text)-1] != 'C'
}

// isRemoteDate recognises the others: the infinities, and the years before 1 and after 9999.
func isRemoteDate(text []byte) bool {
	return bytes.HasSuffix(text, []byte("infinity")) || bytes.HasSuffix(text, []byte(bcSuffix)) || bytes.IndexByte(text, '-') > 4
}

func convertDate(dst, text []byte) ([]byte, error) {
	if len(text) == dateLength && isOrdinaryDate(text) || isRemoteDate(text) {
		return append(dst, text...), nil
	}
	return nil, errMalformed
}

func timestampConverter(scale int, zone string) converter {
	return func(dst, text []byte) ([]byte, error) {
		if !isOrdinaryDate(text) {
			return convertDate(dst, text)
		}
		end := len(text) - len(zone)
		if end <= dateLength || string(text[end:]) != zone {
			return nil, errMalformed
		}
		return appendClock(append(dst, text[:dateLength+1]...), text[dateLength+1:end], scale)
	}
}

// appendClock restores the zeros that the server leaves off.
func appendClock(dst, text []byte, scale int) ([]byte, error) {
	digits := max(len(text)-clockLength-1, 0)
	if len(text) < clockLength || len(text) > clockLength && text[clockLength] != '.' || digits > scale || !isDigit(text[len(text)-1]) {
		return nil, errMalformed
	}
	if dst = append(dst, text...); scale > 0 && len(text) == clockLength {
		dst = append(dst, '.')
	}
	return append(dst, "000000"[:scale-digits]...), nil
}
