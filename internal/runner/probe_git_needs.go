package runner

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sandgate/sandgate/internal/wire"
)

// checkGitNeeds reports the settings in force in dir that name a program or file that the sandbox lacks.
func (p *probe) checkGitNeeds(dir string, settings []gitSetting) {
	last := map[string]string{}
	for _, s := range settings {
		last[s.key] = s.value
	}
	for _, s := range settings {
		if last[s.key] != s.value || s.value == "" {
			continue
		}
		section, _, _ := strings.Cut(s.key, ".")
		switch section + filepath.Ext(s.key) {
		case "filter.clean", "filter.smudge", "filter.process", "merge.driver":
			if program := p.programOf(s.value); program != "" {
				if _, found := lookPath(program, p.env["PATH"], dir); !found {
					p.addGitMissing(strings.TrimSuffix(s.key, filepath.Ext(s.key)) + " runs " + program)
				}
			}
		case "core.excludesfile", "core.attributesfile":
			if path := p.expandHome(s.value); filepath.IsAbs(path) && unix.Access(path, unix.R_OK) != nil {
				p.addGitMissing(s.key + " names " + path)
			}
		}
	}
}

// plainProgram matches the first word of a command, unless it takes a shell to tell what that is.
var plainProgram = regexp.MustCompile(`^\s*(?:"([^"$\\]+)"|'([^']+)'|([\w~./+-]+))(?:\s|$)`)

// programOf returns the program that a shell command starts with, or "" if that is not plain.
func (p *probe) programOf(command string) string {
	m := plainProgram.FindStringSubmatch(command)
	if m == nil || slices.Contains(strings.Fields(". cd exec exit command if for while case set export"), m[3]) {
		return ""
	}
	return m[1] + m[2] + p.expandHome(m[3])
}

func (p *probe) expandHome(path string) string {
	if rest, found := strings.CutPrefix(path, "~/"); found {
		return filepath.Join(p.env["HOME"], rest)
	}
	return path
}

func (p *probe) addGitMissing(text string) {
	if len(p.found.GitMissing) < wire.MaxExposures && !slices.Contains(p.found.GitMissing, text) {
		p.found.GitMissing = append(p.found.GitMissing, text)
	}
}
