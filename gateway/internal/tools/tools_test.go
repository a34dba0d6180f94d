package tools

import (
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/fault"
)

func TestBadInputNamesItsCause(t *testing.T) {
	for input, want := range map[string]string{
		`{}`: "command is required", `{"comand":"x"}`: `no field "comand"`, `{"command":1}`: "needs a string",
		`{"command":"x"} {}`: "text follows", `{"command":"x","timeout":0}`: "above 0", `{"command":"a\u0000"}`: "NUL",
		`{"command":"x","stdin":"a","stdin_base64":"YQ=="}`: "not both", `{"command":"x","cwd":"sub"}`: "absolute",
		`{"command":"x","env":{"1A":""}}`: "not a variable name", `{"shell":true,"command":"x"}`: "leave out command",
		`{"command":"x","terminal":{"type":"a b"}}`: "not a type of terminal", `{"command":"x","terminal":{"rows":-1}}`: "0 to 65535",
	} {
		cmd, _, err := Access{}.readBash([]byte(input))
		if err == nil {
			err = cmd.check()
		}
		if err == nil || fault.From(err).Code != fault.BadInput || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", input, err, want)
		}
	}
}
