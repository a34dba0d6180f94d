package apigate

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
)

func TestAnswersHoldNoCredential(t *testing.T) {
	f := newFixture(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Set-Cookie", "session=secret")
		w.Header().Set("Link", `<https://api.example/repositories/7/pulls?page=2>; rel="next", <https://docs.example>; rel="deprecation"`)
		fmt.Fprint(w, `[{"repo": {"temp_clone_token": "SECRET"}, "download_url": "https://raw.example/a?token=SECRET", "body": "\"temp_clone_token\": \"kept\""}]`)
	})
	w := f.do("GET /repos/acme/app/pulls", "")
	equal(t, "the body", w.Body.String(), `[{"repo": {"temp_clone_token": ""}, "download_url": "https://raw.example/a", "body": "\"temp_clone_token\": \"kept\""}]`)
	equal(t, "the cookie", w.Header().Get("Set-Cookie"), "")
	equal(t, "the links", w.Header().Get("Link"), `<https://example.com/repos/acme/app/pulls?page=2>; rel="next"`)
}

func TestARawFileIsNotAltered(t *testing.T) {
	const file = `{"hook_url": "https://example.com/?token=sample"}`
	f := newFixture(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/vnd.github.raw+json")
		fmt.Fprint(w, file)
	})
	equal(t, "the file", f.do("GET /repos/acme/app/contents/a.json", "").Body.String(), file)
	equal(t, "what is no file", f.do("GET /repos/acme/app", "").Body.String(), `{"hook_url": "https://example.com/"}`)
}

func TestRedirects(t *testing.T) {
	storage := newServer(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "the log") })
	f := newFixture(t, func(w http.ResponseWriter, r *http.Request) {
		if to := r.Header.Get("Time-Zone"); strings.HasSuffix(r.URL.Path, "/issues") {
			w.Header().Set("Location", to)
			w.WriteHeader(http.StatusTemporaryRedirect)
		}
	})
	redirect := func(method, to string) (string, []arrival) {
		w := f.do(method+" /repos/acme/app/issues", "", "Time-Zone: "+to)
		equal(t, "Location", w.Header().Get("Location"), "")
		return w.Body.String(), f.take()
	}
	body, _ := redirect("GET", storage.URL+"/api/v3/repos/acme/app?signature=x")
	equal(t, "the download", body, "the log")
	equal(t, "the token elsewhere", storage.take()[0].token, "")
	for _, to := range []string{
		"/api/v3/repos/acme/app/zip?signature=x", "/repos/acme/app", "/api/v3/repos/acme/app/%2e%2e/%2e%2e/other/app",
	} {
		_, sent := redirect("GET", to)
		equal(t, "the token at "+to, sent[1].token, "")
	}
	for _, root := range []string{"", "/api/v3"} {
		w := f.do("GET "+root+"/repos/acme/app/issues?page=2", "", "Time-Zone: "+f.URL+"/api/v3/repos/acme/lib/a%2Fb?page=2")
		equal(t, "a redirect within the API", w.Header().Get("Location"), root+"/repos/acme/lib/a%2Fb?page=2")
		equal(t, "its status", w.Code, http.StatusTemporaryRedirect)
		equal(t, "its requests", len(f.take()), 1)
	}
	for _, c := range []struct {
		method, to, says string
		requests         int
	}{
		{"POST", "/api/v3/repos/acme/app/merges", "does not follow", 1},
		{"GET", "ftp://127.0.0.1/x", "does not follow", 1},
		{"GET", "/api/v3/repositories/7/issues", "has moved", 1},
		{"GET", "/api/v3/repos/acme/app/issues?again", "more than 5 times", 6},
	} {
		if body, sent := redirect(c.method, c.to); !strings.Contains(body, c.says) || len(sent) != c.requests {
			t.Errorf("%+v: got %s after %d requests", c, body, len(sent))
		}
	}
}

func TestFailuresNameTheirCause(t *testing.T) {
	f := newFixture(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/api/v3/meta" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(make([]byte, maxResponse+1))
	})
	fails := func(line string, status int, cause string) {
		t.Helper()
		if w := f.do(line, ""); w.Code != status || !strings.Contains(w.Body.String(), cause) || strings.Contains(w.Body.String(), f.tokens) {
			t.Errorf("%s: got %d %.300s, want %d and %q", line, w.Code, w.Body, status, cause)
		}
	}
	fails("GET /repos/other/app", http.StatusNotFound, "`repositories`")
	fails("GET /user", http.StatusBadGateway, "refused the gateway's token")
	fails("GET /meta", http.StatusBadGateway, "larger than 16 MiB")
	f.Close()
	fails("GET /user", http.StatusBadGateway, "no answer from")
	if err := os.RemoveAll(f.tokens); err != nil {
		t.Fatal(err)
	}
	fails("GET /user", http.StatusBadGateway, "cannot read its token")
}
