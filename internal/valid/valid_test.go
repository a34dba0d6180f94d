package valid

import (
	"strings"
	"testing"
)

func TestSpelling(t *testing.T) {
	for text, want := range map[string][3]bool{ // Name, EnvName, Token
		"box":                    {true, true, true},
		"1.a-b":                  {true, false, true},
		"_A":                     {false, true, true},
		"../a":                   {false, false, true},
		"a b":                    {false, false, false},
		"a\n":                    {false, false, false},
		"é":                      {false, false, false},
		strings.Repeat("a", 128): {true, true, true},
		strings.Repeat("a", 129): {false, true, true},
	} {
		if got := [3]bool{Name(text), EnvName(text), Token(text)}; got != want {
			t.Errorf("%q: got %v, want %v", text, got, want)
		}
	}
}
