package e2e

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"testing"
)

// The Python SDK is not installed. These are the strings that it builds.

var pythonBare = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// pythonQuote is shlex.quote.
func pythonQuote(word string) string {
	if pythonBare.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'"'"'`) + "'"
}

func pythonHeredoc(rest, content string) string {
	return fmt.Sprintf("base64 -d << '%s' %s\n%s\n%[1]s", "STRANDS_EOF_3f9c2a7be01d4c58", rest, base64.StdEncoding.EncodeToString([]byte(content)))
}

func pythonCode(language, code string) string { return pythonHeredoc("| "+language, code) }

func pythonWrite(path, content string) string {
	return `mkdir -p "$(dirname ` + pythonQuote(path) + `)" && ` + pythonHeredoc("> "+pythonQuote(path), content)
}

func pythonRemove(path string) string { return "rm " + pythonQuote(path) }

func pythonList(path string) string {
	return fmt.Sprintf("test -d %s || exit 77; env QUOTING_STYLE=literal ls -1ap %[1]s", pythonQuote(path))
}

func pythonOldRead(path string) string { return "base64 < " + pythonQuote(path) }

func pythonRead(path string) string {
	return fmt.Sprintf(`{ test -e %s || { p=%[1]s; while p=$(dirname -- "$p"); ! test -d "$p"; do :; done; test -x "$p" || exit 79; exit 77; }; `+
		`test -r %[1]s || exit 79; test -d %[1]s && exit 78; base64 < %[1]s; }`, pythonQuote(path))
}

// Each call's result is known, and is also what the call gives with no gateway.
func TestStrandsPythonStrings(t *testing.T) {
	const odd = "it's a dir/$HOME é.txt"
	calls := []struct {
		script string
		stdout string
		code   int
	}{
		{`printf '%s|' "$A" "$B"; echo err >&2; exit 3`, "plain|it's $odd|", 3},
		{pythonWrite("new/a.txt", "hello\n"), "", 0},
		{pythonWrite("new/empty", ""), "", 0},
		{pythonWrite(odd, "\x00\xff"), "", 0},
		{pythonRead("new/a.txt"), "aGVsbG8K\n", 0},
		{pythonOldRead("new/a.txt"), "aGVsbG8K\n", 0},
		{pythonRead("new/empty"), "", 0},
		{pythonRead(odd), "AP8=\n", 0},
		{pythonRead("new/no/such"), "", 77},
		{pythonRead("new"), "", 78},
		{pythonList("new"), "./\n../\na.txt\nempty\n", 0},
		{pythonList("new/a.txt"), "", 77},
		{pythonCode("bash", "echo \"$B\"\necho err >&2\nexit 4"), "it's $odd\n", 4},
		{pythonRemove(odd), "", 0},
		{pythonRemove("new/missing"), "", 1},
		{pythonRemove("new"), "", 1},
		{`rm -r new && rmdir "it's a dir"`, "", 0},
	}
	toContainerAndHost(t, func(t *testing.T, k kind) {
		w := serveWays(t, k(t))
		direct := make([]outcome, len(calls))
		for i, c := range calls {
			direct[i] = finish(t, w.direct.python(t, c.script, "A=plain", "B=it's $odd"))
			equal(t, "the direct result of "+c.script, direct[i], outcome{c.stdout, direct[i].stderr, c.code})
		}
		for name, door := range map[string]way{"Docker": w.dockerDoor, "SSH": w.sshDoor} {
			for i, c := range calls {
				equal(t, "at the "+name+" door, "+c.script, finish(t, door.python(t, c.script, "A=plain", "B=it's $odd")), direct[i])
			}
		}
	})
}
