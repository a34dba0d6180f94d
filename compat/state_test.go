package compat

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
)

// releasedState was written by the released binary, beside a real engine. Never edit it.
const releasedState = "testdata/released/state/"

// copyRelease returns a directory with the released state and its configuration.
func copyRelease(t *testing.T) string {
	dir := shortTempDir(t)
	must(t, os.CopyFS(dir, os.DirFS("testdata/released")))
	must(t, os.Mkdir(filepath.Join(dir, "box"), 0o700))
	// The engine becomes a socket of the test's own.
	for _, name := range []string{"sandgate.yaml", "state/sandboxes/task.json", "state/sandboxes/registered.json"} {
		file := filepath.Join(dir, name)
		writeFile(t, file, strings.ReplaceAll(readFile(t, file), "/srv/sandgate", dir))
	}
	// Git does not keep the modes that the release gave.
	must(t, filepath.WalkDir(filepath.Join(dir, "state"), func(path string, entry os.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() {
			return os.Chmod(path, 0o700)
		}
		return os.Chmod(path, 0o600)
	}))
	return dir
}

// TestReleasedStateDirectory starts twice, since the first start may rewrite what it read.
func TestReleasedStateDirectory(t *testing.T) {
	t.Parallel()
	dir := copyRelease(t)
	for _, start := range []string{"first start", "second start"} {
		t.Run(start, func(t *testing.T) {
			g := serve(t, dir)
			checkSandboxes(t, g)
			checkLocksHold(t, g)
			checkSSHKeys(t, g)
			g.stop()
			checkRecord(t, g)
		})
	}
}

// A workspace is found by a name that has the gateway's id in it.
func TestReleasedWorkspaceIsLookedUp(t *testing.T) {
	t.Parallel()
	dir := copyRelease(t)
	var asked atomic.Bool
	engine := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path+"/", "/sandgate-d2qbduur67-task/") {
			asked.Store(true)
		}
		if r.URL.Path != "/_ping" {
			http.Error(w, "this engine only listens", http.StatusInternalServerError)
		}
	}))
	must(t, engine.Listener.Close())
	var err error
	engine.Listener, err = net.Listen("unix", filepath.Join(dir, "engine.sock"))
	must(t, err)
	engine.Start()
	t.Cleanup(engine.Close)

	g := serve(t, dir)
	_, reply := request(t, http.DefaultClient, g.url, releasedToken(t, "agent"), "POST /v1/sandboxes/task/start", "")
	if !asked.Load() {
		t.Errorf("the engine was not asked for the container or volume that the release made: %s", reply)
	}
}

func releasedToken(t *testing.T, client string) string {
	return strings.TrimSpace(readFile(t, releasedState+"tokens/"+client))
}

// checkSandboxes compares what each client's token lists, with the locks.
func checkSandboxes(t *testing.T, g *gateway) {
	configured := []string{
		"unlocked in box: unlocked for release",
		"locked in box: locked for freeze",
		"timed in box: unlocked for century until 2126-12-01T15:51:36Z",
		"expired in box: locked",
	}
	if time.Now().Before(time.Date(2026, 12, 25, 15, 51, 44, 0, time.UTC)) {
		configured[3] = "expired in box: unlocked for brief until 2026-12-25T15:51:43Z"
	}
	all := append(slices.Clone(configured),
		"registered in tmp of operator: unlocked for hotfix",
		"task in workspace of agent from small (stopped): unlocked for review")
	// The rival's pattern matches no sandbox that another client added.
	for client, want := range map[string][]string{"operator": all, "agent": all, "rival": configured} {
		if got := listSandboxes(t, g, client); !slices.Equal(got, want) {
			t.Errorf("%s lists:\n%s\nwant:\n%s", client, strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	}
}

func listSandboxes(t *testing.T, g *gateway, client string) (lines []string) {
	status, reply := request(t, http.DefaultClient, g.url, releasedToken(t, client), "GET /v1/sandboxes", "")
	if status != http.StatusOK {
		t.Fatalf("the token of %s: status %d: %s", client, status, reply)
	}
	var listing struct {
		Sandboxes []struct {
			Name, Owner, Template, State string
			WorkingDir                   string `json:"working_dir"`
			Lock                         struct {
				State, Reason string
				Until         time.Time
			}
		}
	}
	must(t, json.Unmarshal([]byte(reply), &listing))
	for _, s := range listing.Sandboxes {
		line := s.Name + " in " + filepath.Base(s.WorkingDir)
		if s.Owner != "" {
			line += " of " + s.Owner
		}
		if s.Template != "" {
			line += " from " + s.Template + " (" + s.State + ")"
		}
		line += ": " + s.Lock.State
		// The words that the gateway gives for an expiry are its own.
		if s.Lock.Reason != "" && (s.Name != "expired" || s.Lock.State != "locked") {
			line += " for " + s.Lock.Reason
		}
		if !s.Lock.Until.IsZero() {
			line += " until " + s.Lock.Until.UTC().Format(time.RFC3339)
		}
		lines = append(lines, line)
	}
	return lines
}

// checkLocksHold tries a push, from a directory that is no repository. Each saved
// lock is the opposite of the one in the configuration.
func checkLocksHold(t *testing.T, g *gateway) {
	for sandbox, want := range map[string]int{"unlocked": http.StatusOK, "timed": http.StatusOK, "locked": http.StatusForbidden} {
		route := "POST /v1/sandboxes/" + sandbox + "/sandbox_bash"
		status, reply := request(t, http.DefaultClient, g.url, releasedToken(t, "agent"), route, `{"command":"git push origin topic"}`)
		if status != want {
			t.Errorf("a push in %s: status %d, want %d: %s", sandbox, status, want, reply)
		}
	}
}

// checkSSHKeys logs in with the released client key, and accepts only the released host key.
func checkSSHKeys(t *testing.T, g *gateway) {
	key := func(name string) ssh.Signer {
		signer, err := ssh.ParsePrivateKey([]byte(readFile(t, releasedState+name)))
		must(t, err)
		return signer
	}
	client, err := ssh.Dial("tcp", g.ssh, &ssh.ClientConfig{
		User:            "locked",
		Auth:            []ssh.AuthMethod{ssh.PublicKeys(key("keys/agent"))},
		HostKeyCallback: ssh.FixedHostKey(key("ssh_host_key").PublicKey()),
	})
	must(t, err)
	defer client.Close()
	session, err := client.NewSession()
	must(t, err)
	must(t, session.Run(fmt.Sprintf("echo %q", t.Name())))
}

// checkRecord wants one chain, from the released lines to the command that checkSSHKeys ran.
func checkRecord(t *testing.T, g *gateway) {
	var head struct{ Hash string }
	must(t, json.Unmarshal([]byte(readFile(t, releasedState+"audit.head")), &head))
	sandgate(t, "audit", "--config", g.config(), "--verify", "--anchor", head.Hash)

	var old string
	for _, name := range []string{"audit-000000000013.jsonl", "audit-000000000022.jsonl", "audit.jsonl"} {
		old += readFile(t, releasedState+name)
	}
	printed := sandgate(t, "audit", "--config", g.config(), "--json")
	added, whole := strings.CutPrefix(printed, old)
	if !whole {
		t.Fatalf("the record does not begin with the released lines:\n%s", printed)
	}
	if !strings.Contains(added, t.Name()) {
		t.Errorf("the record lacks this run's command:\n%s", added)
	}
}
