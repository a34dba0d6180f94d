package prtool

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/internal/escape"
	"github.com/sandgate/sandgate/internal/wire"
)

// quoted starts each line of a reviewer's text, so that none can pass for a line of the report.
const quoted = "    | "

// printLine prints exactly one line, whatever the arguments hold.
func printLine(format string, args ...any) {
	fmt.Println(escape.Text(strings.TrimRight(fmt.Sprintf(format, args...), " ")))
}

// printLines prints each line of text after prefix. Tabs stay, since comments hold code.
func printLines(w io.Writer, prefix, text string) {
	for line := range strings.Lines(text) {
		parts := strings.Split(strings.TrimRight(line, "\r\n"), "\t")
		for i, part := range parts {
			parts[i] = escape.Text(part)
		}
		_, _ = fmt.Fprintln(w, prefix+strings.Join(parts, "\t"))
	}
}

func printNote(text string) { printLines(os.Stderr, "", Name+": "+text) }

func printJSON(s wire.PullStatus) {
	data, _ := json.Marshal(s) // It was decoded from JSON.
	fmt.Println(escape.JSON(data))
}

func printStatus(s wire.PullStatus) {
	printLine("%s#%d (%s): %s", s.Repository, s.Number, s.State, s.Title)
	printLine("%s at %.12s into %s: %s", s.Branch, s.Head, s.Base, s.URL)
	fmt.Println("\nGates:")
	for _, g := range s.Gates {
		printLine("  %-7s %s: %s", g.State, g.Name, g.Detail)
	}
	if len(s.Checks) > 0 {
		fmt.Println("\nChecks:")
	}
	for _, c := range s.Checks {
		result := c.Result
		if c.Required {
			result += ", required"
		}
		printLine("  %-7s %s (%s) %s", c.State, c.Name, result, strings.TrimSpace(c.Description+" "+c.URL))
	}
	if len(s.Reviews) > 0 {
		fmt.Println("\nReviews:")
	}
	for _, r := range s.Reviews {
		printReview(r, s.Head)
	}
	fmt.Println("\n" + nextStep(s))
}

func printReview(r wire.PullReview, head string) {
	age := ""
	if r.Commit != head {
		age = ", an earlier commit"
	}
	printLine("  %s: %s on %.12s%s", r.Reviewer, strings.ReplaceAll(r.State, "_", " "), r.Commit, age)
	printLines(os.Stdout, quoted, r.Body)
	for _, c := range r.Comments {
		if c.Line > 0 {
			c.Path += fmt.Sprint(":", c.Line)
		}
		printLine("    on %s", c.Path)
		printLines(os.Stdout, quoted, c.Body)
	}
}

func nextStep(s wire.PullStatus) string {
	switch {
	case s.State != "open":
		return "It is " + escape.Text(s.State) + ". Start further work on a new branch."
	case s.Ready:
		return "It may merge: run `sandgate-pr merge`."
	case s.Waiting:
		return "It may not merge yet: `sandgate-pr status --wait 10m` waits for what is pending."
	case slices.ContainsFunc(s.Gates, func(g wire.MergeGate) bool { return g.State == wire.GateFailed }):
		return "It may not merge: each failed gate says why."
	}
	return "It needs an operator's approval: `sandgate-pr merge` asks for that."
}
