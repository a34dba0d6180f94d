package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/escape"
)

func (o auditOptions) printLines(cmd *cobra.Command, dir string) error {
	since, err := audit.ParseTime(o.since, time.Now())
	if err != nil {
		return usagef("--since %v", err)
	}
	wanted := audit.Filter{Sandbox: o.sandbox, Client: o.client, Rule: o.rule, Denied: o.denied, Failed: o.failed, Since: since}.Matches
	out := &tailWriter{w: cmd.OutOrStdout(), holding: cmd.Flags().Changed("tail"), keep: o.tail}
	columns, open := terminalWidth(out.w), openCalls{}
	printShort := func(entries []audit.Entry) (err error) {
		for _, e := range entries {
			if err == nil && wanted(e) {
				err = out.println(summarize(e, columns))
			}
		}
		return err
	}
	visit := func(line audit.Line) (err error) {
		switch {
		case line.Err != nil:
			_, err = fmt.Fprintf(cmd.ErrOrStderr(), "sandgate: skipped %s:%d: %s\n", line.File, line.Number, escape.Text(line.Err.Error()))
		case columns > 0 && !o.asJSON:
			err = printShort(open.add(line.Entry))
		case !wanted(line.Entry):
		case o.asJSON:
			err = out.println(escape.JSON(line.Text))
		default:
			err = out.println(describeEntry(line.Entry))
		}
		return err
	}
	caughtUp := func() error { return errors.Join(printShort(open.waiting()), out.release()) }
	if o.follow {
		if err = audit.Follow(cmd.Context(), dir, visit, caughtUp); errors.Is(err, context.Canceled) {
			return nil
		}
		return err
	}
	if err := audit.Read(cmd.Context(), dir, false, visit); err != nil {
		return err
	}
	return caughtUp()
}

// terminalWidth returns 0 if w is not a terminal.
func terminalWidth(w io.Writer) int {
	file, ok := w.(*os.File)
	if !ok {
		return 0
	}
	columns, _, err := term.GetSize(int(file.Fd()))
	if err == nil && columns == 0 {
		return 120 // The terminal does not know its size.
	}
	return columns
}

// A tailWriter prints lines. While it is holding, it only keeps the last ones, for release.
type tailWriter struct {
	w       io.Writer
	holding bool
	keep    int
	held    []string
}

func (t *tailWriter) println(line string) error {
	if !t.holding {
		_, err := fmt.Fprintln(t.w, line)
		return err
	}
	if t.held = append(t.held, line); len(t.held) > t.keep {
		t.held = t.held[1:]
	}
	return nil
}

func (t *tailWriter) release() error {
	t.holding = false
	for _, line := range t.held {
		if err := t.println(line); err != nil {
			return err
		}
	}
	return nil
}
