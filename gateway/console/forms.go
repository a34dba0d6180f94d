package console

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/sandgate/sandgate/gateway"
)

// maxNotices bounds the notices that wait for a page which may never be asked for.
const maxNotices = 64

// A confirmation asks before something is destroyed.
type confirmation struct {
	// Question is the heading, Detail says what will be lost, and Button is the label of the way on.
	Question, Detail, Button string
	// Back is the address of the way out, and Section is as in page.
	Back, Section string
}

// confirmed reports whether r is the answer to the page of [door.confirm].
func confirmed(r *http.Request) bool { return r.PostForm.Get("confirmed") == "yes" }

// confirm shows a page whose button sends the form of r again, confirmed.
func (d *door) confirm(w http.ResponseWriter, r *http.Request, caller *gateway.Caller, c confirmation) error {
	r.PostForm.Del("confirmed")
	return d.render(w, r, caller, page{Template: "confirm", Title: c.Question, Section: c.Section, Data: struct {
		confirmation
		Action string
		Fields url.Values
	}{c, r.URL.RequestURI(), r.PostForm}})
}

// done answers a form that has worked. It sends the browser to a path of the console, whose page shows message once.
func (d *door) done(w http.ResponseWriter, r *http.Request, to, message string) error {
	separator := "?"
	if strings.Contains(to, "?") {
		separator = "&"
	}
	http.Redirect(w, r, to+separator+"notice="+d.notices.add(message), http.StatusSeeOther)
	return nil
}

// notices holds messages between a form and the next page. The address has only an id, so a link cannot put words in the console's mouth.
type notices struct {
	mu      sync.Mutex
	waiting []notice // guarded by mu; oldest first
}

type notice struct{ id, message string }

func (n *notices) add(message string) (id string) {
	id = rand.Text()
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.waiting) == maxNotices {
		n.waiting = n.waiting[1:]
	}
	n.waiting = append(n.waiting, notice{id, message})
	return id
}

func (n *notices) take(id string) (message string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if i := slices.IndexFunc(n.waiting, func(w notice) bool { return w.id == id }); i >= 0 {
		message = n.waiting[i].message
		n.waiting = slices.Delete(n.waiting, i, i+1)
	}
	return message
}
