// Package forge reads the programs that call a forge's API: gh, glab and curl.
package forge

import (
	"strings"

	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/program"
)

type word = program.Word

// Register adds this package's readers.
func Register(t *program.Table) {
	t.Add("gh glab", readClient)
	t.Add("curl", readCurl)
	t.Suspect("gh")
}

// readClient reads gh and glab, whose commands are a noun and a verb.
func readClient(c *program.Call, r *program.Report) {
	p := program.Flags{Value: "-R --repo --hostname -t --subject -b --body -F --body-file -m --message"}.Parse(c.Args[1:])
	if len(p.Operands) == 0 {
		r.ReadOnly = true
		return
	}
	noun, verb := p.Operands[0], word("")
	if noun == "api" {
		r.Subcommand = "api"
		readAPI(c, r)
		return
	}
	if len(p.Operands) > 1 {
		verb = p.Operands[1]
	}
	r.Subcommand = strings.TrimSpace((noun + " " + verb).String())
	isRequest := program.Listed("pr mr", noun)
	switch {
	case !noun.Fixed() || isRequest && !verb.Fixed():
		r.AddUnknown(c)
	case isRequest && program.Listed("merge accept", verb):
		if !isSet(p, "--help") && !isSet(p, "--disable-auto") {
			r.Add(fact.ForgeMerge{})
		}
	case program.Listed("pr mr issue run repo release", noun):
		r.ReadOnly = program.Listed("view list checks diff status", verb) && !p.Has("-w --web")
	}
}

// isSet reports whether a flag is on, which --flag=false is not.
func isSet(p program.Parsed, name string) bool {
	o, ok := p.Last(name)
	return ok && o.Value == ""
}
