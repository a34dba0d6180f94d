package githubapp

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
)

func TestTokensAreSharedAndRenewedEarly(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	text := string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
	var requests atomic.Int32
	var down atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if n := requests.Add(1); down.Load() {
			w.WriteHeader(http.StatusUnauthorized)
		} else {
			fmt.Fprintf(w, `{"token": "ghs_%d", "expires_at": %q}`, n, time.Now().Add(time.Hour).Format(time.RFC3339))
		}
	}))
	defer server.Close()
	clock := clockwork.NewFakeClockAt(time.Now().Add(-5 * time.Hour)) // The server's clock differs.
	app := &Installation{API: server.URL, AppID: "1", ID: 2, Now: clock.Now, ReadKey: func() ([]byte, error) {
		return []byte(strings.ReplaceAll(text, "\n", "\r\n")), nil
	}}
	var seen []string
	app.Watch(func(token string) { seen = append(seen, token) })
	after := func(wait time.Duration, want string, wantRequests int32) {
		t.Helper()
		clock.Advance(wait)
		var callers sync.WaitGroup
		for range 20 {
			callers.Go(func() {
				if token, err := app.Token(http.DefaultTransport); token.Value != want {
					t.Errorf("got %q, %v, want %s", token.Value, err, want)
				}
			})
		}
		callers.Wait()
		if requests.Load() != wantRequests {
			t.Fatalf("%d requests so far, want %d", requests.Load(), wantRequests)
		}
	}
	after(0, "ghs_1", 1)
	after(45*time.Minute, "ghs_1", 1)
	after(6*time.Minute, "ghs_2", 2)
	down.Store(true)
	after(51*time.Minute, "ghs_2", 3)
	clock.Advance(10 * time.Minute)
	if token, err := app.Token(http.DefaultTransport); err == nil || !strings.Contains(err.Error(), "check app.id") {
		t.Errorf("after its end, got %q, %v", token.Value, err)
	}
	down.Store(false)
	after(0, "ghs_5", 5)
	if !slices.Equal(seen, []string{"ghs_1", "ghs_2", "ghs_5"}) {
		t.Errorf("the watcher saw %q", seen)
	}
	text = "ssh-ed25519 AAAA"
	if _, err := app.Key(); err == nil || !strings.Contains(err.Error(), "key_file is not an RSA private key") {
		t.Errorf("for another kind of key, got %v", err)
	}
}
