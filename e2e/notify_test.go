package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"syscall"
	"testing"
)

func TestAReloadedReceiverHearsOfAHeldCallThatStoppingReleases(t *testing.T) {
	posts := make(chan string, 8)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		posts <- string(body)
	}))
	defer receiver.Close()
	s := onLocal(t)
	g := serve(t, setup{sandboxes: []*sandbox{s}, env: []string{"HOOK=" + receiver.URL + "/s3cret", "SANDGATE_LISTEN_PUBLIC_URL=https://Gate.example/"}})
	writeFile(t, g.config, g.read("sandgate.yaml")+"policy: {ask: [forbid_git_push]}\nlimits: {approval_wait: 1h}\nnotify: [{url_env: HOOK}]\n")
	g.cli(t, "reload")

	request, held := s.toolRequest(t, "sandbox_bash", input{"command": "git push https://me:hunter22@git.example/app topic"}), make(chan reply, 1)
	go func() { held <- send(request) }()
	select {
	case post := <-posts:
		contains(t, "the post", post, `"type":"approval.requested"`, `"state":"pending"`, "@git.example/app topic", `"url":"https://gate.example/ui/approvals/`)
		lacks(t, "the post", post, "hunter22")
	case r := <-held:
		t.Fatalf("the call was not held: %d %s", r.status, r.body)
	}
	contains(t, "the metrics", string(g.request(t, "operator", "GET", "/metrics", nil).body), "sandgate_approvals_pending 1")
	g.stop(t, syscall.SIGTERM)
	equal(t, "the held call's code", (<-held).Code, "pending")
	lacks(t, "the log and the record", g.log()+g.recordText(), "s3cret")
	g.launch(t)
	contains(t, "the requests after a restart", g.cli(t, "approvals"), "@git.example/app topic")
}
