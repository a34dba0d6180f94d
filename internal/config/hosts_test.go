package config

import (
	"strings"
	"testing"
)

func TestBadAllowedHosts(t *testing.T) {
	for entry, want := range map[string]string{
		"pip": "not a preset", "": "not a preset", "*": "not a preset", "a.*.example": "not a preset", "10.1.2": "not a preset",
		"a.example/simple": "not a preset", "https://a.example": "no scheme", "a.example:0": "port", "a.example:https": "port",
	} {
		_, err := FromFlags(Flags{Docker: "box", AllowHosts: []string{"npm", entry}})
		if err == nil || !strings.Contains(err.Error(), "--allow-host: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want an error with %q", entry, err, want)
		}
	}
}
