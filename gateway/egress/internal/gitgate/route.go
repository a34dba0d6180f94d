package gitgate

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
)

// A service is what git asks a forge to run.
type service string

const (
	uploadPack  service = "git-upload-pack"
	receivePack service = "git-receive-pack"
	largeFiles  service = "lfs"
)

func (s service) mediaType(part string) string { return "application/x-" + string(s) + "-" + part }

// A route is the parsed method and URL of a request. The gate uses nothing else from them.
type route struct {
	repository string // such as acme/app
	dotGit     bool   // whether .git followed it
	service    service
	discovery  bool   // the GET that comes before the service's POSTs
	lfsPath    string // what follows info/lfs/
}

var (
	segment     = regexp.MustCompile(`^[\w.~+-]{1,255}$`)
	errNotSmart = errors.New("only clone, fetch and push by git's smart HTTP protocol pass here; the dumb protocol, web pages and downloads do not")
)

func readRoute(r *http.Request, prefix string) (route, error) {
	rest, ok := strings.CutPrefix(r.URL.Path, prefix+"/")
	if !ok {
		return route{}, errNotSmart
	}
	var to route
	var name string
	if name, to.lfsPath, ok = strings.Cut(rest, "/info/lfs/"); ok {
		to.service = largeFiles
	} else if name, ok = strings.CutSuffix(rest, "/info/refs"); ok && r.Method == http.MethodGet {
		to.service, to.discovery = service(r.URL.Query().Get("service")), true
	} else if i := strings.LastIndexByte(rest, '/'); i >= 0 && r.Method == http.MethodPost {
		name, to.service = rest[:i], service(rest[i+1:])
	}
	if to.service != uploadPack && to.service != receivePack && (to.service != largeFiles || to.discovery) {
		return route{}, errNotSmart
	}
	to.repository, to.dotGit = strings.CutSuffix(name, ".git")
	if !isRepository(to.repository) {
		return route{}, fmt.Errorf("%.200q is not the name of a repository, such as acme/app", name)
	}
	return to, nil
}

// isRepository reports whether name is a safe repository name. It rejects names that a forge
// could resolve to another repository or to a web page, such as GitLab's paths with /-/.
func isRepository(name string) bool {
	for part := range strings.SplitSeq(name, "/") {
		if !segment.MatchString(part) || part == "-" || strings.HasSuffix(part, ".") || strings.HasSuffix(strings.ToLower(part), ".git") {
			return false
		}
	}
	return len(name) <= 1024
}
