package console

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/sandgate/sandgate/gateway"
)

const (
	// shownCheckpoints is how many a sandbox's page lists unless it is asked for all.
	shownCheckpoints = 5
	// The page of changes names this many files, and has this many lines of their patches.
	maxShownFiles, maxShownLines = 500, 5000
)

func (d *door) takeCheckpoint(w http.ResponseWriter, r sandboxRequest) error {
	taken, err := r.sandbox.TakeCheckpoint(r.Context(), "taken in the console")
	if err != nil {
		return err
	}
	return d.done(w, r.Request, r.back(), "Took checkpoint "+taken.ID+".")
}

type changesPage struct {
	Sandbox, Path string
	Checkpoint    gateway.Checkpoint
	Count, More   int
	Files         []changedFile
	LeftAlone     []gateway.LeftOut
}

type changedFile struct {
	Path, Kind string
	Lines      []patchLine
	// Cut is set if the page has no room for all of the patch.
	Cut bool
}

type patchLine struct{ Class, Text string }

var patchClasses = map[byte]string{'+': "text-ok", '-': "text-bad", '@': "muted"}

// showChanges answers a form and not a link, since to compare wakes the sandbox and is recorded.
func (d *door) showChanges(w http.ResponseWriter, r sandboxRequest) error {
	diff, err := r.sandbox.DiffCheckpoint(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	p := changesPage{Sandbox: r.name, Path: sandboxPath(r.name), Checkpoint: diff.Checkpoint, Count: diff.Count}
	room := maxShownLines
	for _, change := range diff.Changes[:min(len(diff.Changes), maxShownFiles)] {
		file := changedFile{Path: r.sandbox.Mask(change.Path), Kind: change.Kind}
		for line := range strings.Lines(r.sandbox.Mask(change.Patch)) {
			if file.Cut = room == 0; file.Cut {
				break
			}
			file.Lines = append(file.Lines, patchLine{patchClasses[line[0]], line})
			room--
		}
		p.Files = append(p.Files, file)
	}
	p.More = diff.Count - len(p.Files)
	for _, left := range diff.LeftAlone {
		p.LeftAlone = append(p.LeftAlone, gateway.LeftOut{Path: r.sandbox.Mask(left.Path), Reason: left.Reason})
	}
	return d.render(w, r.Request, r.caller, page{Template: "changes", Title: "Changes in " + r.name, Section: sectionSandboxes, Data: p})
}

func (d *door) restoreCheckpoint(w http.ResponseWriter, r sandboxRequest) error {
	id := r.PathValue("id")
	if !confirmed(r.Request) {
		return d.confirmFor(w, r, "Undo the changes in "+r.name+"?",
			"The workspace goes back to checkpoint "+clip(80, id)+". A new checkpoint is taken first, so this can be undone too.", "Undo the changes")
	}
	restored, err := r.sandbox.RestoreCheckpoint(r.Context(), id)
	if err != nil {
		return err
	}
	return d.done(w, r.Request, r.back(), fmt.Sprintf("Undid %s. Checkpoint %s holds the workspace as it was.", count(restored.Count, "change"), restored.Before.ID))
}
