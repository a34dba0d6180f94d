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

const loginPatience = 10 * time.Second

// addLoginEnvironment has the user's shell log in and then start this program,
// which saves what it inherited. That works in any shell, whatever it prints.
func (s *site) addLoginEnvironment(children *proc.Children) error {
	shell, ok := s.loginShell()
	if !ok {
		return nil
	}
	self, err := ownPath()
	if err != nil {
		return err
	}
	saved := filepath.Join(s.dir, s.marker+"env")
	defer os.Remove(saved)
	stdin, feed, err := os.Pipe()
	if err != nil {
		return err
	}
	defer stdin.Close()
	_, err = fmt.Fprintf(feed, "exec %s --save-env %s\n", quote(self), quote(saved))
	if err = errors.Join(err, feed.Close()); err != nil {
		return err
	}
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer null.Close()

	// A dash before its name is the one way to ask that every shell knows.
	pid, exit, err := children.Start(shell, []string{"-" + filepath.Base(shell)}, &syscall.ProcAttr{
		Dir: "/", Env: s.env.list(), Files: []uintptr{stdin.Fd(), null.Fd(), null.Fd()}, Sys: &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		return fmt.Errorf("start %s: %w", shell, err)
	}
	select {
	case <-exit:
	case <-time.After(loginPatience):
		_ = syscall.Kill(-pid, syscall.SIGKILL)
		return fmt.Errorf("the profile of %s took more than %v", shell, loginPatience)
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

func (s *site) loginShell() (string, bool) {
	shell := cmp.Or(s.env["SHELL"], accountShell())
	if name := filepath.Base(shell); shell == "" || name == "nologin" || name == "false" {
		shell = "sh"
	}
	return lookPath(shell, s.env["PATH"], "/")
}

// accountShell is for Docker, which does not set SHELL.
func accountShell() string {
	passwd, _ := os.ReadFile("/etc/passwd")
	for line := range strings.Lines(string(passwd)) {
		if fields := strings.Split(strings.TrimSpace(line), ":"); len(fields) == 7 && fields[2] == fmt.Sprint(os.Getuid()) {
			return fields[6]
		}
	}
	return ""
}

// mergePaths puts back in front what a profile dropped: Debian's resets PATH,
// which would lose the toolchain that an image added.
func mergePaths(before, login string) string {
	kept := filepath.SplitList(login)
	dropped := slices.DeleteFunc(filepath.SplitList(before), func(dir string) bool { return slices.Contains(kept, dir) })
	return strings.Join(append(dropped, kept...), ":")
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
