// Package sqlescape writes MySQL string literals. It lies below both sqltext and mysqljson, which need it.
package sqlescape

// escapes gives the letter that follows the backslash. The server needs only the quote and the backslash;
// the others keep a logged statement on one line and whole.
var escapes = [256]byte{0: '0', '\n': 'n', '\r': 'r', 0x1a: 'Z', '\'': '\'', '\\': '\\'}

// AppendString appends text in quotes, for a utf8mb4 connection with backslash escapes. Any bytes are safe,
// because in UTF-8 no character contains the byte of a quote or a backslash.
func AppendString(dst, text []byte) []byte {
	dst = append(dst, '\'')
	start := 0
	for i, b := range text {
		if letter := escapes[b]; letter != 0 {
			dst = append(append(dst, text[start:i]...), '\\', letter)
			start = i + 1
		}
	}
	return append(append(dst, text[start:]...), '\'')
}
