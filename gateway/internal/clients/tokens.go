package clients

import (
	"os"
	"sync/atomic"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/mask"
)

// Tokens are all the tokens that the gateway has held, its clients' and its
// forges'. They are hidden in the log and the record. They are never hidden in
// what a sandbox prints, since that would confirm a guess.
type Tokens struct {
	mask.Set
	files atomic.Pointer[[]tokenFile]
}

// A tokenFile is a forge's token_file, which can be replaced while the gateway runs.
type tokenFile struct {
	forge config.Forge
	// read describes the file as it was when it was last read.
	read atomic.Pointer[os.FileInfo]
}

// Watch adds the tokens of forges, and has Refresh follow their files from now on.
func (t *Tokens) Watch(forges []config.Forge) {
	var files []tokenFile
	for _, f := range forges {
		if f.App != nil {
			f.App.Installation().Watch(t.addRenewed())
			continue
		}
		t.addForge(f)
		if f.TokenFile != "" {
			files = append(files, tokenFile{forge: f})
		}
	}
	t.files.Store(&files)
}

// Refresh reads again only the token files that have changed.
func (t *Tokens) Refresh() {
	files := t.files.Load()
	for i := 0; files != nil && i < len(*files); i++ {
		file := &(*files)[i]
		now, err := os.Stat(file.forge.TokenFile)
		if was := file.read.Load(); err == nil && (was == nil || !os.SameFile(*was, now) || !(*was).ModTime().Equal(now.ModTime()) || (*was).Size() != now.Size()) {
			t.addForge(file.forge)
			file.read.Store(&now)
		}
	}
}

func (t *Tokens) addForge(f config.Forge) {
	token, _ := f.Token() // The gate reports one that cannot be read.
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
