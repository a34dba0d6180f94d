package strands

import "testing"

const eof = "STRANDS_EOF_0a1b2c3d-4e5f-60"

func write(first, second, data string) string {
	return `mkdir -p "$(dirname ` + first + `)" && base64 -d << '` + eof + `' > ` + second + "\n" + data + "\n" + eof
}

func TestTheSDKsStringsAreRecognised(t *testing.T) {
	for script, want := range map[string]Operation{
		"base64 < '/w/a b'":                                           {Kind: Read, Path: "/w/a b"},
		`cd '/w' && rm 'it'\''s'`:                                     {Kind: Remove, Path: "it's", Dir: "/w"},
		`cd /w && export A=1 B='x && y' && rm 'it'"'"'s'`:             {Kind: Remove, Path: "it's", Dir: "/w", Exports: true},
		"test -d /w || exit 77; env QUOTING_STYLE=literal ls -1ap /w": {Kind: Read, Path: "/w"},
		write("'/w/a\nb'", "'/w/a\nb'", "Z2l0IHB1c2g="):               {Kind: Write, Path: "/w/a\nb"},
		write("empty", "empty", ""):                                   {Kind: Write, Path: "empty"},
		"base64 -d << '" + eof + "' | python3\nMQ==\n" + eof:          {Kind: Code},
	} {
		if got := Recognise(script); got != want {
			t.Errorf("%q: got %+v, want %+v", script, got, want)
		}
	}
}

func TestWhatCouldDoMoreIsNotRecognised(t *testing.T) {
	for _, script := range []string{
		"", "rm ", "rm ''", "rm -rf", "rm a b", "rm *", "rm ~", "rm $X", `rm "$X"`, "rm 'a", "rm a; git push", "rm a\ngit push",
		"base64 < `git push`", "cd $(git push) && rm a", "cd /a /b && rm a", "cd - && rm a", "export A=$(git push) && rm a",
		write("a", ".env", "MQ=="), write("a", "a", "MQ==") + "\ngit push", write("a", "a", eof+"\ngit push"),
		"mkdir -p \"$(dirname a)\" && base64 -d << 'X' > a\nX\nX",
	} {
		if got := Recognise(script); got != (Operation{}) {
			t.Errorf("%q: got %+v", script, got)
		}
	}
}
