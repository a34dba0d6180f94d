package notify

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/sandgate/sandgate/gateway/internal/approvals"
	"github.com/sandgate/sandgate/gateway/internal/events"
	"github.com/sandgate/sandgate/gateway/internal/metrics"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/mask"
)

var request = audit.Entry{Event: audit.Approval, Op: approvals.OpRequest, Approval: "a1"}

type post struct {
	*http.Request
	body []byte
}

// A fixture is a notifier, and the network behind it. A receiver's path says how it behaves.
type fixture struct {
	*Notifier
	t     *testing.T
	posts chan post
	log   bytes.Buffer
}

func (f *fixture) RoundTrip(r *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(r.Body)
	switch r.URL.Path {
	case "/silent":
		<-r.Context().Done()
		return nil, r.Context().Err()
	case "/dead":
		return nil, errors.New("lookup " + r.URL.Host + ": no such host")
	}
	f.posts <- post{r, body}
	status := map[string]int{"/ok": 204, "/busy": 503, "/gone": 410, "/moved": 307}[r.URL.Path]
	return &http.Response{StatusCode: status, Body: http.NoBody, Header: http.Header{"Location": {"/ok"}}}, nil
}

func withNotifier(t *testing.T, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f, seq := &fixture{t: t, posts: make(chan post, 1000)}, uint64(0)
		f.Notifier = &Notifier{
			Log: slog.New(slog.NewTextHandler(&f.log, nil)), Metrics: metrics.New(nil), Secrets: &mask.Set{}, Transport: f,
			Approval: func(id string) (approvals.Approval, bool) {
				return approvals.Approval{ID: id, Command: "git push # <!channel> & \x1b[2K\u202e\nok \\n"}, true
			},
			Events: events.NewLog(func(e *audit.Entry) error {
				seq++
				e.Seq = seq
				return nil
			}),
		}
		defer f.Close()
		test(f)
	})
}

func (f *fixture) configure(receivers ...config.Receiver) {
	use, err := f.Prepare(receivers)
	if err != nil {
		f.t.Fatal(err)
	}
	use()
}

func (f *fixture) publish(e audit.Entry) {
	if err := f.Events.Publish(e); err != nil {
		f.t.Fatal(err)
	}
	synctest.Wait()
}

func at(path string) config.Receiver { return config.Receiver{URL: "https://s3cret.example" + path} }

func TestRetriesAreBounded(t *testing.T) {
	for path, want := range map[string]int{"/ok": 1, "/busy": maxTries, "/gone": 1, "/moved": 1} {
		withNotifier(t, func(f *fixture) {
			f.configure(at(path))
			f.publish(request)
			f.configure(at(path)) // A reload that changes nothing loses nothing.
			time.Sleep(time.Hour)
			if len(f.posts) != want {
				f.t.Fatalf("%s got %d posts, want %d", path, len(f.posts), want)
			}
			for id := (<-f.posts).Header.Get("webhook-id"); len(f.posts) > 0; {
				if next := (<-f.posts).Header.Get("webhook-id"); next != id || id == "" {
					f.t.Errorf("a retry has the id %q, after %q", next, id)
				}
			}
		})
	}
}

func TestBadReceiversDelayNothingAndStaySecret(t *testing.T) {
	withNotifier(t, func(f *fixture) {
		f.configure(at("/silent"), at("/dead"), at("/ok"))
		for range maxBacklog + 1 {
			f.publish(request)
		}
		if len(f.posts) != maxBacklog+1 {
			f.t.Errorf("the good receiver got %d posts, want all", len(f.posts))
		}
		time.Sleep(time.Minute)
		stopped := time.Now()
		f.Close()
		log := f.log.String()
		if time.Since(stopped) > 0 || strings.Count(log, "dropped") != 2 || !strings.Contains(log, "no such host") || strings.Contains(log, "s3cret") {
			f.t.Errorf("closing took %v, and the log begins:\n%.2000s", time.Since(stopped), log)
		}
	})
}

func TestOnlyNewRequestsAndMergesArePostedAndSigned(t *testing.T) {
	const secret = "whsec_c2FuZGdhdGUtdGVzdC1rZXktMDEyMzQ1Njc4OQ=="
	t.Setenv("HOOK_SECRET", secret)
	t.Setenv("HOOK_URL", at("/ok").URL+"\r\n")
	withNotifier(t, func(f *fixture) {
		f.publish(request)
		f.configure(config.Receiver{URLEnv: "HOOK_URL", SecretEnv: "HOOK_SECRET"})
		f.publish(request)
		f.publish(audit.Entry{Event: audit.Approval, Op: approvals.OpUse})
		for _, op := range []string{audit.MergeDecision, audit.MergeFailed, audit.MergeDone} {
			f.publish(audit.Entry{Event: audit.Merge, Op: op, Evidence: &audit.Evidence{Number: 7}})
		}
		f.configure()
		f.publish(request)
		verifier, _ := webhooks.NewWebhook(secret)
		var types string
		for len(f.posts) > 0 {
			p, m := <-f.posts, message{}
			if err := errors.Join(verifier.Verify(p.body, p.Header), json.Unmarshal(p.body, &m)); err != nil {
				f.t.Error(err)
			}
			types += m.Type + " "
		}
		if types != "approval.requested pull_request.merged " {
			f.t.Errorf("posted %s", types)
		}
	})
}

func TestAgentTextStaysTextInSlack(t *testing.T) {
	withNotifier(t, func(f *fixture) {
		f.configure(config.Receiver{URL: at("/ok").URL, Format: config.FormatSlack})
		f.publish(request)
		got := slackMessage{Markdown: true}
		err := json.Unmarshal((<-f.posts).body, &got)
		if want := `command: git push # &lt;!channel&gt; &amp; \x1b[2K\u202e\nok \\n`; err != nil || got.Markdown || !strings.HasSuffix(got.Text, want) {
			f.t.Errorf("got %+v, %v; want plain text that ends in %s", got, err, want)
		}
	})
	body, err := requested(approvals.Approval{ID: "a1", Command: strings.Repeat("&", 9000)}, new("https://gate.example")).encode(config.FormatSlack)
	if link := "https://gate.example/ui/approvals/a1|"; !strings.Contains(string(body), link) {
		t.Errorf("got %s, want the link %s", body, link)
	}
	if err != nil || !bytes.Contains(body, []byte("too long")) || bytes.Contains(body, []byte("amp;")) {
		t.Errorf("a command that Slack would cut gave %.200s, %v", body, err)
	}
}

func TestBadVariablesAreNamedAndNotShown(t *testing.T) {
	t.Setenv("BAD", "s3cret!")
	for want, r := range map[string]config.Receiver{
		"MISSING (url_env) is unset":    {URLEnv: "MISSING"},
		"BAD (url_env) must":            {URLEnv: "BAD"},
		"MISSING (secret_env) is unset": {URL: at("/ok").URL, SecretEnv: "MISSING"},
		"BAD (secret_env) must":         {URL: at("/ok").URL, SecretEnv: "BAD"},
	} {
		if _, err := new(Notifier).Prepare([]config.Receiver{r}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("got %v, want %q and no secret", err, want)
		}
	}
}
