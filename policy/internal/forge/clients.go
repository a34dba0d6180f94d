package forge

import (
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/policy/internal/files"
	"github.com/sandgate/sandgate/policy/internal/program"
)

const (
	curlData  = "-d --data --data-raw --data-binary --data-ascii --data-urlencode --json -F --form --form-string"
	curlValue = curlData + " -X --request --url --url-query --request-target -H --header -o --output --output-dir -u --user -A --user-agent " +
		"-w --write-out -m --max-time -T --upload-file -b --cookie -c --cookie-jar -e --referer -x --proxy -D --dump-header -E --cert " +
		"--key --cacert -K --config -r --range -C --continue-at -U -y -Y -z --connect-timeout --retry --retry-delay --resolve " +
		"--connect-to --unix-socket --oauth2-bearer --max-redirs --limit-rate --proto --noproxy"
)

func readCurl(c *program.Call, r *program.Report) {
	start := 1
	for i, arg := range c.Args {
		if arg == "--next" || arg == "-:" {
			readTransfer(c, r, c.Args[start:max(i, start)])
			start = i + 1
		}
	}
	readTransfer(c, r, c.Args[start:])
}

// readTransfer reads the arguments of curl between one --next and another.
func readTransfer(c *program.Call, r *program.Report, args []word) {
	p := program.Flags{Value: curlValue}.Parse(args)
	dir, _ := p.Last("--output-dir")
	q := Request{Method: "GET"}
	var data []word
	for _, o := range p.Options {
		switch {
		case program.InList(curlData, o.Name):
			q.Method, data = "POST", append(data, curlDatum(c, o))
		case program.InList("-T --upload-file", o.Name):
			q.Method, data = "PUT", append(data, c.Open(o.Value))
		case o.Name == "--url":
			p.Operands = append(p.Operands, o.Value)
		case program.InList("-o --output", o.Name):
			files.Write(c, r, word(path.Join(string(dir.Value), string(o.Value))))
		}
	}
	q.Body = program.Join(data, "&")
	if p.Has("-G --get") {
		q.Method = "GET"
	}
	q.Method = p.ValueOr("-X --request", q.Method)
	for _, address := range p.Operands {
		if p.Has("-O --remote-name --remote-name-all") {
			saveAs(c, r, dir.Value, address)
		}
		if q.URL = address; p.Has("-G --get") {
			q.URL = withQuery(address, q.Body)
		}
		addRequest(c, r, q)
	}
}

func curlDatum(c *program.Call, o program.Option) word {
	if program.InList("--data-urlencode -F --form --form-string", o.Name) {
		name, value, _ := o.Value.Cut("=")
		if value.HasPrefix("@") || value.HasPrefix("<") {
			value = program.Unknown
		}
		return name + "=" + word(url.QueryEscape(string(value)))
	}
	if o.Value.HasPrefix("@") && o.Name != "--data-raw" {
		return c.Open(o.Value[1:])
	}
	return o.Value
}

// saveAs reports the file that a download writes when it is named after the URL.
func saveAs(c *program.Call, r *program.Report, dir, address word) {
	_, rest := splitAddress(string(address))
	rest, _, _ = strings.Cut(rest, "?")
	files.Write(c, r, word(path.Join(string(dir), path.Base("/"+rest))))
}

func readWget(c *program.Call, r *program.Report) {
	p := program.Flags{
		Value: "--method --body-data --body-file --post-data --post-file --header -O --output-document -P --directory-prefix " +
			"-o -a -e -i -t -T -U -w --user --password --user-agent --ca-certificate --certificate --private-key",
	}.Parse(c.Args[1:])
	q := Request{Method: "GET"}
	if o, ok := p.Last("--body-data --post-data"); ok {
		q.Method, q.Body = "POST", o.Value
	} else if o, ok := p.Last("--body-file --post-file"); ok {
		q.Method, q.Body = "POST", c.Open(o.Value)
	}
	q.Method = p.ValueOr("--method", q.Method)
	output, named := p.Last("-O --output-document")
	files.Write(c, r, output.Value)
	dir, _ := p.Last("-P --directory-prefix")
	for _, q.URL = range p.Operands {
		if !named && !p.Has("--spider") {
			saveAs(c, r, dir.Value, q.URL)
		}
		addRequest(c, r, q)
	}
}

// readHTTPie reads [METHOD] URL [ITEM]...
func readHTTPie(c *program.Call, r *program.Report) {
	p := program.Flags{
		Value: "-a --auth -A --auth-type --bearer -o --output -p --print -s --style --pretty --session --raw --timeout --proxy --verify --cert --cert-key",
	}.Parse(c.Args[1:])
	files.Write(c, r, p.ValueOr("-o --output", ""))
	var q Request
	args := p.Operands
	if len(args) > 1 && program.InList("GET HEAD OPTIONS POST PUT PATCH DELETE", strings.ToUpper(string(args[0]))) {
		q.Method, args = args[0], args[1:]
	}
	if len(args) == 0 || p.Has("--offline") {
		return
	}
	q.URL = args[0]
	body, query := fields{}, url.Values{}
	for _, item := range args[1:] {
		switch name, value, ok := item.Cut("="); {
		case !ok || word(strings.TrimSuffix(string(name), ":")).Has(":"): // a header
		case value.HasPrefix("="):
			query.Add(string(name), string(value[1:]))
		case value.HasPrefix("@"):
			body.add(name, c.Open(value[1:]))
		case name.Has(":"):
			body.add(name[:len(name)-1], word(strings.Trim(string(value), "\"")))
		default:
			body.add(name, value)
		}
	}
	q.URL = withQuery(q.URL, word(query.Encode()))
	if o, ok := p.Last("--raw"); ok {
		q.Body = o.Value
	} else if len(body) > 0 {
		q.Body = body.encode()
	} else if !p.Has("-I --ignore-stdin") {
		q.Body = c.Stdin
	}
	if q.Method == "" {
		if q.Method = "GET"; q.Body != "" {
			q.Method = "POST"
		}
	}
	addRequest(c, r, q)
}

// addRequest reports the facts of an HTTP request to any server. Unless the host looks like a
// forge, only routes of a forge's API count, and a request that cannot be understood is ignored.
func addRequest(c *program.Call, r *program.Report, q Request) {
	host, rest := splitAddress(string(q.URL))
	isForge := slices.ContainsFunc(strings.Split(host, "."), func(label string) bool {
		return program.InList("github ghe gitlab gitea forgejo codeberg", label)
	})
	if q.URL = word(rest); !word(host).Known() {
		q.URL = program.Unknown + q.URL
	}
	isLocal := program.InList("localhost 0.0.0.0 [::1]", host) || host == "" || strings.HasPrefix(host, "127.")
	if isLocal && !strings.Contains(rest, "/api/") {
		return
	}
	facts, understood := q.Facts(c.Sandbox)
	if isForge && !understood {
		r.AddUnknown(c)
	}
	if isForge || len(facts) > 1 || q.URL.Has("/repos/") || q.URL.Has("/api/v4/projects/") {
		r.Add(facts...)
	}
}
