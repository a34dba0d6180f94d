package hosts

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
	"github.com/sandgate/sandgate/internal/config"
)

// A world is a network in which every name has the same addresses, and every
// address leads to one server of the test's own.
type world struct {
	addresses string
	proxy     *url.URL
	server    http.HandlerFunc

	mu      sync.Mutex
	dialled []string
	events  []forge.Event
}

// ask sends raw requests to a proxy with these entries, and returns the last status line and body.
func (w *world) ask(t *testing.T, entries string, requests ...string) (status, body string) {
	t.Helper()
	list, err := config.ParseHosts(strings.Fields(entries)...)
	if err != nil {
		t.Fatal(err)
	}
	if w.server == nil {
		w.server = func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Host, r.RequestURI) }
	}
	upstream := httptest.NewServer(w.server)
	defer upstream.Close()
	client := httptest.NewServer(New(list, Network{
		Resolve: func(context.Context, string, string) (found []netip.Addr, err error) {
			for text := range strings.FieldsSeq(w.addresses) {
				found = append(found, netip.MustParseAddr(text))
			}
			if found == nil {
				err = errors.New("no such host")
			}
			return found, err
		},
		Dial: func(_ context.Context, _, address string) (net.Conn, error) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.dialled = append(w.dialled, address)
			if strings.HasPrefix(address, "[2001:db8:") {
				return nil, errors.New("no route")
			}
			return net.Dial("tcp", upstream.Listener.Addr().String())
		},
		Proxy: http.ProxyURL(w.proxy),
	}, func(e forge.Event) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.events = append(w.events, e)
	}))
	defer client.Close()
	conn, err := net.Dial("tcp", client.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	for _, request := range requests {
		fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: inner.example\r\n\r\n", request)
	}
	reader := bufio.NewReader(conn)
	for _, request := range requests {
		response, err := http.ReadResponse(reader, nil)
		if err != nil {
			t.Fatal(err)
		}
		if status = response.Status; response.StatusCode != 200 || !strings.HasPrefix(request, "CONNECT") {
			data, _ := io.ReadAll(response.Body)
			body = string(data)
			response.Body.Close()
		}
	}
	w.mu.Lock() // The handlers' notes are complete from here on.
	defer w.mu.Unlock()
	return status, body
}

func TestWhatIsDialled(t *testing.T) {
	const public = "203.0.113.7"
	for _, c := range []struct{ entries, addresses, target, dialled string }{
		{"npm", public, "registry.npmjs.org:443", public + ":443"},
		{"npm", public, "REGISTRY.npmjs.org.:80", public + ":80"},
		{"npm", "2001:db8::1 " + public, "registry.npmjs.org:443", "[2001:db8::1]:443 " + public + ":443"},
		{"*.a.example", public, "x.y.a.example:443", public + ":443"},
		{"a.example:8443", public, "a.example:8443", public + ":8443"},
		{"a.example 10.1.0.0/16", "10.1.2.3", "a.example:443", "10.1.2.3:443"},
		{"a.example:81 10.1.2.3", "::ffff:10.1.2.3", "a.example:81", "10.1.2.3:81"},
		{"[fd00::1]:81", "", "[fd00::1]:81", "[fd00::1]:81"},
		{"", public, "a.example:443", ""},
		{"npm", public, "registry.npmjs.org:22", ""},
		{"npm", public, "registry.npmjs.org:65979", ""},
		{"npm", public, "registry.npmjs.org.a.example:443", ""},
		{"npm", public, public + ":443", ""},
		{"*.a.example", public, "a.example:443", ""},
		{"*.a.example", public, "xa.example:443", ""},
		{"a.example:8443", public, "a.example:443", ""},
		{"10.1.2.3", "10.1.2.3", "a.example:443", ""},
		{"a.example", public + " 10.1.2.3", "a.example:443", ""},
	} {
		for _, request := range []string{"CONNECT " + c.target, "GET http://" + c.target + "/"} {
			w := &world{addresses: c.addresses}
			status, _ := w.ask(t, c.entries, request)
			refused := strings.HasPrefix(status, "403 sandgate: denied by allow_hosts")
			if got := strings.Join(w.dialled, " "); got != c.dialled || refused != (c.dialled == "") {
				t.Errorf("%s with %q dialled %q and gave %s; want %q", request, c.entries, got, status, c.dialled)
			}
			if len(w.events) != 1 || (w.events[0].Rule != "") != refused {
				t.Errorf("%s with %q reported %+v", request, c.entries, w.events)
			}
		}
	}
}

func TestPrivateAddressesAreRefused(t *testing.T) {
	for address := range strings.FieldsSeq(`127.0.0.1 0.0.0.0 0.1.2.3 10.0.0.1 172.16.0.1 192.168.0.1 169.254.1.1 100.64.0.1 224.0.0.1
		255.255.255.255 :: ::1 fe80::1%eth0 fd00::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::`) {
		w := &world{addresses: address}
		if status, _ := w.ask(t, "a.example", "CONNECT a.example:443"); !strings.Contains(status, "not a public address") || w.dialled != nil {
			t.Errorf("%s gave %s, and dialled %v", address, status, w.dialled)
		}
	}
}

func TestRequestsArriveUnchanged(t *testing.T) {
	w := &world{addresses: "203.0.113.7"}
	if _, body := w.ask(t, "a.example", "GET http://a.example/@x%2fy?a;b"); body != "a.example/@x%2fy?a;b" {
		t.Errorf("a plain request arrived as %q", body)
	}
	if _, body := w.ask(t, "a.example", "CONNECT a.example:443", "GET /early"); body != "inner.example/early" {
		t.Errorf("bytes sent along with CONNECT arrived as %q", body)
	}
}

func TestTheGatewaysOwnProxy(t *testing.T) {
	w := &world{proxy: &url.URL{Scheme: "http", Host: "proxy.example:3128", User: url.UserPassword("u", "p")}}
	w.server = func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic dTpw" || r.URL.Hostname() != "a.example" {
			w.WriteHeader(http.StatusForbidden)
		}
	}
	for _, c := range []struct{ addresses, request, status string }{
		{"", "CONNECT a.example:443", "200"},
		{"", "GET http://a.example/", "200"},
		{"", "CONNECT b.example:443", "502 sandgate: cannot reach b.example:443: the gateway's own proxy: it answered 403"},
		{"10.0.0.1", "CONNECT a.example:443", "403 sandgate"},
	} {
		w.addresses = c.addresses
		if status, _ := w.ask(t, "a.example b.example", c.request); !strings.HasPrefix(status, c.status) {
			t.Errorf("%s gave %s, want %s", c.request, status, c.status)
		}
	}
	if got := strings.Join(w.dialled, " "); got != strings.TrimSpace(strings.Repeat("proxy.example:3128 ", 3)) {
		t.Errorf("dialled %s", got)
	}
}
