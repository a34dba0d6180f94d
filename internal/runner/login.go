package runner

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sandgate/sandgate/internal/runner/proc"
)

const loginTimeout = 10 * time.Second

// addLoginEnvironment adds the variables that the user's login profile sets. It has a login shell
// run this program with --save-env, which works in any shell, whatever the profile prints.
func (s *sandbox) addLoginEnvironment(children *proc.Children) error {
	shell, ok := s.loginShell()
	if !ok {
		return nil
	}
	saved := filepath.Join(s.dir, s.markerPrefix+"env")
	defer os.Remove(saved)
	stdin, feed, err := os.Pipe()
	if err != nil {
		return err
	}
	defer stdin.Close()
	_, err = fmt.Fprintf(feed, "exec %s --save-env %s\n", quote(s.self), quote(saved))
	if err = errors.Join(err, feed.Close()); err != nil {
		return err
	}
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer null.Close()

	// A dash before argv[0] is the only way to ask for a login shell that every shell supports.
	pid, exit, err := children.Start(shell, []string{"-" + filepath.Base(shell)}, &syscall.ProcAttr{
		Dir: "/", Env: s.env.list(), Files: []uintptr{stdin.Fd(), null.Fd(), null.Fd()}, Sys: &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		return fmt.Errorf("start %s: %w", shell, err)
	}
	select {
	case <-exit:
	case <-time.After(loginTimeout):
		_ = syscall.Kill(-pid, syscall.SIGKILL)
		return fmt.Errorf("the profile of %s took more than %v", shell, loginTimeout)
	}
	entries, err := os.ReadFile(saved)
	if err != nil {
		return fmt.Errorf("the profile of %s ends the shell or reads its input", shell)
	}
	before := s.env["PATH"]
	s.env.set(strings.Split(string(entries), "\x00")...)
	s.env["PATH"] = mergePaths(before, s.env["PATH"])
	return nil
}

func saveEnv(file string) error {
	return os.WriteFile(file, []byte(strings.Join(os.Environ(), "\x00")), 0o600)
}

func (s *sandbox) loginShell() (string, bool) {
	shell := cmp.Or(s.env["SHELL"], accountShell())
	if name := filepath.Base(shell); shell == "" || name == "nologin" || name == "false" {
		shell = "sh"
	}
	return lookPath(shell, s.env["PATH"], "/")
}

// accountShell returns the user's shell from /etc/passwd, since Docker does not set SHELL.
func accountShell() string {
	passwd, _ := os.ReadFile("/etc/passwd")
	for line := range strings.Lines(string(passwd)) {
		if fields := strings.Split(strings.TrimSpace(line), ":"); len(fields) == 7 && fields[2] == fmt.Sprint(os.Getuid()) {
			return fields[6]
		}
	}
	return ""
}

// mergePaths returns the login PATH, preceded by the directories of before that it lacks. Debian's
// profile resets PATH, which would lose a toolchain that the image added.
func mergePaths(before, login string) string {
	kept := filepath.SplitList(login)
	dropped := slices.DeleteFunc(filepath.SplitList(before), func(dir string) bool { return slices.Contains(kept, dir) })
	return strings.Join(append(dropped, kept...), ":")
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
