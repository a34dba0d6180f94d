package e2e

import (
	"io"
	"net/http"
	"net/url"
	"os"
	"testing"
)

func TestDownloadIsRecordedOnceItHasEnded(t *testing.T) {
	t.Parallel()
	// More than all the buffers between the file and the client can hold.
	const size = 128 << 20
	s := start(t, onLocal(t))
	g := s.gateway
	// begin returns a body whose first byte has been read, and what its result line will match.
	begin := func(t *testing.T, name string) (io.ReadCloser, recordLine) {
		noError(t, os.Truncate(writeFile(t, s.path(name), ""), size))
		resp, err := http.DefaultClient.Do(g.newRequest(t, "agent", "GET", s.route("files?path="+url.QueryEscape(s.path(name))), nil))
		noError(t, err)
		t.Cleanup(func() { _ = resp.Body.Close() })
		equal(t, "the status", resp.StatusCode, http.StatusOK)
		_, err = io.ReadFull(resp.Body, make([]byte, 1))
		noError(t, err)
		ended := recordLine{Event: "result", ID: g.awaitRecord(t, recordLine{Event: "call", Op: "read", Path: s.path(name)}).ID}
		equal(t, "the result lines while the body is being sent", len(g.recordLines(t, ended)), 0)
		return resp.Body, ended
	}

	t.Run("whole", func(t *testing.T) {
		body, ended := begin(t, "whole")
		rest, err := io.Copy(io.Discard, body)
		noError(t, err)
		equal(t, "the size", rest+1, size)
		equal(t, "the recorded error", g.awaitRecord(t, ended).Error, "")
		equal(t, "the result lines", len(g.recordLines(t, ended)), 1)
	})
	t.Run("the client leaves", func(t *testing.T) {
		body, ended := begin(t, "left")
		noError(t, body.Close())
		equal(t, "whether an error is recorded", g.awaitRecord(t, ended).Error != "", true)
	})
	t.Run("the sandbox is lost", func(t *testing.T) {
		body, ended := begin(t, "lost")
		s.bash(t, "kill -KILL $PPID; sleep 600").refused(t, http.StatusBadGateway)
		_, err := io.Copy(io.Discard, body)
		equal(t, "whether the download fails", err != nil, true)
		equal(t, "whether an error is recorded", g.awaitRecord(t, ended).Error != "", true)
	})
}
