package message

import (
	"context"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Placement says how a record's partition is chosen.
type Placement uint8

// The placements.
const (
	ByKey      Placement = iota // by the Java client's hash of Key; the first partition if that is nil
	ByHash                      // Hash modulo the number of partitions, so the first if Hash is 0
	Everywhere                  // a copy in each, which every consumer meets in order with its rows
)

// Record is one message. A nil Key or Value is null.
type Record struct {
	Key, Value []byte
	Headers    []Header // the format's own and never changed, or from Buffer.KeepHeaders
	// Table is the table to whose topic the record goes. If it is nil, SideTopic names the topic.
	Table     *change.Table
	SideTopic string
	Placement Placement
	Hash      uint32
}

// Header is one of a record's headers. A nil Value is null.
type Header struct {
	Name  string
	Value []byte
}

// Buffer takes an encoder's output. What it holds stays valid until Reset.
type Buffer struct {
	// Text is where keys, values and headers are appended: see Keep.
	Text    []byte
	Records []Record
	// Lines is set for a sink without keys, headers, tombstones or side topics, whose output is Text itself.
	// The encoder then appends only values, which hold no line break, and calls Add after each.
	Lines bool
	// Partitions returns how many partitions the table's topic has. It is nil if Lines is set.
	Partitions func(context.Context, *change.Table) (int, error)

	headers []Header
}

// Keep takes the result of appending to Text, and returns the new part.
func (b *Buffer) Keep(extended []byte, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	added := extended[len(b.Text):len(extended):len(extended)]
	b.Text = extended
	return added, nil
}

// KeepHeaders returns a copy of both lists as one.
func (b *Buffer) KeepHeaders(first, second []Header) []Header {
	start := len(b.headers)
	b.headers = append(append(b.headers, first...), second...)
	return b.headers[start:len(b.headers):len(b.headers)]
}

// Add adds a record.
func (b *Buffer) Add(record Record) {
	if b.Lines {
		b.Text = append(b.Text, '\n')
		return
	}
	b.Records = append(b.Records, record)
}

// ClearRecords forgets the records, whose bytes stay valid.
func (b *Buffer) ClearRecords() {
	clear(b.Records)
	b.Records = b.Records[:0]
}

// Reset empties the buffer, and gives it text to append to. So a Text that a large row made grow is not kept.
func (b *Buffer) Reset(text []byte) {
	b.ClearRecords()
	clear(b.headers)
	b.Text, b.headers = text[:0], b.headers[:0]
}
