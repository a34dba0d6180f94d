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

const surveyPatience = time.Minute

// A survey is what a forge's refs, as they are now, mean for one push. The refs
// stream past it, so their number costs no memory.
type survey struct {
	// head is the ref that HEAD names, if that exists.
	head string
	// indirect are the updates that the push makes through symbolic refs.
	indirect []policy.RefUpdate
	// lookalike is a ref that the push names in another spelling.
	lookalike string

	pushed map[string][]policy.RefUpdate // by fold of their refs
}

func (x *exchange) survey(updates []policy.RefUpdate) (*survey, error) {
	ctx, cancel := context.WithTimeout(x.r.Context(), surveyPatience)
	defer cancel()
	s := &survey{pushed: map[string][]policy.RefUpdate{}}
	for _, u := range updates {
		s.pushed[fold(u.Ref)] = append(s.pushed[fold(u.Ref)], u)
	}

	answer, err := x.ask(ctx, uploadPack, version2(), nil, 0)
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	var modern, banner bool
	request := []string{"command=ls-refs\n"}
	each := func(line string) error {
		switch {
		case strings.HasPrefix(line, "# service="):
			banner = true
		case line == "version 2":
			modern = true
		case !modern:
			s.addAdvertised(line)
		case line == "object-format=sha256":
			request = append(request, line+"\n")
		}
		return nil
	}
	lines := pktline.NewScanner(bufio.NewReader(answer.Body))
	if err = untilFlush(lines, each); err == nil && banner {
		err = untilFlush(lines, each)
	}
	if err != nil || !modern {
		return s, err
	}
	return s, x.listRefs(ctx, request, s)
}

// listRefs asks by protocol version 2, which alone shows every symbolic ref.
func (x *exchange) listRefs(ctx context.Context, request []string, s *survey) error {
	const delimiter = "0001"
	body := append(packets(request...), delimiter...)
	body = append(body, packets("symrefs\n", "ref-prefix HEAD\n", "ref-prefix refs/heads/\n", "ref-prefix refs/tags/\n", pktline.FlushString)...)
	answer, err := x.ask(ctx, uploadPack, version2(), bytes.NewReader(body), int64(len(body)))
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	return untilFlush(pktline.NewScanner(bufio.NewReader(answer.Body)), func(line string) error {
		_, line, _ = strings.Cut(line, " ")
		ref, attributes, _ := strings.Cut(line, " ")
		s.add(ref, valueOf(attributes, "symref-target:"))
		return nil
	})
}

func version2() http.Header { return http.Header{"Git-Protocol": {"version=2"}} }

// addAdvertised takes a line of the older protocol. The first has HEAD's target
// among its capabilities.
func (s *survey) addAdvertised(line string) {
	line, capabilities, _ := strings.Cut(line, "\x00")
	_, ref, _ := strings.Cut(line, " ")
	s.add(ref, valueOf(capabilities, "symref="+ref+":"))
}

// add takes one of the forge's refs, and its target if it is symbolic.
func (s *survey) add(ref, target string) {
	if ref == "HEAD" {
		s.head = target
		return
	}
	for _, u := range s.pushed[fold(ref)] {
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

// fold gives one spelling to names that some file system takes for the same.
func fold(ref string) string {
	return strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, cases.Fold().String(norm.NFKD.String(ref)))
}
