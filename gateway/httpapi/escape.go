package httpapi

import (
	"encoding/binary"
	"math/bits"
)

// appendEscaped appends valid UTF-8 text as the inside of a JSON string. It gives the same bytes as
// encoding/json without HTML escaping, and is quicker because it looks at eight bytes at a time.
func appendEscaped(out, text []byte) []byte {
	const (
		ones  = 0x0101010101010101
		highs = 0x8080808080808080
		// separatorStart begins U+2028 and U+2029, which JavaScript once took for the ends of lines.
		separatorStart = 0xe2
		hex            = "0123456789abcdef"
	)
	for len(text) > 0 {
		if len(text) >= 8 {
			word := binary.LittleEndian.Uint64(text)
			quote, backslash, separator := word^ones*'"', word^ones*'\\', word^ones*separatorStart
			// (x-ones*n)&^x has its lowest high bit in the first byte of x that is less than n.
			special := ((word-ones*' ')&^word | (quote-ones)&^quote | (backslash-ones)&^backslash | (separator-ones)&^separator) & highs
			out = binary.LittleEndian.AppendUint64(out, word)
			if special == 0 {
				text = text[8:]
				continue
			}
			plain := bits.TrailingZeros64(special) / 8
			out, text = out[:len(out)-8+plain], text[plain:]
		}
		c := text[0]
		text = text[1:]
		switch {
		case int(c) < len(shortEscapes) && shortEscapes[c] != 0:
			out = append(out, '\\', shortEscapes[c])
		case c < ' ':
			out = append(out, '\\', 'u', '0', '0', hex[c>>4], hex[c&0xf])
		case c == separatorStart && len(text) >= 2 && text[0] == 0x80 && text[1]&^1 == 0xa8:
			out, text = append(out, '\\', 'u', '2', '0', '2', hex[text[1]&0xf]), text[2:]
		default:
			out = append(out, c)
		}
	}
	return out
}

// shortEscapes has the letter that follows the backslash, for the bytes that have one.
var shortEscapes = [...]byte{'\b': 'b', '\t': 't', '\n': 'n', '\f': 'f', '\r': 'r', '"': '"', '\\': '\\'}
