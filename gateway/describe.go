package gateway

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/sandgate/sandgate/internal/config"
)

// where tells a model which machine a tool works on.
func (s *sandbox) where() string {
	place := s.backend.place
	if _, runner, _ := s.link.State(); runner != nil {
		place += fmt.Sprintf(", %.20s, shell %.20s", runner.Info.Platform, runner.Info.Shell)
	}
	return fmt.Sprintf("the sandbox %q (%s)", s.settings.Name, place)
}

func (s *sandbox) workspace() string {
	return cmp.Or(s.status().WorkingDir, "the container's working directory")
}

func (s *sandbox) describeLock() string {
	lock := s.lock.current()
	text := "The merge lock is " + lock.State
	if !lock.Until.IsZero() {
		text += " until " + lock.Until.UTC().Format(time.RFC3339)
	}
	if s.rules().logOnly {
		return text + ", but is not enforced."
	}
	return text + ", and only the operator can change that.\n" + s.rules().when(lock.State == config.Locked).Describe()
}

func describeBash(a *Access) string {
	s := a.sandbox
	timeout := fmt.Sprintf("%.0f seconds unless you give a timeout", defaultTimeout.Seconds())
	if most := s.terms.Load().maxTimeout; most > 0 {
		timeout = fmt.Sprintf("%v seconds, or the timeout that you give, up to %v", min(most, defaultTimeout).Seconds(), most.Seconds())
	}
	return fmt.Sprintf(`Runs a shell script in %s.
Each call is a fresh shell that starts in %s: files last, but cd and variables do not.
Calls that name the same session do keep their directory and exported variables, and run one at a time.
There is no terminal, editor or pager. A command is killed after %s.
Of stdout and stderr, you get up to %d characters each, from the head and the tail.
%s%s%s`, s.where(), s.workspace(), timeout, a.caller.gateway.Limits().MaxOutputChars, describeJobs(a), s.describeNetwork(), s.describeLock())
}

func describeEditor(a *Access) string {
	s := a.sandbox
	writable := append([]string{s.workspace(), "the temp directory"}, s.settings.Writable...)
	return fmt.Sprintf(`Views, creates and edits text files in %s. Paths are absolute.
view shows a file with numbered lines, or two levels of a directory. create makes a new file and its parents, and never overwrites.
str_replace replaces the one match of old_str. insert adds new_str after a line.
An edit changes nothing else, and keeps the file's line endings. Files up to 32 MiB can be edited, and only under: %s.
The policy that %s describes applies here too.`, s.where(), strings.Join(writable, ", "), toolBash)
}
