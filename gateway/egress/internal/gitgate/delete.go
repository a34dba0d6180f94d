package gitgate

import (
	"bytes"
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"

	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
	"github.com/sandgate/sandgate/internal/fault"
)

// DeleteBranch deletes a branch if it is still at commit. It sends the gate the push
// that git would, so the same rules apply. The error is safe to show to the sandbox.
func DeleteBranch(ctx context.Context, f *forge.Forge, guard forge.Guard, repository, branch, commit string) error {
	ref := "refs/heads/" + branch
	body := packets(commit+" "+strings.Repeat("0", len(commit))+" "+ref+"\x00report-status", pktline.FlushString)
	address := url.URL{Path: f.URL.Path + "/" + repository + ".git/" + string(receivePack)}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	answer := &bufferedResponse{header: http.Header{}}
	New([]*forge.Forge{f}, guard, false).ServeHTTP(answer, request)
	reason := answer.String()
	for report := pktline.NewScanner(answer); report.Scan(); {
		line := strings.TrimSpace(string(report.Bytes()))
		if line == "ok "+ref {
			return nil
		} else if why, ok := strings.CutPrefix(line, "ng "+ref+" "); ok {
			reason = why
		}
	}
	return fault.New(fault.Forbidden, "the branch was not deleted: %.1000s", reason)
}

// A bufferedResponse keeps a response's body in memory.
type bufferedResponse struct {
	bytes.Buffer
	header http.Header
}

func (b *bufferedResponse) Header() http.Header { return b.header }
func (b *bufferedResponse) WriteHeader(int)     {}
func (b *bufferedResponse) Flush()              {}
