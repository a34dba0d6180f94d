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
	t.Add("curl", readCurl)
	t.Add("wget", readWget)
	t.Add("http https xh xhs", readHTTPie)
	t.Suspect("gh")
}

const (
	fieldFlags = "-f -F --field --raw-field"
	// The flags of any command that take a value, but for letters that differ between commands.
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
	if program.Listed(requestNouns, strict[0]) && strict[1] == "merge" {
		noun, verb = strict[0], strict[1]
	}
	command := noun + " " + verb
	r.Subcommand = strings.TrimSpace(command.String())
	isRequest := program.Listed(requestNouns, noun)
	switch {
	case isSet(p, "--help") || isRequest && isSet(p, "-h"):
	case !noun.Fixed() && (!verb.Fixed() || !reads("pr", verb)), isRequest && !verb.Fixed():
		r.AddUnknown(c)
	case isRequest && program.Listed("merge accept m", verb):
		if !isSet(p, "--disable-auto") {
			r.Add(fact.ForgeMerge{})
		}
	case verb == "merge" && !program.Listed("help search browse alias", noun): // the noun is an alias
		r.Add(fact.ForgeMerge{})
	case noun == "mr" && program.Listed("create new", verb) && isSet(p, "--auto-merge"):
		r.Add(fact.ForgeMerge{})
	case command == "pr update-branch", command == "mr rebase":
		r.Add(moveRef(c.Site, ""))
	case command == "repo sync":
		// With no destination it updates the local branch, by a fast-forward unless forced.
		if o, _ := p.Last("-b --branch"); len(p.Operands) > 2 && !p.Has("-s") || len(p.Operands) > 3 || isSet(p, "--force") {
			r.Add(moveRef(c.Site, o.Value))
		}
	case program.Listed("create new", verb) && isSet(p, "--push"):
		r.Add(fact.Push{Bare: true})
	case command == "alias set" && len(p.Operands) > 3:
		readAlias(c, r, p)
	}
	r.ReadOnly = reads(noun, verb) && strict == [2]word{noun, verb} && !p.Has("--web --show-token") &&
		(!p.Has("-w") || command == "run list") && (noun != "auth" || !p.Has("-t"))
}

// commandWords finds the noun and the verb as cobra does, which takes any flag
// before them to have a value.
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

func reads(noun, verb word) bool {
	if program.Listed("pr mr issue run workflow repo release label gist cache ruleset project org ci auth", noun) {
		return program.Listed("view list ls checks check diff status watch", verb) || verb == ""
	}
	return program.Listed("search status version help", noun)
}

// readAlias judges an alias where it is defined, since its later use cannot be told.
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

// isSet reports whether a flag is on, which --flag=false is not.
func isSet(p program.Parsed, name string) bool {
	o, ok := p.Last(name)
	return ok && program.Listed("= =1 =t =true", strings.ToLower("="+string(o.Value)))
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
	q := Request{Method: "GET", URL: p.Operands[1]}
	if p.Has(fieldFlags + " --input") {
		q.Method = "POST"
	}
	q.Method = word(strings.TrimPrefix(string(p.ValueOr("-X --method", q.Method)), "="))
	route, _ := normalRoute(q.URL)
	body, query := fields{}, url.Values{}
	for _, o := range p.Options {
		if !program.Listed(fieldFlags, o.Name) {
			continue
		}
		name, value, _ := word(strings.TrimPrefix(string(o.Value), "=")).Cut("=")
		if value.HasPrefix("@") && program.Listed("-F --field", o.Name) {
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
	facts, understood := q.Facts(c.Site)
	if !understood {
		r.AddUnknown(c)
	}
	r.Add(facts...)
	request, _ := facts[len(facts)-1].(fact.ForgeRequest)
	// An unknown word could be a method or a field.
	r.ReadOnly = !request.Writes && len(p.Operands) == 2 && !program.Join(c.Args, "").Has(program.Spread)
}

func withQuery(address, query word) word {
	if address.Has("?") {
		return address + "&" + query
	}
	return address + "?" + query
}
