package gitgate

import (
	"bufio"
	"bytes"
	"context"
	"net/http"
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
	// indirect are the updates that the push makes through symbolic refs.
	indirect []policy.RefUpdate
	// lookalike is an existing ref that differs from a pushed one only in case or Unicode form.
	lookalike string

	pushed map[string][]policy.RefUpdate // keyed by foldRef
}

func (x *exchange) readRemoteRefs(updates []policy.RefUpdate) (*remoteRefs, error) {
	ctx, cancel := context.WithTimeout(x.r.Context(), listRefsTimeout)
	defer cancel()
	s := &remoteRefs{pushed: map[string][]policy.RefUpdate{}}
	for _, u := range updates {
		s.pushed[foldRef(u.Ref)] = append(s.pushed[foldRef(u.Ref)], u)
	}

	response, err := x.send(ctx, uploadPack, version2(), nil, 0)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var isV2, banner bool
	request := []string{"command=ls-refs\n"}
	each := func(line string) error {
		switch {
		case strings.HasPrefix(line, "# service="):
			banner = true
		case line == "version 2":
			isV2 = true
		case !isV2:
			s.addAdvertised(line)
		case line == "object-format=sha256":
			request = append(request, line+"\n")
		}
		return nil
	}
	lines := pktline.NewScanner(bufio.NewReader(response.Body))
	if err = readUntilFlush(lines, each); err == nil && banner {
		err = readUntilFlush(lines, each)
	}
	if err != nil || !isV2 {
		return s, err
	}
	return s, x.listRefs(ctx, request, s)
}

// listRefs lists the refs with protocol version 2, the only one that reports every symbolic ref.
func (x *exchange) listRefs(ctx context.Context, request []string, s *remoteRefs) error {
	const delimiter = "0001"
	body := append(packets(request...), delimiter...)
	body = append(body, packets("symrefs\n", "ref-prefix HEAD\n", "ref-prefix refs/heads/\n", "ref-prefix refs/tags/\n", pktline.FlushString)...)
	response, err := x.send(ctx, uploadPack, version2(), bytes.NewReader(body), int64(len(body)))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return readUntilFlush(pktline.NewScanner(bufio.NewReader(response.Body)), func(line string) error {
		_, line, _ = strings.Cut(line, " ")
		ref, attributes, _ := strings.Cut(line, " ")
		s.add(ref, valueOf(attributes, "symref-target:"))
		return nil
	})
}

func version2() http.Header { return http.Header{"Git-Protocol": {"version=2"}} }

// addAdvertised adds a ref line of protocol version 0 or 1. The first line
// carries HEAD's target among its capabilities.
func (s *remoteRefs) addAdvertised(line string) {
	line, capabilities, _ := strings.Cut(line, "\x00")
	_, ref, _ := strings.Cut(line, " ")
	s.add(ref, valueOf(capabilities, "symref="+ref+":"))
}

// add takes one of the forge's refs, and its target if it is symbolic.
func (s *remoteRefs) add(ref, target string) {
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
