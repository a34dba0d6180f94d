package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"regexp"
	"strings"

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
}

var (
	programName = regexp.MustCompile(`^[\w./][\w./@+-]{0,999}$`)
	// moduleSyntax finds an import, an export or an await at the top level of JavaScript.
	moduleSyntax = regexp.MustCompile(`(?m)(^\s*|;\s*)(import\s*["'{*]|import\s+[\w$]+\s*(,|from\b)|export\s+(default|const|let|var|function|class|async|\{|\*))` +
		`|\bimport\.meta\b|^((const|let|var)\s[^=\n]+=\s*|for\s+|console\.log\()?await\s`)
	commonJSSyntax = regexp.MustCompile(`\brequire\(|\bmodule\.exports\b`)
)

func codeTool() tool {
	return tool{
		name: toolCode, describe: describeCode, stream: streamCode, results: []Result{commandResult{}},
		schema: func() json.RawMessage { return encodeSchema(inputSchema[codeInput]()) },
		call: func(ctx context.Context, a *Access, input json.RawMessage) (Result, error) {
			return a.collect(func(stdout, stderr io.Writer) (Exit, error) { return streamCode(ctx, a, input, stdout, stderr) })
		},
	}
}

func describeCode(a *Access) string {
	return fmt.Sprintf(`Runs source code with an interpreter that is installed in %s, such as python3, node or bash. The code needs no quoting.
Each call is a fresh process that starts in %s, can import from there, and has no input. Print what you want to see.
The timeout, the output limit and the policy that %s describes apply here too.`, a.sandbox.where(), a.sandbox.workspace(), toolBash)
}

func streamCode(ctx context.Context, a *Access, input json.RawMessage, stdout, stderr io.Writer) (Exit, error) {
	in, err := decodeInput[codeInput](input)
	switch {
	case err != nil:
		return Exit{}, err
	case in.Code == nil:
		return Exit{}, fault.New(fault.BadInput, "code is required: give the source code to run")
	case !programName.MatchString(in.Language):
		return Exit{}, fault.New(fault.BadInput, "language must be one program's name or path, such as python3, node or bash, not %.80q", in.Language)
	}
	cmd := command{cwd: in.Cwd, env: in.Env, stdout: stdout, stderr: stderr}
	if cmd.timeout, err = parseTimeout(in.Timeout, defaultTimeout); err != nil {
		return Exit{}, err
	}
	cmd.interpret(in.Language, *in.Code)
	return a.run(ctx, toolCode, cmd)
}

// interpret gives code to an interpreter on stdin, which makes its imports
// relative to the directory. A shell reads stdin only as it goes, so there a
// command that read its input would swallow the rest of the code.
func (c *command) interpret(language, code string) {
	name := path.Base(language)
	if policy.IsShell(name) {
		if strings.HasPrefix(code, "-") || strings.HasPrefix(code, "+") {
			code = " " + code // The shell would take it for options.
		}
		c.argv, c.shellCode = []string{language, "-c", code}, true
		return
	}
	c.argv, c.stdin, c.opaque = []string{language}, []byte(code), true
	// Before version 22, node does not find this out by itself.
	if (name == "node" || name == "nodejs") && isModule(code) {
		c.argv = append(c.argv, "--input-type=module")
	}
}

func isModule(code string) bool {
	return moduleSyntax.MatchString(code) && (strings.Contains(code, "createRequire") || !commonJSSyntax.MatchString(code))
}
