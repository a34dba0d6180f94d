package rules

import (
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/schema/resolved"

	"github.com/sandgate/sandgate/policy/internal/fact"
)

// Strands Box has its own names for a spawn, and keeps its attributes in context.input.
const (
	boxPrefix = "Box::"
	boxInput  = "input"
)

func boxSpawn() *action {
	text := resolved.Attribute{Type: resolved.StringType{}}
	// arg1 and arg2 are declared as required although they may be missing. A rule that reads
	// one without "has" therefore loads, and denies any command that lacks the argument.
	input := resolved.RecordType{
		"command": text, "program": text, "program_path": text, "cwd": text, "arg1": text, "arg2": text,
		"arg_count": {Type: resolved.LongType{}},
		// Box sets this for a program that is given credentials, which never happens in Sandgate.
		"credential_reads": {Type: resolved.SetType{Element: resolved.StringType{}}, Optional: true},
	}
	return &action{
		uid:         types.NewEntityUID("Box::Action", "shell:spawn"),
		principal:   "Box::Agent",
		resource:    "Box::Resource",
		context:     resolved.RecordType{boxInput: {Type: input}},
		needsPermit: true,
		box:         true,
	}
}

func boxPrincipal() types.EntityUID { return types.NewEntityUID("Box::Agent", "self") }
func boxResource() types.EntityUID  { return types.NewEntityUID("Box::Resource", "unused") }

func isBox(t types.EntityType) bool { return strings.HasPrefix(string(t), boxPrefix) }

// forBox reports whether a rule is written in Box's vocabulary.
func (u usage) forBox() bool {
	return slices.Contains(u.attributes, boxInput) || slices.ContainsFunc(u.entityTypes, isBox)
}

func boxContext(s fact.Spawn) types.Record {
	input := types.RecordMap{
		"command": types.String(s.Command), "program": types.String(s.Program), "program_path": types.String(s.ProgramPath),
		"cwd": types.String(s.Cwd), "arg_count": types.Long(s.ArgCount),
	}
	if s.ArgCount > 0 {
		input["arg1"] = types.String(s.Arg1)
	}
	if s.ArgCount > 1 {
		input["arg2"] = types.String(s.Arg2)
	}
	return types.NewRecord(types.RecordMap{boxInput: types.NewRecord(input)})
}
