package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
)

// An answer is one line that --batch writes. With --explain it holds one for each command.
type answer struct {
	Verdict  string   `json:"verdict"`
	Rule     string   `json:"rule"`
	Reason   string   `json:"reason"`
	Command  string   `json:"command,omitempty"`
	Commands []answer `json:"commands,omitempty"`
}

// batch answers each line as it comes. A line that cannot be read is denied, so that every line has its answer.
func (c checker) batch(stdin io.Reader, stdout io.Writer) error {
	in, out := bufio.NewReader(stdin), json.NewEncoder(stdout)
	out.SetEscapeHTML(false)
	for number := 1; ; number++ {
		line, readErr := in.ReadBytes('\n')
		if readErr != nil && !errors.Is(readErr, io.EOF) {
			return fmt.Errorf("reading stdin: %w", readErr)
		}
		if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))); len(line) > 0 {
			a, err := c.answerLine(line)
			if err != nil {
				a = answer{Verdict: "deny", Rule: "bad_input", Reason: fmt.Sprintf("Line %d: %v.", number, err)}
			}
			if err := out.Encode(a); err != nil {
				return err
			}
		}
		if readErr != nil {
			return nil
		}
	}
}

func (c checker) answerLine(line []byte) (answer, error) {
	var question struct {
		Command *string `json:"command"`
		Cwd     string  `json:"cwd"`
	}
	if json.Unmarshal(line, &question) != nil || question.Command == nil {
		return answer{}, errors.New(`write one JSON object on each line, such as {"command": "git status", "cwd": "/workspace"}`)
	}
	if question.Cwd != "" && !path.IsAbs(question.Cwd) {
		return answer{}, fmt.Errorf("cwd %q is not an absolute path", question.Cwd)
	}
	c.scope.Workspace = cmp.Or(question.Cwd, c.scope.Workspace)
	v, steps := c.evaluate(*question.Command)
	a := answer{Verdict: verdictWord(v), Rule: v.Rule, Reason: v.Reason}
	for _, step := range steps {
		a.Commands = append(a.Commands, answer{Verdict: verdictWord(step), Rule: step.Rule, Reason: step.Reason, Command: step.Command})
	}
	return a, nil
}
