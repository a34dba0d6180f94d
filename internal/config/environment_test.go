package config

import (
	"strings"
	"testing"
)

func TestPathRefusesWhatIsNotOneDirectory(t *testing.T) {
	for entry, want := range map[string]string{`bin`: "must be absolute", `/a:/b`: "one directory", `""`: "empty", `$PATH`: "must be absolute"} {
		_, _, err := (&Config{Policy: defaultPolicy()}).Register([]byte(`{"name":"box","docker":{"container":"c"},"path":["` + strings.Trim(entry, `"`) + `"]}`))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("path %s: got %v, want %q", entry, err, want)
		}
	}
}

func TestEnvWarnsOfVariablesThatAreNotExpanded(t *testing.T) {
	for entry, want := range map[string]int{
		"PATH=/x:$PATH": 1, "PATH=${PATH}:/x": 1, "PYTHONPATH=/x:$PYTHONPATH": 1, "GOBIN=$HOME/bin": 1,
		"PATH=/x": 0, "PASSWORD=a$PATHb": 0, "PRICE=$5": 0,
	} {
		_, warnings, err := (&Config{Policy: defaultPolicy()}).Register([]byte(`{"name":"box","docker":{"container":"c"},"env":["` + entry + `"]}`))
		if err != nil || len(warnings) != want {
			t.Errorf("env %s: got %q and %v, want %d warnings", entry, warnings, err, want)
		}
	}
}
