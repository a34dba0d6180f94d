package tools

import (
	"context"
	"encoding/json"
	"io"
	"path"
	"regexp"
	"strings"

	"github.com/sandgate/sandgate/gateway/internal/call"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/policy"
)

const toolCode = "sandbox_execute_code"

type codeInput struct {
	withMeta
	Code     *string           `json:"code" jsonschema:"The source code to run."`
	Language string            `json:"language" jsonschema:"The interpreter's name or path, such as python3, node or bash."`
	Timeout  *float64          `json:"timeout,omitempty" jsonschema:"Seconds after which the code and all that it started are killed."`
	Cwd      string            `json:"cwd,omitempty" jsonschema:"The absolute path of the directory to start in."`
	Env      map[string]string `json:"env,omitempty" jsonschema:"Environment variables to add."`
	withRaw
}

var (
	programName = regexp.MustCompile(`^[\w./][\w./@+-]{0,999}$`)
	// moduleSyntax finds an import, an export or an await at the top level of JavaScript.
	moduleSyntax = regexp.MustCompile(`(?m)(^\s*|;\s*)(import\s*["'{*]|import\s+[\w$]+\s*(,|from\b)|export\s+(default|const|let|var|function|class|async|\{|\*))` +
		`|\bimport\.meta\b|^((const|let|var)\s[^=\n]+=\s*|for\s+|console\.log\()?await\s`)
	commonJSSyntax = regexp.MustCompile(`\brequire\(|\bmodule\.exports\b`)
)

func codeTool() definition {
	return definition{
		name: toolCode, describe: describeCode, schema: schemaOf[codeInput], call: callCode, stream: streamCode, results: []Result{commandResult{}},
		title: "Run code", effects: Effects{Destructive: true, OpenWorld: true},
	}
}

func callCode(ctx context.Context, a Access, input json.RawMessage) (Result, error) {
	cmd, err := readCode(input)
	if err != nil {
		return nil, a.Fail(ctx, a.Sandbox, toolCode, err)
	}
	return a.collect(ctx, toolCode, cmd)
}

func streamCode(ctx context.Context, a Access, input json.RawMessage, stdout, stderr io.Writer) (Exit, error) {
	cmd, err := readCode(input)
	if err != nil {
		return Exit{}, a.Fail(ctx, a.Sandbox, toolCode, err)
	}
	cmd.stdout, cmd.stderr, cmd.output = stdout, stderr, call.Exact
	return a.run(ctx, toolCode, cmd)
}

func readCode(input json.RawMessage) (*command, error) {
	in, err := decodeInput[codeInput](input)
	switch {
	case err != nil:
		return nil, err
	case in.Code == nil:
		return nil, fault.New(fault.BadInput, "code is required: give the source code to run")
	case !programName.MatchString(in.Language):
		return nil, fault.New(fault.BadInput, "language must be one program's name or path, such as python3, node or bash, not %.80q", in.Language)
	}
	cmd := &command{cwd: in.Cwd, env: in.Env, output: in.output()}
	cmd.interpret(in.Language, *in.Code)
	cmd.timeout, err = parseTimeout(in.Timeout, defaultTimeout)
	return cmd, err
}

// interpret gives code to an interpreter on stdin, which makes its imports
// relative to the directory. A shell reads stdin only as it goes, so there a
// command that read its input would swallow the rest of the code.
func (cmd *command) interpret(language, code string) {
	name := path.Base(language)
	if policy.IsShell(name) {
		if strings.HasPrefix(code, "-") || strings.HasPrefix(code, "+") {
			code = " " + code // The shell would take it for options.
		}
		cmd.argv, cmd.shellCode = []string{language, "-c", code}, true
		return
	}
	cmd.argv, cmd.stdin, cmd.opaque = []string{language}, []byte(code), true
	// Before version 22, node does not find this out by itself.
	if (name == "node" || name == "nodejs") && isModule(code) {
		cmd.argv = append(cmd.argv, "--input-type=module")
	}
}

func isModule(code string) bool {
	return moduleSyntax.MatchString(code) && (strings.Contains(code, "createRequire") || !commonJSSyntax.MatchString(code))
}
