package runner

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

func inEachShell(t *testing.T, test func(*testing.T, []string)) {
	for _, shell := range [][]string{{"bash"}, {"bash", "--posix"}, {"dash"}, {"busybox", "sh"}} {
		t.Run(fmt.Sprint(shell), func(t *testing.T) {
			rig.Need(t, rig.Program(shell[0], shell[0]))
			test(t, shell)
		})
	}
}

func runIn(shell []string, dir, script string, env ...string) string {
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(shell[0], append(shell[1:], "-c", script)...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, append(env, "PATH=/usr/bin:/bin", "SHLVL=1"), &stdout, &stderr
	err := cmd.Run()
	return fmt.Sprintf("%q %q %v", &stdout, &stderr, err)
}

func TestSavingIsUnseenAndHappensHoweverTheShellEnds(t *testing.T) {
	inEachShell(t, func(t *testing.T, shell []string) {
		dir := t.TempDir()
		if err := os.WriteFile(dir+"/lib", []byte("trap 'echo lib $?' EXIT\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		for i, ending := range []string{
			"echo $?", "false", "exit 3", "set -e; false; echo no", "set -e; false && true", "set -euC; umask 777", "set -x; echo traced",
			"true # note", "echo a \\", "true\nno-such-program", "cat <<E\nbody\nE", "cat <<E\nno end", "true\nif then",
			"trap 'echo bye $?' EXIT; exit 4", "f() { echo $?; }; set -e; trap f INT 0; false", "trap - EXIT; exit 5", "trap '' EXIT; exit 5",
			"trap -- 'exit 6' EXIT", "(trap 'echo sub' EXIT; export A=2)", ". \"$OLDPWD/lib\"; false",
			"exec echo replaced", "B=1 exec sh -c 'echo $B; exit 7'", "exec >/dev/null 2>&1; exit 1", "PATH=/nowhere; IFS=x", "pwd() { echo no; }",
		} {
			script, file := "cd /; export A=1; "+ending, filepath.Join(dir, fmt.Sprint(i))
			if err := os.WriteFile(file, nil, 0o600); err != nil {
				t.Fatal(err)
			}
			if got, want := runIn(shell, dir, withStateSaving(script, file)), runIn(shell, dir, script); got != want {
				t.Errorf("%q gave %s, want %s", ending, got, want)
			}
			if saved, exports, ok := readSaved(file); !ok || saved != "/" || readExports(exports)["A"] != "1" {
				t.Errorf("%q saved %q and %q", ending, saved, exports)
			}
		}
	})
}

func TestExportsKeepEveryByte(t *testing.T) {
	inEachShell(t, func(t *testing.T, shell []string) {
		random, want := rand.New(rand.NewPCG(1, 2)), environment{}
		pieces := []string{"'", `"`, `\`, "$", "`", "\n", "\r\n", " ", "\t", "\x1b", "\x01", "\x7f", "\xff", "é", "a", "7", "=", " -a ", "!"}
		for i := range 300 {
			var value string
			for range random.IntN(8) {
				value += pieces[random.IntN(len(pieces))]
			}
			want[fmt.Sprint("V", i)] = value
		}
		for _, locale := range []string{"LC_ALL=C", "LC_ALL=C.UTF-8"} {
			file := t.TempDir() + "/state"
			runIn(shell, "/", withStateSaving("export EMPTY", file), append(want.list(), locale)...)
			_, exports, _ := readSaved(file)
			got := readExports(exports)
			for name, value := range want {
				if kept, ok := got[name]; !ok || kept != value {
					t.Errorf("%s: %q came back as %q", locale, value, kept)
				}
			}
		}
	})
}

func TestStateIsADifferenceWithoutTheRunnersOwn(t *testing.T) {
	inEachShell(t, func(t *testing.T, shell []string) {
		s := &sandbox{
			tunnel: &tunnel{credentials: "user:secret"},
			env:    environment{}.set("PATH=/usr/bin:/bin", "TMPDIR=/t", "https_proxy=http://user:secret@127.0.0.1:1", "GONE=1", "odd.name=1"),
		}
		file := t.TempDir() + "/state"
		runIn(shell, "/", withStateSaving(`export A=1 COPY="$https_proxy" BASH_ENV=/x; unset GONE OLDPWD`, file), append(s.env.list(), markerVariable+"=m")...)
		state, err := s.readShellState(file)
		if got, want := fmt.Sprint(state, err), "&{/ [A=1] [GONE]} <nil>"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}
