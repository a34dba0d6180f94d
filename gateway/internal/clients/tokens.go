package clients

import (
	"os"
	"sync/atomic"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/mask"
)

// Tokens are all the tokens that the gateway has held, its clients', forges' and
// credentials'. They are hidden in the log and the record. They are never hidden in
// what a sandbox prints, since that would confirm a guess.
type Tokens struct {
	mask.Set
	files atomic.Pointer[[]tokenFile]
}

// A tokenFile is the token_file of a forge or a credential, which can be replaced while the gateway runs.
type tokenFile struct {
	path  string
	token func() (string, error)
	// read describes the file as it was when it was last read.
	read atomic.Pointer[os.FileInfo]
}

// Watch adds the tokens of forges and credentials, and has Refresh follow their files from now on.
func (t *Tokens) Watch(forges []config.Forge, credentials ...config.Credential) {
	var files []tokenFile
	watch := func(path string, token func() (string, error)) {
		if t.addCurrent(token); path != "" {
			files = append(files, tokenFile{path: path, token: token})
		}
	}
	for _, c := range credentials {
		watch(c.TokenFile, c.Token)
	}
	for _, f := range forges {
		if f.App != nil {
			f.App.Installation().Watch(t.addRenewed())
			continue
		}
		watch(f.TokenFile, f.Token)
	}
	t.files.Store(&files)
}

// Refresh reads again only the token files that have changed.
func (t *Tokens) Refresh() {
	files := t.files.Load()
	for i := 0; files != nil && i < len(*files); i++ {
		file := &(*files)[i]
		now, err := os.Stat(file.path)
		if was := file.read.Load(); err == nil && (was == nil || !os.SameFile(*was, now) || !(*was).ModTime().Equal(now.ModTime()) || (*was).Size() != now.Size()) {
			t.addCurrent(file.token)
			file.read.Store(&now)
		}
	}
}

func (t *Tokens) addCurrent(read func() (string, error)) {
	token, _ := read() // The gate reports one that cannot be read.
	t.Add(token)
}

// addRenewed returns a function that adds the hourly tokens of one GitHub App. It drops those
// that are long dead, or masking would get slower for as long as the gateway runs.
func (t *Tokens) addRenewed() func(token string) {
	const kept = 100
	var recent []string
	return func(token string) {
		t.Add(token)
		if recent = append(recent, token); len(recent) > kept {
			t.Remove(recent[0])
			recent = recent[1:]
		}
	}
}
