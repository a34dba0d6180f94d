// Package rig starts the real things that tests run against: a Docker engine,
// an SSH server and a network link that can fail. Each is private to the test
// process that started it, and ends with that process even if it is killed.
package rig

import (
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// A Part is something that a test needs from the machine. It returns nil if it
// is there, and otherwise an error that gives the remedy.
type Part func() error

// Need skips the test unless the machine has all the parts. Under CI=true it
// fails the test instead.
func Need(t testing.TB, parts ...Part) {
	t.Helper()
	for _, part := range parts {
		err := part()
		if err == nil {
			continue
		}
		if os.Getenv("CI") == "true" {
			t.Fatalf("missing under CI=true: %v", err)
		}
		noteSkip(t, err)
		t.Skipf("missing: %v", err)
	}
}

// Lacks is [Need] for a part that the test has found to be missing.
func Lacks(t testing.TB, why string) {
	t.Helper()
	Need(t, func() error { return errors.New(why) })
}

// noteSkip adds a line to the file from which scripts/go-test sums up the skips.
func noteSkip(t testing.TB, cause error) {
	path := os.Getenv("SANDGATE_TEST_SKIPS")
	if path == "" {
		return
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	check(t, err)
	defer f.Close()
	dir, _ := os.Getwd()
	suite, _, _ := strings.Cut(t.Name(), "/")
	_, err = fmt.Fprintf(f, "%s\t%s: %s\n", strings.ReplaceAll(cause.Error(), "\n", " "), filepath.Base(dir), suite)
	check(t, err)
}

// Program is a program that the Debian package pkg provides.
func Program(name, pkg string) Part {
	return func() error {
		if find(name) == "" {
			return fmt.Errorf("%s is not installed; on Debian, run apt-get install %s", name, pkg)
		}
		return nil
	}
}

// Root is the right to make namespaces and to act as other users.
func Root() error {
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		return errors.New("not root on Linux; run sudo make test on a Linux machine")
	}
	if out, err := exec.Command("unshare", "--mount", "--pid", "--net", "--fork", "true").CombinedOutput(); err != nil {
		return fmt.Errorf("cannot make namespaces (%w: %s); run in a virtual machine or a privileged container", err, out)
	}
	return nil
}

// Engine is what StartDocker needs.
func Engine() error {
	return all(Root, Program("dockerd", "docker.io"), Program("docker", "docker.io"),
		Program("git", "git"), Program("make", "make"), staticBusybox)
}

// OpenSSH is what NewSSHD needs.
func OpenSSH() error {
	return all(Program("sshd", "openssh-server"), Program("ssh", "openssh-client"), Program("ssh-keygen", "openssh-client"))
}

// Tcsh is what SSHD.TcshUser needs.
func Tcsh() error {
	return all(Root, Program("tcsh", "tcsh"))
}

func staticBusybox() error {
	if f, err := elf.Open(find("busybox")); err == nil {
		defer f.Close()
		if !slices.ContainsFunc(f.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
			return nil
		}
	}
	return errors.New("no static busybox; on Debian, run apt-get install busybox-static")
}

func all(parts ...Part) error {
	for _, part := range parts {
		if err := part(); err != nil {
			return err
		}
	}
	return nil
}

// find returns a program's path, or "". The system's copy comes first: what is
// earlier on the PATH may be a version manager's shim, and a user's PATH has no
// sbin.
func find(name string) string {
	for _, dir := range []string{"/usr/bin", "/usr/sbin", "/bin", "/sbin", ""} {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path
		}
	}
	return ""
}
