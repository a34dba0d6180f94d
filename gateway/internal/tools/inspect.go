package tools

import (
	"context"

	"github.com/sandgate/sandgate/internal/link"
	"github.com/sandgate/sandgate/internal/wire"
)

// maxInspections limits the round trips to the runner for one script. Past it, nothing is known of a file.
const maxInspections = 256

// runnerFiles implements policy.Files for one verdict, by asking the sandbox's runner.
type runnerFiles struct {
	ctx     context.Context
	runner  *link.Runner
	answers map[wire.Inspect]wire.Inspection
}

func (f *runnerFiles) Missing(path string) bool { return f.ask(wire.Inspect{Path: path}).OK }

func (f *runnerFiles) Peek(path string) (text string, ok bool) {
	answer := f.ask(wire.Inspect{Path: path, Peek: true})
	return string(answer.Text), answer.OK
}

func (f *runnerFiles) ask(question wire.Inspect) wire.Inspection {
	answer, asked := f.answers[question]
	if asked || len(f.answers) == maxInspections {
		return answer
	}
	if f.answers == nil {
		f.answers = map[wire.Inspect]wire.Inspection{}
	}
	f.answers[question] = f.runner.Inspect(f.ctx, question)
	return f.answers[question]
}
