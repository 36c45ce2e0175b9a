package mysqlwire

import "github.com/tailrace-cdc/tailrace/internal/memquota/bufferaccount"

// keptSize is the largest Buffer that is kept for reuse, and so is part of the process's fixed memory.
const keptSize = 128 << 10

// Buffer is reusable memory that counts against a quota while it is large.
type Buffer struct {
	Bytes   []byte
	account *bufferaccount.Account
	booked  int64
}

// NewBuffer returns an empty buffer.
func NewBuffer(account *bufferaccount.Account) Buffer { return Buffer{account: account} }

// Resize sets the length, and keeps the contents.
func (b *Buffer) Resize(n int) {
	if n > cap(b.Bytes) {
		b.Set(append(make([]byte, 0, n), b.Bytes...))
	}
	b.Bytes = b.Bytes[:n]
}

// Set stores the result of appending to Bytes.
func (b *Buffer) Set(bytes []byte) {
	b.Bytes = bytes
	if size := int64(cap(bytes)); size > keptSize && size > b.booked {
		b.account.Force(size - b.booked)
		b.booked = size
	}
}

// Trim drops the memory if it is large, and releases its quota.
func (b *Buffer) Trim() {
	if b.booked > 0 {
		b.account.Release(b.booked)
		b.Bytes, b.booked = nil, 0
	}
}
