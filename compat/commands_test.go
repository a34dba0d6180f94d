package compat

import (
	"regexp"
	"strings"
	"testing"
)

var (
	helpCommand = regexp.MustCompile(`(?m)^  ([a-z][a-z-]*) +[A-Z]`)
	// The groups are the shorthand, the name, and the word for a value.
	helpFlag = regexp.MustCompile(`(?m)^  (?:(-\w),|   ) (--[\w-]+)( \S)?`)
)

func TestCommandsAndFlags(t *testing.T) {
	keepsAll(t, "commands.txt", commandsAndFlags(t, "sandgate"))
}

// commandsAndFlags lists what the help of a command, and of those below it, offers.
func commandsAndFlags(t *testing.T, command string) []string {
	help := sandgate(t, append(strings.Fields(command)[1:], "--help")...)
	_, help, _ = strings.Cut(help, "Usage:\n")
	lines := []string{command}
	for _, flag := range helpFlag.FindAllStringSubmatch(help, -1) {
		long := flag[2]
		if flag[3] != "" {
			long += " VALUE"
		}
		lines = append(lines, command+" "+long)
		if flag[1] != "" {
			lines = append(lines, command+" "+flag[1]+" is "+flag[2])
		}
	}
	for _, sub := range helpCommand.FindAllStringSubmatch(help, -1) {
		lines = append(lines, commandsAndFlags(t, command+" "+sub[1])...)
	}
	return lines
}
