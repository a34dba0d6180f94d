package forge

import (
	"net/url"
	"strings"

	"github.com/sandgate/sandgate/policy/internal/program"
)

// readAPI reads `gh api` and `glab api`.
func readAPI(c *program.Call, r *program.Report) {
	const fields = "-f -F --field --raw-field"
	p := program.Flags{
		Value: fields + " -X --method -H --header --input -q --jq -t --template -p --preview --cache --hostname -R --repo",
	}.Parse(c.Args[1:])
	if len(p.Operands) < 2 {
		return
	}
	q := request{method: "GET", route: p.Operands[1], fields: map[word]word{}}
	for _, o := range p.Options {
		if name, value, _ := o.Value.Cut("="); program.Listed(fields, o.Name) {
			if value.HasPrefix("@") && program.Listed("-F --field", o.Name) {
				value = c.Open(value[1:])
			}
			q.method, q.fields[name] = "POST", value
		} else if o.Name == "--input" {
			q.method = "POST"
			q.setBody(c.Open(o.Value))
		}
	}
	if o, ok := p.Last("-X --method"); ok {
		q.method = o.Value
	}
	r.ReadOnly = !q.state(c, r)
}

func readCurl(c *program.Call, r *program.Report) {
	const data = "-d --data --data-raw --data-binary --json"
	p := program.Flags{
		Value: data + " -X --request --url -H --header -o --output -u --user -A --user-agent -w --write-out -m --max-time -T -F -b -c -e -x",
	}.Parse(c.Args[1:])
	q := request{method: "GET", fields: map[word]word{}}
	for _, o := range p.Options {
		if body := o.Value; program.Listed(data, o.Name) {
			if body.HasPrefix("@") {
				body = c.Open(body[1:])
			}
			q.method = "POST"
			q.setBody(body)
		} else if o.Name == "--url" {
			p.Operands = append(p.Operands, o.Value)
		}
	}
	if o, ok := p.Last("-X --request"); ok {
		q.method = o.Value
	}
	for _, address := range p.Operands {
		if q.route = address; isForge(address) {
			q.state(c, r)
		}
	}
}

// isForge tells a forge's API from other servers by its host or its routes.
func isForge(address word) bool {
	if u, err := url.Parse(string(address)); err == nil && strings.EqualFold(u.Hostname(), "api.github.com") {
		return true
	}
	return address.Has("/repos/") || address.Has("/api/v4/projects/")
}
