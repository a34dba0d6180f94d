package boot

import (
	"fmt"
	"strings"
)

// platform turns the output of uname -sm into Go's names.
func platform(uname string) (goos, goarch string, err error) {
	system, machine, _ := strings.Cut(strings.ToLower(uname), " ")
	switch machine {
	case "x86_64", "amd64":
		goarch = "amd64"
	case "aarch64", "arm64":
		goarch = "arm64"
	case "i386", "i486", "i586", "i686":
		goarch = "386"
	case "armv7l", "armv8l":
		goarch = "arm"
	case "loongarch64":
		goarch = "loong64"
	case "ppc64le", "riscv64", "s390x":
		goarch = machine
	case "":
		return "", "", fmt.Errorf("cannot tell the sandbox's platform from %.80q: install uname there, or set runner_path", uname)
	}
	if goarch == "" || (system != "linux" && system != "darwin") {
		return "", "", fmt.Errorf("there is no runner for the sandbox's platform, %.80q: use Linux or macOS on a CPU that Go supports", uname)
	}
	return system, goarch, nil
}
