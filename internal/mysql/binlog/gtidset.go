package binlog

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlwire"
)

const (
	uuidSize     = 16
	uuidTextSize = 36
	taggedFormat = 1
)

var (
	uuidPattern = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
	tagPattern  = regexp.MustCompile(`^[a-z_][a-z0-9_]{0,31}$`)
)

// GTIDSet is a set of transactions. A domain is a server's UUID, followed by a colon and a tag if there is one.
// The zero value is empty.
type GTIDSet struct {
	domains []domainRuns // in order of name
}

type domainRuns struct {
	name string
	runs []run // in order, and neither touching nor overlapping
}

type run struct{ first, last uint64 }

// ParseGTIDSet reads the text that MySQL prints.
func ParseGTIDSet(text string) (*GTIDSet, error) {
	set := new(GTIDSet)
	for member := range strings.SplitSeq(strings.ToLower(text), ",") {
		if member = strings.TrimSpace(member); member == "" {
			continue
		}
		uuid, parts, _ := strings.Cut(member, ":")
		if !uuidPattern.MatchString(uuid) {
			return nil, fmt.Errorf("%q is not a server's UUID", uuid)
		}
		domain, complete := uuid, false
		for part := range strings.SplitSeq(parts, ":") {
			if complete = !tagPattern.MatchString(part); !complete {
				domain = uuid + ":" + part
				continue
			}
			numbers, ok := parseRun(part)
			if !ok {
				return nil, fmt.Errorf("%q is not a range of transaction numbers", part)
			}
			set.addRun(domain, numbers)
		}
		if !complete {
			return nil, fmt.Errorf("%q has no transaction numbers", domain)
		}
	}
	return set, nil
}

func parseRun(text string) (run, bool) {
	firstText, lastText, isRange := strings.Cut(text, "-")
	if !isRange {
		lastText = firstText
	}
	first, firstErr := strconv.ParseUint(firstText, 10, 63)
	last, lastErr := strconv.ParseUint(lastText, 10, 63)
	return run{first, last}, firstErr == nil && lastErr == nil && first > 0 && first <= last
}

// ParsePreviousGTIDs reads the event that lists the transactions of all earlier files.
func ParsePreviousGTIDs(body []byte) (*GTIDSet, error) {
	cursor := mysqlwire.Cursor{Rest: body}
	count := cursor.Uint(8)
	tagged := count>>56 == taggedFormat
	if tagged {
		count = count << 8 >> 16
	}
	set := new(GTIDSet)
	for ; count > 0 && !cursor.Short; count-- {
		uuid := cursor.Bytes(uuidSize)
		var tag []byte
		if tagged {
			tag = cursor.Bytes(varUint(&cursor))
		}
		for runs := cursor.Uint(8); runs > 0; runs-- {
			first, end := cursor.Uint(8), cursor.Uint(8)
			if cursor.Short || first == 0 || end <= first || end > math.MaxInt64 || len(tag) > 0 && !tagPattern.Match(tag) {
				return nil, ErrMalformed
			}
			set.addRun(string(appendDomain(nil, uuid, tag)), run{first, end - 1})
		}
	}
	if cursor.Short {
		return nil, ErrMalformed
	}
	return set, nil
}

func appendDomain(dst, uuid, tag []byte) []byte {
	for _, width := range [...]int{4, 2, 2, 2} {
		dst = append(hex.AppendEncode(dst, uuid[:width]), '-')
		uuid = uuid[width:]
	}
	dst = hex.AppendEncode(dst, uuid)
	if len(tag) > 0 {
		dst = append(append(dst, ':'), tag...)
	}
	return dst
}

// Add puts one transaction into the set.
func (s *GTIDSet) Add(domain string, sequence uint64) { s.addRun(domain, run{sequence, sequence}) }

func (s *GTIDSet) addRun(domain string, added run) {
	place, found := s.find(domain)
	if !found {
		s.domains = slices.Insert(s.domains, place, domainRuns{name: domain})
	}
	runs := s.domains[place].runs
	if n := len(runs); n > 0 && runs[n-1].last+1 == added.first {
		runs[n-1].last = added.last
		return
	}
	from := sort.Search(len(runs), func(i int) bool { return runs[i].last+1 >= added.first })
	to := from
	for ; to < len(runs) && runs[to].first <= added.last+1; to++ {
		added = run{min(added.first, runs[to].first), max(added.last, runs[to].last)}
	}
	s.domains[place].runs = slices.Replace(runs, from, to, added)
}

func (s *GTIDSet) find(domain string) (int, bool) {
	return slices.BinarySearchFunc(s.domains, domain, func(d domainRuns, name string) int {
		return strings.Compare(d.name, name)
	})
}

// Empty reports whether the set has no transaction.
func (s *GTIDSet) Empty() bool { return len(s.domains) == 0 }

// HasDomain reports whether the set has any transaction of the domain.
func (s *GTIDSet) HasDomain(domain string) bool {
	_, found := s.find(domain)
	return found
}

// Has reports whether the set has the transaction.
func (s *GTIDSet) Has(domain string, sequence uint64) bool {
	place, found := s.find(domain)
	return found && covers(s.domains[place].runs, run{sequence, sequence})
}

// Contains reports whether the set has all of other's transactions.
func (s *GTIDSet) Contains(other *GTIDSet) bool {
	for _, domain := range other.domains {
		place, found := s.find(domain.name)
		if !found {
			return false
		}
		for _, wanted := range domain.runs {
			if !covers(s.domains[place].runs, wanted) {
				return false
			}
		}
	}
	return true
}

func covers(runs []run, wanted run) bool {
	place := sort.Search(len(runs), func(i int) bool { return runs[i].last >= wanted.last })
	return place < len(runs) && runs[place].first <= wanted.first
}

// Clone returns a set that shares no memory with s.
func (s *GTIDSet) Clone() *GTIDSet {
	domains := slices.Clone(s.domains)
	for i := range domains {
		domains[i].runs = slices.Clone(domains[i].runs)
	}
	return &GTIDSet{domains}
}

// AppendText appends the set in a form that MySQL reads.
func (s *GTIDSet) AppendText(dst []byte) []byte {
	for i, domain := range s.domains {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(dst, domain.name...)
		for _, numbers := range domain.runs {
			dst = strconv.AppendUint(append(dst, ':'), numbers.first, 10)
			if numbers.last > numbers.first {
				dst = strconv.AppendUint(append(dst, '-'), numbers.last, 10)
			}
		}
	}
	return dst
}

func (s *GTIDSet) String() string { return string(s.AppendText(nil)) }

// encode uses the tagged format only if it must, as servers before 8.3 do not know it.
func (s *GTIDSet) encode() []byte {
	order := binary.LittleEndian
	tagged := slices.ContainsFunc(s.domains, func(d domainRuns) bool { return len(d.name) > uuidTextSize })
	count := uint64(len(s.domains))
	if tagged {
		count = taggedFormat<<56 | count<<8 | taggedFormat
	}
	encoded := order.AppendUint64(nil, count)
	for _, domain := range s.domains {
		uuid, tag, _ := strings.Cut(domain.name, ":")
		encoded, _ = hex.AppendDecode(encoded, []byte(strings.ReplaceAll(uuid, "-", ""))) // checked on the way in
		if tagged {
			encoded = append(append(encoded, byte(len(tag)<<1)), tag...)
		}
		encoded = order.AppendUint64(encoded, uint64(len(domain.runs)))
		for _, numbers := range domain.runs {
			encoded = order.AppendUint64(order.AppendUint64(encoded, numbers.first), numbers.last+1)
		}
	}
	return encoded
}
