package tail

import (
	"fmt"
	"strings"
	"testing"
)

func TestBuffer(t *testing.T) {
	b := Buffer{Size: 8}
	var later strings.Builder
	_, _ = fmt.Fprint(&b, "a long start é")
	b.Forward(&later)
	_, _ = fmt.Fprint(&b, "a\r\n b\tc")
	if got := b.String(); got != "a b c" {
		t.Errorf("kept %q, want the last 8 bytes on one line, less the split character", got)
	}
	if got := later.String(); got != "a\r\n b\tc" {
		t.Errorf("forwarded %q", got)
	}
}
