package bufferaccount

// NextSize returns how large a buffer may be made for a message that claims a size, of which have bytes have
// arrived. So a large message gets its memory only once a share of it is there.
func NextSize(have, claimed int) int {
	const trusted, growth = 4 << 20, 64
	next := claimed
	for next > trusted && next/growth > have {
		next /= growth
	}
	return next
}
