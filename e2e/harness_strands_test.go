package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/sandgate/sandgate/internal/rig"
)

const strandsDir = "testdata/strands"

// strandsNode is what installs the SDK. The Node.js that runs it comes from scripts/tool.
var strandsNode = rig.Program("npm", "npm")

var strandsInstalled = npmInstalled(strandsDir)

// npmInstalled installs what the lock file in dir names, unless that is there.
func npmInstalled(dir string) rig.Part {
	return sync.OnceValue(func() error {
		stamp := dir + "/node_modules/.installed-lock"
		lock, err := os.ReadFile(dir + "/package-lock.json")
		if err != nil {
			return err
		}
		if installed, _ := os.ReadFile(stamp); bytes.Equal(installed, lock) {
			return nil
		}
		cmd := exec.Command("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund")
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("cannot install the test's packages; run npm ci in e2e/%s: %w\n%s", dir, err, out)
		}
		return os.WriteFile(stamp, lock, 0o644)
	})
}

// An sdk is a Node.js process that holds the real TypeScript SDK.
type sdk struct {
	cmd     *exec.Cmd
	calls   *json.Encoder
	answers *json.Decoder
}

// An sdkCall names one of driver.js's methods.
type sdkCall struct {
	Method   string     `json:"method"`
	Text     string     `json:"text"`
	Language string     `json:"language"`
	Path     string     `json:"path"`
	Content  []byte     `json:"content,omitempty"`
	Options  sdkOptions `json:"options"`
	Steps    []sdkStep  `json:"steps"`
}

type sdkOptions struct {
	Cwd     string            `json:"cwd,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	Timeout float64           `json:"timeout,omitempty"`
}

// An sdkStep is one turn of the scripted model.
type sdkStep struct {
	Tool  string `json:"tool"`
	Input input  `json:"input"`
}

// An sdkAnswer is a streamed chunk, or what a call returned or threw.
type sdkAnswer struct {
	Chunk struct{ StreamType, Data string }
	Error string
	Value struct {
		Stdout, Stderr string
		ExitCode       int
		Content        []byte
		Entries        []struct {
			Name  string
			IsDir bool
		}
		Seen []string
	}
}

func (a sdkAnswer) outcome() outcome {
	return outcome{a.Value.Stdout, a.Value.Stderr, a.Value.ExitCode}
}

// sdk starts the SDK, for as long as the test lasts.
func (w way) sdk(t testing.TB) sdk {
	t.Helper()
	rig.Need(t, strandsNode, strandsInstalled)
	target, err := json.Marshal(w)
	noError(t, err)
	cmd := w.command(t, rig.Tool(t, "node"), strandsDir+"/driver.js", string(target))
	cmd.Stderr = t.Output()
	stdin, err := cmd.StdinPipe()
	noError(t, err)
	stdout, err := cmd.StdoutPipe()
	noError(t, err)
	noError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	return sdk{cmd, json.NewEncoder(stdin), json.NewDecoder(stdout)}
}

// try returns a call's first answer.
func (c sdk) try(t testing.TB, call sdkCall) sdkAnswer {
	t.Helper()
	noError(t, c.calls.Encode(call))
	return c.next(t)
}

func (c sdk) next(t testing.TB) (a sdkAnswer) {
	t.Helper()
	defer time.AfterFunc(patience, func() { _ = c.cmd.Process.Kill() }).Stop()
	noError(t, c.answers.Decode(&a))
	return a
}

// do makes a call that must not throw.
func (c sdk) do(t testing.TB, call sdkCall) sdkAnswer {
	t.Helper()
	a := c.try(t, call)
	if a.Error != "" {
		t.Fatalf("%s %s threw %s", call.Method, brief(call.Text+call.Path), a.Error)
	}
	return a
}

func (c sdk) execute(t testing.TB, script string) outcome {
	t.Helper()
	return c.do(t, sdkCall{Method: "execute", Text: script}).outcome()
}

func (c sdk) executeCode(t testing.TB, language, code string) outcome {
	t.Helper()
	return c.do(t, sdkCall{Method: "executeCode", Text: code, Language: language}).outcome()
}
