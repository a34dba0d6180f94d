package rig

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// A Gitea is a real forge on loopback, with plain HTTP and Git LFS. The tests of
// one process share it, and each makes accounts and repositories of its own.
type Gitea struct {
	URL string
	// Admin is the site's administrator.
	Admin GiteaAccount

	daemon *daemon // kept so that its lifeline stays open
}

// A GiteaAccount is a user of a Gitea, with a token that has every scope.
type GiteaAccount struct {
	Name, Token string

	site string
}

const giteaSettings = `WORK_PATH = %[1]s
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %[2]d
ROOT_URL = http://127.0.0.1:%[2]d/
DISABLE_SSH = true
OFFLINE_MODE = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = bcrypt
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[oauth2]
ENABLED = false
[log]
LEVEL = Warn
`

// giteaScript removes the directory itself, since no test is the last to use it.
const giteaScript = `
export HOME="$2" USER="$(id -un)" GITEA_WORK_DIR="$2"
cd "$2" || exit
"$1" -c "$2/app.ini" migrate &&
	"$1" -c "$2/app.ini" admin user create --admin --username operator --email operator@example.com \
		--password "$3" --must-change-password=false
"$1" -c "$2/app.ini" web &
cat >/dev/null
kill -KILL $!
wait
rm -rf "$2"
`

// giteaPassword is that of every account.
var giteaPassword = rand.Text()

var sharedGitea = sync.OnceValues(startGitea)

// SharedGitea returns the Gitea of this process, which starts at the first call and ends with the process.
func SharedGitea(t testing.TB) *Gitea {
	t.Helper()
	Need(t, Program("git", "git"))
	Tool(t, "gitea")
	g, err := sharedGitea()
	check(t, err)
	return g
}

func startGitea() (*Gitea, error) {
	program, err := findTool("gitea")
	if err != nil {
		return nil, err
	}
	dir, err := newDir()
	if err != nil {
		return nil, err
	}
	free, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	_ = free.Close()
	g := &Gitea{URL: "http://" + free.Addr().String()}
	if err := os.WriteFile(filepath.Join(dir, "app.ini"), fmt.Appendf(nil, giteaSettings, dir, free.Addr().(*net.TCPAddr).Port), 0o600); err != nil {
		return nil, err
	}
	argv := []string{"sh", "-c", giteaScript, "sh", program, dir, giteaPassword}
	if os.Geteuid() == 0 { // Gitea does not run as root.
		argv = append([]string{"unshare", "--map-user=65534", "--map-group=65534"}, argv...)
	}
	ready := func() bool {
		g.Admin, err = g.signIn("operator")
		return err == nil
	}
	if g.daemon, err = startDaemon(filepath.Join(dir, "gitea.log"), ready, argv...); err != nil {
		return nil, fmt.Errorf("start gitea: %w", err)
	}
	return g, nil
}

// NewAccount makes a user whose name starts with role, such as "reviewer".
func (g *Gitea) NewAccount(t testing.TB, role string) GiteaAccount {
	t.Helper()
	name := role + "-" + strings.ToLower(rand.Text()[:8])
	g.Admin.API(t, "POST /admin/users", fmt.Sprintf(
		`{"username": %q, "email": "%[1]s@example.com", "password": %q, "must_change_password": false}`, name, giteaPassword), nil)
	account, err := g.signIn(name)
	check(t, err)
	return account
}

// signIn makes a token for a user.
func (g *Gitea) signIn(name string) (GiteaAccount, error) {
	account := GiteaAccount{Name: name, site: g.URL}
	status, answer, err := account.send(giteaPassword, "POST /users/"+name+"/tokens", `{"name": "tests", "scopes": ["all"]}`)
	if err != nil {
		return account, err
	}
	var token struct{ SHA1 string }
	if json.Unmarshal(answer, &token) != nil || token.SHA1 == "" {
		return account, fmt.Errorf("make a token for %s: %d %s", name, status, answer)
	}
	account.Token = token.SHA1
	return account, nil
}

// NewRepository makes a private repository with one commit on main, to which
// the writers may push as well. It returns the full name, OWNER/NAME.
func (a GiteaAccount) NewRepository(t testing.TB, name string, writers ...GiteaAccount) string {
	t.Helper()
	a.API(t, "POST /user/repos", fmt.Sprintf(`{"name": %q, "private": true, "auto_init": true, "readme": "Default", "default_branch": "main"}`, name), nil)
	repository := a.Name + "/" + name
	for _, writer := range writers {
		a.API(t, "PUT /repos/"+repository+"/collaborators/"+writer.Name, `{"permission": "write"}`, nil)
	}
	return repository
}

// API makes a request below /api/v1, such as "GET /user", which must succeed.
// body is JSON or empty. The answer is decoded into result, unless that is nil.
func (a GiteaAccount) API(t testing.TB, request, body string, result any) {
	t.Helper()
	status, answer := a.Try(t, request, body)
	if status/100 != 2 {
		t.Fatalf("%s as %s: %d %s", request, a.Name, status, answer)
	}
	if result != nil {
		check(t, json.Unmarshal([]byte(answer), result))
	}
}

// Try is API for a request that may fail, or whose answer is not JSON.
func (a GiteaAccount) Try(t testing.TB, request, body string) (status int, answer string) {
	t.Helper()
	status, text, err := a.send(a.Token, request, body)
	check(t, err)
	return status, string(text)
}

func (a GiteaAccount) send(password, request, body string) (int, []byte, error) {
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequest(method, a.site+"/api/v1"+path, strings.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	r.SetBasicAuth(a.Name, password)
	r.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	return response.StatusCode, answer, err
}
