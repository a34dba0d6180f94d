package gitgate

import (
	"bufio"
	"bytes"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/sandgate/sandgate/policy"
)

const listRefsTimeout = time.Minute

// remoteRefs is what the checks of one push need to know about the forge's current refs.
// It is filled in while the refs are streamed, so a large repository takes no more memory.
type remoteRefs struct {
	// head is the ref that HEAD points to, or empty if there is none.
	head string
	// commits has the ids of HEAD and of the refs that were asked about. One that does not exist has "".
	commits map[string]string
	// indirect are the updates that the push makes through symbolic refs.
	indirect []policy.RefUpdate
	// lookalike is an existing ref that differs from a pushed one only in case or Unicode form.
	lookalike string

	pushed map[string][]policy.RefUpdate // keyed by foldRef
	// isV2 is whether the forge speaks protocol version 2, and capabilities are what each command must then state.
	isV2         bool
	capabilities []string
}

// readRemoteRefs asks the forge about the refs of updates, and about the branches with these names.
func (x *exchange) readRemoteRefs(ctx context.Context, updates []policy.RefUpdate, names []string) (*remoteRefs, error) {
	ctx, cancel := context.WithTimeout(ctx, listRefsTimeout)
	defer cancel()
	s := &remoteRefs{pushed: map[string][]policy.RefUpdate{}, commits: map[string]string{"HEAD": ""}}
	for _, name := range names {
		s.commits[branchPrefix+name] = ""
	}
	for _, u := range updates {
		s.commits[u.Ref] = ""
		s.pushed[foldRef(u.Ref)] = append(s.pushed[foldRef(u.Ref)], u)
	}

	response, err := x.send(ctx, uploadPack, version2(), nil, 0)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var banner bool
	each := func(line string) error {
		switch {
		case strings.HasPrefix(line, "# service="):
			banner = true
		case line == "version 2":
			s.isV2 = true
		case !s.isV2:
			s.addAdvertised(line)
		case line == "object-format=sha256":
			s.capabilities = append(s.capabilities, line+"\n")
		}
		return nil
	}
	lines := pktline.NewScanner(bufio.NewReader(response.Body))
	if err = readUntilFlush(lines, each); err == nil && banner {
		err = readUntilFlush(lines, each)
	}
	if err != nil || !s.isV2 {
		return s, err
	}
	return s, x.listRefs(ctx, s)
}

// listRefs lists the refs with protocol version 2, the only one that reports every symbolic ref.
func (x *exchange) listRefs(ctx context.Context, s *remoteRefs) error {
	response, err := x.sendCommand(ctx, s, "ls-refs", "symrefs\n", "ref-prefix HEAD\n", "ref-prefix refs/heads/\n", "ref-prefix refs/tags/\n")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return readUntilFlush(pktline.NewScanner(bufio.NewReader(response.Body)), func(line string) error {
		id, line, _ := strings.Cut(line, " ")
		ref, attributes, _ := strings.Cut(line, " ")
		s.add(id, ref, valueOf(attributes, "symref-target:"))
		return nil
	})
}

// sendCommand sends a command of protocol version 2.
func (x *exchange) sendCommand(ctx context.Context, s *remoteRefs, command string, arguments ...string) (*http.Response, error) {
	const delimiter = "0001"
	body := slices.Concat(packets("command="+command+"\n"), packets(s.capabilities...), []byte(delimiter), packets(arguments...), packets(pktline.FlushString))
	return x.send(ctx, uploadPack, version2(), bytes.NewReader(body), int64(len(body)))
}

func version2() http.Header { return http.Header{"Git-Protocol": {"version=2"}} }

// addAdvertised adds a ref line of protocol version 0 or 1. The first line
// carries HEAD's target among its capabilities.
func (s *remoteRefs) addAdvertised(line string) {
	line, capabilities, _ := strings.Cut(line, "\x00")
	id, ref, _ := strings.Cut(line, " ")
	s.add(id, ref, valueOf(capabilities, "symref="+ref+":"))
}

// add takes one of the forge's refs, and its target if it is symbolic.
func (s *remoteRefs) add(id, ref, target string) {
	if _, asked := s.commits[ref]; asked {
		s.commits[ref] = id
	}
	if ref == "HEAD" {
		s.head = target
		return
	}
	for _, u := range s.pushed[foldRef(ref)] {
		if u.Ref != ref {
			s.lookalike = ref
		}
		if target != "" {
			s.indirect = append(s.indirect, policy.RefUpdate{Ref: target, Old: u.Old, New: u.New})
		}
	}
}

// valueOf returns what follows key in the first of words that starts with it.
func valueOf(words, key string) string {
	for word := range strings.SplitSeq(words, " ") {
		if value, ok := strings.CutPrefix(word, key); ok {
			return value
		}
	}
	return ""
}

// foldRef normalizes case and Unicode form, so that names that collide on some file system are equal.
func foldRef(ref string) string {
	return strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, cases.Fold().String(norm.NFKD.String(ref)))
}
