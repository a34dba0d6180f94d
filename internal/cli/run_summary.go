package cli

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/escape"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/quote"
)

const (
	// A summary has at most summaryLines lines of each kind, and quotes at most summaryWidth characters in each.
	summaryLines = 8
	summaryWidth = 100
	// hostRule is the rule that refuses a host.
	hostRule = "allow_hosts"
)

// A runSummary collects what one sandbox was denied, what it pushed and what it discarded.
type runSummary struct {
	denied, hosts, pushed tally
	// discards counts the checkpoints before a command that discards work, and lastDiscard is the newest. start is the run's first.
	discards           int
	start, lastDiscard audit.Entry
	// pushes holds, by id, those that were allowed and have no result yet.
	pushes map[string]audit.Entry
	// incomplete is set if some events were not seen.
	incomplete bool
	// done is closed once the gateway is, and the other fields may then be read.
	done chan struct{}
}

// A tally counts the first few distinct texts, and all the others together.
type tally struct {
	texts  []string
	counts [summaryLines]int
	others int
}

func (t *tally) add(text string) {
	i := slices.Index(t.texts, text)
	switch {
	case i >= 0:
		t.counts[i]++
	case len(t.texts) < summaryLines:
		t.counts[len(t.texts)] = 1
		t.texts = append(t.texts, text)
	default:
		t.others++
	}
}

// lines returns a line for each text, as format gives it, and one for the others.
func (t *tally) lines(others string, format func(text string) string) (lines []string) {
	for i, text := range t.texts {
		line := format(text)
		if t.counts[i] > 1 {
			line += fmt.Sprintf(" (%d times)", t.counts[i])
		}
		lines = append(lines, line)
	}
	if t.others > 0 {
		lines = append(lines, fmt.Sprintf("and %d more %s, which `sandgate audit` lists", t.others, others))
	}
	return lines
}

// followRun follows the sandbox's events until g is closed.
func followRun(g *gateway.Gateway, sandbox string) *runSummary {
	s := &runSummary{pushes: map[string]audit.Entry{}, done: make(chan struct{})}
	go func() {
		defer close(s.done)
		complete := g.Follow(func(e audit.Entry) {
			if e.Sandbox == sandbox {
				s.add(e)
			}
		})
		s.incomplete = s.incomplete || !complete
	}()
	return s
}

func (s *runSummary) add(e audit.Entry) {
	push, endsPush := s.pushes[e.ID]
	delete(s.pushes, e.ID)
	var rejected []audit.Ref
	if e.Op == audit.PushRejected {
		rejected = e.Refs
	}
	if endsPush {
		e.Target, e.Refs = push.Target, push.Refs
	}
	switch {
	case e.Event == audit.Skipped:
		s.incomplete = true
	case e.Event == audit.Checkpoint && e.Op == "take" && e.Error == "":
		if e.Reason == audit.RunStart {
			s.start = e
		} else if strings.HasPrefix(e.Reason, audit.BeforeDiscard) {
			s.discards, s.lastDiscard = s.discards+1, e
		}
	case e.Event == audit.Approval: // The act that it held has a line of its own.
	case e.Verdict == audit.Deny && e.Event == audit.Host && e.Rule == hostRule && allowEntry(e) != "":
		s.hosts.add(allowEntry(e))
	case e.Verdict == audit.Deny:
		s.denied.add(fmt.Sprintf("denied by %s: %s", shorten(cmp.Or(e.Rule, e.Error)), describeAct(e)))
	case e.Error == string(fault.Pending):
		s.denied.add(fmt.Sprintf("held by %s, and not approved in time: %s", shorten(e.Rule), describeAct(e)))
	case e.Event == audit.Push && len(e.Refs) > 0 && e.Error == "":
		s.pushes[e.ID] = e
	case endsPush && (e.Status != http.StatusOK || e.Error != ""):
		s.pushed.add("failed: " + describeAct(e))
	case endsPush:
		for _, ref := range e.Refs {
			verb := "pushed %s to %s"
			if slices.Contains(rejected, ref) {
				verb = "the forge rejected the push of %s to %s"
			} else if strings.Trim(ref.New, "0") == "" {
				verb = "deleted %s from %s"
			}
			s.pushed.add(fmt.Sprintf(verb, shorten(shortRef(ref)), shorten(e.Target)))
		}
	}
}

// allowEntry returns the entry of allow_hosts for a refused host, or "" if none would do. An
// agent chose the name, so it must not become a pattern, a range, a preset or several entries.
func allowEntry(e audit.Entry) string {
	entry := e.Target
	host, port, err := net.SplitHostPort(entry)
	if err != nil || strings.ContainsAny(host, "*/,") || !strings.Contains(e.Reason, "not an allowed host") {
		return ""
	}
	if (port == "443" || port == "80") && strings.Contains(host, ".") {
		entry = host
	}
	if _, err := config.ParseHosts(entry); err != nil {
		return ""
	}
	return entry
}

func describeAct(e audit.Entry) string {
	if len(e.Refs) == 0 {
		return shorten(cmp.Or(e.Command, strings.TrimSpace(e.Op+" "+cmp.Or(e.Target, e.Path)), e.Tool))
	}
	var refs []string
	for _, ref := range e.Refs {
		refs = append(refs, shortRef(ref))
	}
	return fmt.Sprintf("a push of %s to %s", shorten(strings.Join(refs, ", ")), shorten(e.Target))
}

func shortRef(ref audit.Ref) string { return strings.TrimPrefix(ref.Ref, "refs/heads/") }

func shorten(text string) string {
	if short := fmt.Sprintf("%.*s", summaryWidth, text); short != text {
		return short + "…"
	}
	return text
}

// hostRemedy says how to reach a refused host. A model's API needs a key too, which only a credential gives.
func hostRemedy(host string, cfg *config.Config) string {
	allow, credential := "to allow it, add --allow-host "+quote.Words(host), "--credential %s"
	if cfg.File != "" {
		allow, credential = "to allow it, add it to allow_hosts in "+cfg.File, "the credential %s"
	}
	if preset := cfg.MissingModelPreset(host); preset != "" {
		return fmt.Sprintf("to call it with your key, add "+credential+"; or ", preset) + allow
	}
	return allow
}

// undoLines say how to get back the work that the run discarded.
func (s *runSummary) undoLines(configFile string) []string {
	if s.discards == 0 {
		return nil
	}
	undo := func(e audit.Entry) string {
		if configFile != "" {
			return quote.Words("sandgate", "undo", "--config", configFile, e.Sandbox, e.Target)
		}
		return quote.Words("sandgate", "undo", e.Sandbox, e.Target)
	}
	lines := []string{fmt.Sprintf("took a checkpoint %s: to go back to it, run `%s`", shorten(s.lastDiscard.Reason), undo(s.lastDiscard))}
	if s.discards > 1 {
		lines = append(lines, fmt.Sprintf("and %d more before that, which `sandgate checkpoint list %s` shows", s.discards-1, s.lastDiscard.Sandbox))
	}
	if s.start.Target != "" {
		lines = append(lines, fmt.Sprintf("to undo the whole run, run `%s`", undo(s.start)))
	}
	return lines
}

// print waits for the gateway to close. It writes nothing if nothing was denied, pushed or discarded.
func (s *runSummary) print(w io.Writer, cfg *config.Config) {
	<-s.done
	asIs := func(text string) string { return text }
	lines := slices.Concat(s.pushed.lines("pushes", asIs), s.denied.lines("denials", asIs), s.hosts.lines("refusals of hosts", func(host string) string {
		return fmt.Sprintf("refused the host %s: %s", host, hostRemedy(host, cfg))
	}))
	lines = append(lines, s.undoLines(cfg.File)...)
	if s.incomplete {
		lines = append(lines, "some events came too fast to be listed")
	}
	for _, line := range lines {
		_, _ = fmt.Fprintln(w, "sandgate:", escape.Text(line))
	}
}
