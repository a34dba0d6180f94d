package prtool

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
)

const usage = `sandgate-pr opens, follows and merges a pull request through the gateway. It needs no token.

  sandgate-pr create --title TITLE [--body TEXT | --body-file FILE] [--base BRANCH] [--draft]
      Opens a pull request from the current branch, and prints its URL.
      Push first, with: git push -u origin HEAD

  sandgate-pr status [NUMBER] [--wait 10m] [--json]
      Shows each gate of the merge, the checks, and the reviews with their comments.
      --wait returns once it may merge, a gate fails, or the time is up.
      Exits 0 if it may merge, and otherwise 1.

  sandgate-pr merge [NUMBER]
      Merges it if the checks succeeded and the reviewers approved, on the commit
      that this sandbox last pushed. A refusal exits 126, and says what is missing.

To answer a review or a failed check, commit, push, and wait again.
With no number, a command acts on the current branch. The repository is that of
the branch's git remote, unless --remote gives another remote's name or a URL.
Bad usage exits 2, and any other failure 1.
`

const defaultWait = "10m"

var errHelp = flag.ErrHelp

// options are a parsed command line.
type options struct {
	command, remote string
	// number is 0 for the current branch.
	number                      int
	title, body, bodyFile, base string
	draft, json                 bool
	wait                        time.Duration
}

func parseArgs(args []string) (o options, err error) {
	if len(args) == 0 {
		return o, errors.New("name a command: create, status or merge")
	}
	o.command, args = args[0], args[1:]
	flags := flag.NewFlagSet(Name, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&o.remote, "remote", "", "")
	switch o.command {
	case "create":
		for name, value := range map[string]*string{"title": &o.title, "body": &o.body, "body-file": &o.bodyFile, "base": &o.base} {
			flags.StringVar(value, name, "", "")
		}
		flags.BoolVar(&o.draft, "draft", false, "")
	case "status":
		flags.BoolVar(&o.json, "json", false, "")
		flags.Func("wait", "", func(text string) (err error) {
			if o.wait, err = time.ParseDuration(text); err != nil || o.wait < 0 {
				return errors.New("give a time with its unit, such as 90s or 10m")
			}
			return nil
		})
		if i := slices.Index(args, "--wait"); i >= 0 && (i == len(args)-1 || strings.HasPrefix(args[i+1], "--")) {
			args = slices.Insert(slices.Clone(args), i+1, defaultWait)
		}
	case "merge":
	case "help", "-h", "--help":
		return o, errHelp
	default:
		return o, fmt.Errorf("%q is not a command: use create, status or merge", o.command)
	}
	// Flags may come before and after the number.
	for err = flags.Parse(args); err == nil && flags.NArg() > 0; err = flags.Parse(flags.Args()[1:]) {
		if o.command == "create" || o.number != 0 {
			return o, fmt.Errorf("%s does not take the argument %q", o.command, flags.Arg(0))
		}
		if o.number, err = strconv.Atoi(strings.TrimPrefix(flags.Arg(0), "#")); err != nil || o.number <= 0 {
			return o, fmt.Errorf("%q is not the number of a pull request", flags.Arg(0))
		}
	}
	switch {
	case err != nil:
	case o.command == "create" && strings.TrimSpace(o.title) == "":
		err = errors.New("create needs a --title")
	case o.body != "" && o.bodyFile != "":
		err = errors.New("give --body or --body-file, not both")
	}
	return o, err
}
