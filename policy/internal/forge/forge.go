// Package forge reads calls of the APIs of GitHub, GitLab and Gitea: a [Request]
// by itself, and the command lines of gh, glab and HTTP clients that make one.
package forge

import (
	"net/url"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/program"
)

type word = program.Word

// Register adds this package's readers.
func Register(t *program.Table) {
	t.Add("gh glab tea", readClient)
	t.Add("sandgate-pr", readSandgatePR)
	t.Add("curl", readCurl)
	t.Add("wget", readWget)
	t.Add("http https xh xhs", readHTTPie)
	t.AddGuess("gh")
}

const (
	fieldFlags = "-f -F --field --raw-field"
	// valueFlags take a value. Short flags whose meaning differs between commands are left out.
	valueFlags = "-R --repo --hostname -t --title --subject -b --body --branch -F --body-file --message -A --author-email " +
		"--match-head-commit --sha --squash-message --source --json -q --jq --template --search --label -X --method -H --header"
	requestNouns = "pr mr pulls pull"
)

// readClient reads gh, glab and tea, whose commands are a noun and a verb.
func readClient(c *program.Call, r *program.Report) {
	p := program.Flags{Value: valueFlags}.Parse(c.Args[1:])
	if len(p.Operands) == 0 {
		r.ReadOnly = true
		return
	}
	words, strict := append(slices.Clone(p.Operands), ""), commandWords(c.Args[1:])
	noun, verb := words[0], words[1]
	if noun == "api" || strict[0] == "api" {
		r.Subcommand = "api"
		readAPI(c, r)
		return
	}
	if program.InList(requestNouns, strict[0]) && strict[1] == "merge" {
		noun, verb = strict[0], strict[1]
	}
	command := noun + " " + verb
	r.Subcommand = strings.TrimSpace(command.String())
	isRequest := program.InList(requestNouns, noun)
	switch {
	case isSet(p, "--help") || isRequest && isSet(p, "-h"):
	case !noun.IsConstant() && (!verb.IsConstant() || !isReadOnlyCommand("pr", verb)), isRequest && !verb.IsConstant():
		r.AddUnknown(c)
	case isRequest && program.InList("merge accept m", verb):
		if !isSet(p, "--disable-auto") {
			r.Add(fact.ForgeMerge{Gated: goesThroughGate(c) && !isSet(p, "--auto")})
		}
	case verb == "merge" && !program.InList("help search browse alias", noun): // the noun is an alias
		r.Add(fact.ForgeMerge{})
	case noun == "mr" && program.InList("create new", verb) && isSet(p, "--auto-merge"):
		r.Add(fact.ForgeMerge{})
	case command == "pr update-branch", command == "mr rebase":
		r.Add(moveRef(c.Sandbox, ""))
	case command == "repo sync":
		// With no destination it updates the local branch, by a fast-forward unless forced.
		if o, _ := p.Last("-b --branch"); len(p.Operands) > 2 && !p.Has("-s") || len(p.Operands) > 3 || isSet(p, "--force") {
			r.Add(moveRef(c.Sandbox, o.Value))
		}
	case program.InList("create new", verb) && isSet(p, "--push"):
		r.Add(fact.Push{Bare: true})
	case command == "alias set" && len(p.Operands) > 3:
		readAlias(c, r, p)
	}
	r.ReadOnly = isReadOnlyCommand(noun, verb) && strict == [2]word{noun, verb} && !p.Has("--web --show-token") &&
		(!p.Has("-w") || command == "run list") && (noun != "auth" || !p.Has("-t"))
	r.Rearranges = !r.ReadOnly // as gh pr checkout does
}

// commandWords finds the noun and the verb as gh's parser, cobra, does: it
// assumes that every flag before them takes a value.
func commandWords(args []word) (words [2]word) {
	for i, n := 0, 0; i < len(args) && n < len(words); i++ {
		if arg := args[i]; !arg.HasPrefix("-") {
			words[n] = arg
			n++
		} else if !arg.Has("=") && (arg.HasPrefix("--") || len(arg) == 2) {
			i++
		}
	}
	return words
}

func isReadOnlyCommand(noun, verb word) bool {
	if program.InList("pr mr issue run workflow repo release label gist cache ruleset project org ci auth", noun) {
		return program.InList("view list ls checks check diff status watch", verb) || verb == ""
	}
	return program.InList("search status version help", noun)
}

// readAlias checks an alias when it is defined, because a later use does not show its expansion.
func readAlias(c *program.Call, r *program.Report, p program.Parsed) {
	expansion := p.Operands[3]
	if expansion == "-" {
		expansion = c.Stdin
	}
	if expansion.HasPrefix("!") {
		expansion = expansion[1:]
	} else if !p.Has("-s --shell") {
		expansion = c.Name() + " " + expansion
	}
	run := c.Script(expansion)
	run.Args = []word{"sh", program.Unknown, program.Unknown, program.Unknown}
	r.Runs = append(r.Runs, run)
}

// isSet reports whether a boolean flag is given and true, so --flag=false does not count.
func isSet(p program.Parsed, name string) bool {
	o, ok := p.Last(name)
	return ok && program.InList("= =1 =t =true", strings.ToLower("="+string(o.Value)))
}

// readAPI reads "gh api" and "glab api".
func readAPI(c *program.Call, r *program.Report) {
	p := program.Flags{
		Value: fieldFlags + " -X --method -H --header --input -q --jq -t --template -p --preview --cache --hostname -R --repo --output",
	}.Parse(c.Args[1:])
	if len(p.Operands) < 2 || isSet(p, "--help") {
		r.ReadOnly = true
		return
	}
	q := Request{Method: "GET", URL: p.Operands[1], Gated: goesThroughGate(c)}
	if p.Has(fieldFlags + " --input") {
		q.Method = "POST"
	}
	q.Method = word(strings.TrimPrefix(string(p.ValueOr("-X --method", q.Method)), "="))
	route, _ := normalizeRoute(q.URL)
	body, query := fields{}, url.Values{}
	for _, o := range p.Options {
		if !program.InList(fieldFlags, o.Name) {
			continue
		}
		name, value, _ := word(strings.TrimPrefix(string(o.Value), "=")).Cut("=")
		if value.HasPrefix("@") && program.InList("-F --field", o.Name) {
			value = c.Open(value[1:])
		}
		query.Add(string(name), string(value))
		if route == "graphql" && name != "query" {
			name = "variables[" + name
		}
		body.add(name, value)
	}
	q.Body = body.encode()
	if o, ok := p.Last("--input"); ok {
		q.Body, q.URL = c.Open(o.Value), withQuery(q.URL, word(query.Encode()))
	}
	facts, understood := q.Facts(c.Sandbox)
	if !understood && (route != "graphql" || !goesThroughGate(c)) {
		r.AddUnknown(c)
	}
	r.Add(facts...)
	request, _ := facts[len(facts)-1].(fact.ForgeRequest)
	// An unknown word could be a method or a field.
	r.ReadOnly = !request.Writes && len(p.Operands) == 2 && !program.Join(c.Args, "").Has(program.UnknownArgs)
}

// goesThroughGate reports whether the gateway will judge the request of c on the wire.
// gh finds the gate through GH_CONFIG_DIR, so that must reach it unchanged.
func goesThroughGate(c *program.Call) bool {
	if !c.Sandbox.GHGate || c.Name() != "gh" || c.Remote {
		return false
	}
	for ; c != nil; c = c.Parent {
		_, set := c.Env["GH_CONFIG_DIR"]
		if set || c.GHConfigUnset || program.InList("env exec sudo doas su runuser pkexec systemd-run", c.Name()) {
			return false
		}
	}
	return true
}

func withQuery(address, query word) word {
	if address.Has("?") {
		return address + "&" + query
	}
	return address + "?" + query
}
