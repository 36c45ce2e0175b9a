package mysqlddl

// DecodeText converts a stored string to UTF-8, and reports false if a character has no known equivalent.
func DecodeText(stored []byte, charset string) (string, bool) { return decode(stored, charset) }

// EncodeText converts UTF-8 to a stored string, and reports false if the character set lacks a character.
func EncodeText(text, charset string) ([]byte, bool) {
	stored, ok := encode(text, charset)
	back, _ := decode(stored, charset)
	return stored, ok && back == text
}
