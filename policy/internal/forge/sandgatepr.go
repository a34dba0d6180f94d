package forge

import (
	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/program"
)

// readSandgatePR reads sandgate-pr, which talks to nothing but the gateway.
func readSandgatePR(c *program.Call, r *program.Report) {
	p := program.Flags{Value: "--title --body --base --wait"}.Parse(c.Args[1:])
	if len(p.Operands) == 0 || isSet(p, "--help") || isSet(p, "-h") {
		r.ReadOnly = true
		return
	}
	verb := p.Operands[0]
	r.Subcommand, r.ReadOnly = verb.String(), program.InList("status help", verb)
	if !verb.IsConstant() {
		r.AddUnknown(c)
	} else if verb == "merge" {
		r.Add(fact.ForgeMerge{Gated: true})
	}
}
