package e2e

import (
	"archive/tar"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

// copier returns scp or sftp, run in dir. The sandbox is the host "box".
func (w way) copier(t testing.TB, dir, program string, args ...string) *exec.Cmd {
	cmd := w.command(t, program, slices.Concat([]string{"-S", w.copySSH(t)}, args)...)
	cmd.Dir = dir
	return cmd
}

// copySSH returns an ssh that knows the sandbox as the host "box".
func (w way) copySSH(t testing.TB) string {
	user, host, _ := strings.Cut(w.SSH.Host, "@")
	shim := writeFile(t, w.bin+"/ssh-box", "#!/bin/sh\nexec "+w.bin+"/ssh -o StrictHostKeyChecking=accept-new -o BatchMode=yes -o HostName="+host+
		" -o User="+user+" -p "+strconv.Itoa(w.SSH.Port)+" -i "+w.SSH.IdentityFile+" \"$@\"\n")
	noError(t, os.Chmod(shim, 0o700))
	return shim
}

// A copyUser has a directory of files to copy, with a tree called src.
type copyUser struct {
	ways
	dir string
}

func newCopyUser(t *testing.T, s *sandbox, settings ...string) copyUser {
	u := copyUser{serveWaysWith(t, s, setup{settings: settings}), rig.Dir(t)}
	u.sh(t, `mkdir -p src/sub/empty src/.env; echo hi >'src/a b'; : >src/none; echo run >src/sub/tool; chmod 755 src/sub/tool; echo A=1 >.env`)
	noise := make([]byte, 3<<20+17)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	writeFile(t, u.dir+"/src/large", string(noise))
	u.sh(t, "find src -exec touch -d @1500000000 {} +")
	return u
}

func (u copyUser) sh(t *testing.T, script string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir = u.dir
	got := finish(t, cmd)
	equal(t, script, got, outcome{stdout: got.stdout})
	return got.stdout
}

// sameTree compares a copy with src: content, types, modes and the times of files.
func (u copyUser) sameTree(t *testing.T, copied string) {
	t.Helper()
	const list = `; find . -printf '%p %y %m %l\n' -type f -printf '%p %Ts\n' | sort`
	equal(t, "the copy "+copied, u.sh(t, "diff -r --no-dereference src "+copied+"; cd "+copied+list), u.sh(t, "cd src"+list))
}

func (u copyUser) scp(t *testing.T, args ...string) outcome {
	t.Helper()
	return finish(t, u.sshDoor.copier(t, u.dir, "scp", args...))
}

func (u copyUser) sftp(t *testing.T, batch string) outcome {
	t.Helper()
	cmd := u.sshDoor.copier(t, u.dir, "sftp", "-b", "-", "box")
	cmd.Stdin = strings.NewReader(strings.ReplaceAll(batch, "; ", "\n") + "\n")
	return finish(t, cmd)
}

func (u copyUser) dockerCP(t *testing.T, stdin string, args ...string) outcome {
	t.Helper()
	cmd := u.dockerDoor.command(t, "docker", append([]string{"cp"}, args...)...)
	cmd.Dir, cmd.Stdin = u.dir, strings.NewReader(stdin)
	return finish(t, cmd)
}

func (u copyUser) rsync(t *testing.T, args ...string) outcome {
	t.Helper()
	rig.Need(t, rig.Program("rsync", "rsync"))
	cmd := u.sshDoor.command(t, "rsync", append([]string{"-e", u.sshDoor.copySSH(t)}, args...)...)
	cmd.Dir = u.dir
	return finish(t, cmd)
}

func copied(t *testing.T, got outcome) {
	t.Helper()
	equal(t, "the copy's outcome", got, outcome{stdout: got.stdout})
}

func notCopied(t *testing.T, got outcome, cause string) {
	t.Helper()
	equal(t, "the failure for "+cause, got.code != 0, true)
	contains(t, "stderr", got.stderr, cause)
}

// tarOf returns an archive of entries whose content is their size in x's.
func tarOf(t *testing.T, headers ...tar.Header) string {
	var archive strings.Builder
	w := tar.NewWriter(&archive)
	for _, header := range headers {
		header.Mode |= 0o644
		noError(t, w.WriteHeader(&header))
		_, err := w.Write([]byte(strings.Repeat("x", int(header.Size))))
		noError(t, err)
	}
	noError(t, w.Close())
	return archive.String()
}

func TestCopiesNeedOnlyBusybox(t *testing.T) {
	t.Parallel()
	s := onBusybox(t)
	u := newCopyUser(t, s)
	s.put(t, "old", "old")
	s.sh(t, "echo kept >.env.example; cp .env.example .env; ln -s .env soft; ln .env hard; ln -s /etc out")

	for name, flags := range map[string]string{"new": "-rp", "original": "-rpO"} {
		t.Run("scp's "+name+" protocol", func(t *testing.T) {
			copied(t, u.scp(t, flags, "src", "box:"+name))
			copied(t, u.scp(t, flags, "box:"+name, name))
			u.sameTree(t, name)
			for _, op := range []string{"write", "read"} {
				equal(t, "the large file's calls to "+op, len(s.gateway.recordLines(t, recordLine{Event: "call", Door: "ssh", Op: op, Path: s.path(name + "/large")})), 1)
			}
			copied(t, u.scp(t, flags, "src/a b", "box:"+name+"/large"))
			copied(t, u.scp(t, flags, "box:"+name+"/l*", "shorter"))
			equal(t, "a file that replaced a longer one", u.sh(t, "cat shorter"), "hi\n")

			notCopied(t, u.scp(t, flags, ".env", "box:"), "forbid_secret_write")
			notCopied(t, u.scp(t, flags, "src/large", "box:soft"), "forbid_secret_write")
			notCopied(t, u.scp(t, flags, "src/large", "box:out/new"), "outside the writable directories")
			notCopied(t, u.scp(t, flags, "box:missing", "."), "missing")
			notCopied(t, u.scp(t, strings.Replace(flags, "r", "", 1), "src/none", "box:missing/"), "missing")
		})
	}

	t.Run("sftp", func(t *testing.T) {
		u.sh(t, "head -c 1000000 src/large >part")
		copied(t, u.sftp(t, "mkdir d; cd d; put part f; reput src/large f; chmod 600 f; rename f g; ln -s g s; ln g h; rm h; reget s part; mkdir e; rmdir e"))
		u.sh(t, "cmp part src/large")
		contains(t, "the listing", u.sftp(t, "ls -l d").stdout, "-rw-------", "3145745", "lrwxrwxrwx")
		for batch, cause := range map[string]string{
			"rename old .env":      "forbid_secret_write",
			"ln old key.pem":       "forbid_secret_write",
			"ln -s old key.pem":    "forbid_secret_write",
			"ln soft other":        "not a regular file",
			"ln .env other":        "forbid_secret_write",
			"chmod 777 old":        "forbid_chmod_777",
			"chmod 600 hard":       "other hard links",
			"chmod 600 out/passwd": "outside the writable directories",
			"ln out/passwd other":  "outside the writable directories",
			"rename old out/new":   "outside the writable directories",
			"mkdir out/new":        "outside the writable directories",
			"mkdir /tmp/d; put .env /tmp/d; rename /tmp/d moved": "forbid_secret_write",
		} {
			notCopied(t, u.sftp(t, batch), cause)
		}
		copied(t, u.sftp(t, "put src/none hard"))
		equal(t, "the files", s.sh(t, "cat .env hard old"), "kept\nold")
	})

	t.Run("a broken upload", func(t *testing.T) {
		notCopied(t, u.sshDoor.feed(t, "C0644 9 old\nnew", "scp", "-t", "."), "")
		notCopied(t, u.sshDoor.feed(t, "C0644 3 old\nnew\x01read error\n", "scp", "-t", "."), "")
		notCopied(t, u.dockerCP(t, tarOf(t, tar.Header{Name: "old", Size: 4096})[:1024], "-", "box:/workspace"), "broke off")

		cmd := u.sshDoor.copier(t, u.dir, "scp", "-l", "800", "src/large", "box:old")
		noError(t, cmd.Start())
		upload := recordLine{Event: "call", Op: "write", Path: s.path("old")}
		eventually(t, "the upload's start", func() bool { return len(s.gateway.recordLines(t, upload)) == 4 })
		noError(t, cmd.Process.Kill())
		_ = cmd.Wait()
		upload.Event = "result"
		eventually(t, "the upload's end", func() bool { return len(s.gateway.recordLines(t, upload)) == 4 })
		equal(t, "the old file", s.get(t, "old"), "old")
	})

	t.Run("docker cp", func(t *testing.T) {
		u.sh(t, "ln -s sub/tool src/link; ln src/none src/twin")
		copied(t, u.dockerCP(t, "", "src", "box:/workspace/tree"))
		copied(t, u.dockerCP(t, "", "src/.", "box:workspace/tree"))
		for source, target := range map[string]string{"tree": "whole", "tree/.": "content"} {
			copied(t, u.dockerCP(t, "", "box:/workspace/"+source, target))
			u.sameTree(t, target)
		}
		copied(t, u.dockerCP(t, "", "-L", "box:/workspace/tree/link", "followed"))
		equal(t, "the link's file", u.sh(t, "cat followed"), "run\n")
		s.gateway.hasRecorded(t, recordLine{Event: "call", Door: "docker", Op: "read", Path: s.path("tree/sub/tool")})

		notCopied(t, u.dockerCP(t, "", ".env", "box:/workspace"), "forbid_secret_write")
		notCopied(t, u.dockerCP(t, "", "src/large", "box:/etc"), "outside the writable directories")
		notCopied(t, u.dockerCP(t, "", "box:/missing", "."), "/missing")
		up := tar.Header{Name: "up", Typeflag: tar.TypeSymlink, Linkname: ".."}
		for _, entries := range [][]tar.Header{
			{{Name: "../old", Size: 1}},
			{up, {Name: "up/old", Size: 1}},
			{up, {Name: "up/dir", Typeflag: tar.TypeDir}},
			{up, {Name: "same", Typeflag: tar.TypeLink, Linkname: "up/old"}},
		} {
			notCopied(t, u.dockerCP(t, tarOf(t, entries...), "-", "box:/workspace/tree"), "outside the target")
		}
		up.Linkname = "../old"
		copied(t, u.dockerCP(t, tarOf(t, up, tar.Header{Name: "up", Size: 1}), "-", "box:/workspace/tree"))
		equal(t, "the files", s.sh(t, "cat old tree/up"), "oldx")
	})

	t.Run("rsync", func(t *testing.T) {
		notCopied(t, u.rsync(t, "-a", "src", "box:"), "the sandbox has no rsync")
	})
}

func TestCopiesOnlyReadUnderReadOnly(t *testing.T) {
	t.Parallel()
	s := onLocal(t)
	u := newCopyUser(t, s, "policy: {locked: [read-only]}")
	writeFile(t, s.path("notes"), "hi")
	copied(t, u.scp(t, "box:notes", "."))
	equal(t, "the copy", u.sh(t, "cat notes"), "hi")
	for _, batch := range []string{"put notes", "mkdir d", "rename notes n", "ln -s notes n", "chmod 600 notes", "rm notes"} {
		notCopied(t, u.sftp(t, batch), "denied by")
	}
}

func TestRsync(t *testing.T) {
	t.Parallel()
	s := onSSH(t)
	u := newCopyUser(t, s)
	u.sh(t, "ln -s sub/tool src/link; ln src/none src/twin; mkfifo pipe; touch src/"+strings.Repeat("n", 255)+" src/sub/"+strings.Repeat("n", 255))
	copied(t, u.rsync(t, "-a", "src/", "box:a tree"))
	s.put(t, "a tree/extra", "x")
	copied(t, u.rsync(t, "-avzHcP", "--delete", "--exclude", "*.o", "src/", "box:a tree"))
	copied(t, u.rsync(t, "-az", "box:a tree/", "back"))
	u.sameTree(t, "back")
	copied(t, u.rsync(t, "-aR", "pipe", "src/sub/tool", "box:"))
	copied(t, u.rsync(t, ".env", "box:settings"))
	equal(t, "the files", s.sh(t, "test -p pipe && cat src/sub/tool settings; ln -s /var/tmp out"), "run\nA=1\n")

	notCopied(t, u.rsync(t, "-aHc", "src", "pipe", ".env", "box:second"), "forbid_secret_write")
	notCopied(t, u.rsync(t, "src/none", "box:.env"), "forbid_secret_write")
	notCopied(t, u.rsync(t, "-a", "--chmod=777", "src", "box:second"), "forbid_chmod_777")
	notCopied(t, u.rsync(t, "src/none", "box:out/"), "outside the writable directories")
	notCopied(t, u.rsync(t, "--inplace", "src/none", "box:"), "--inplace is refused")
	s.sh(t, "test ! -e second && test ! -e .env")
}
