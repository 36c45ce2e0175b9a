package mysqlwire

// Cursor takes the protocol's fields from the front of some bytes. Past their end it returns zeros and
// sets Short, so that a parser checks once.
type Cursor struct {
	Rest  []byte
	Short bool
}

// Bytes takes n bytes.
func (c *Cursor) Bytes(n uint64) []byte {
	if n > uint64(len(c.Rest)) {
		c.Rest, c.Short = nil, true
		return nil
	}
	taken := c.Rest[:n:n]
	c.Rest = c.Rest[n:]
	return taken
}

// Uint takes a little-endian number of the given width.
func (c *Cursor) Uint(width uint64) uint64 { return LittleEndian(c.Bytes(width)) }

// Packed takes a length-encoded number.
func (c *Cursor) Packed() uint64 {
	switch first := c.Uint(1); first {
	case 0xfc:
		return c.Uint(2)
	case 0xfd:
		return c.Uint(3)
	case 0xfe:
		return c.Uint(8)
	default:
		return first
	}
}

// Counted takes a length-encoded string.
func (c *Cursor) Counted() []byte { return c.Bytes(c.Packed()) }

// LittleEndian reads a number of up to eight bytes.
func LittleEndian(bytes []byte) (n uint64) {
	for i := len(bytes) - 1; i >= 0; i-- {
		n = n<<8 | uint64(bytes[i])
	}
	return n
}

// BigEndian reads a number of up to eight bytes.
func BigEndian(bytes []byte) (n uint64) {
	for _, b := range bytes {
		n = n<<8 | uint64(b)
	}
	return n
}
