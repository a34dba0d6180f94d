package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// branchSlips are the ways in which an entry of protected_branches can look right and protect nothing.
var branchSlips = []struct {
	pattern *regexp.Regexp
	problem string
}{
	{regexp.MustCompile(`^\$`), "is a variable, and those are not expanded: write the branch's name"},
	{regexp.MustCompile(`(^|\})[^{}]*[,;|，、][^{}]*($|\{)`), "looks like several entries: give each its own list item"},
	{regexp.MustCompile(`[\s\pZ]`), "holds white space, so it would protect no branch"},
	{regexp.MustCompile(`[\p{Cc}\p{Cf}]`), "holds an invisible character: type it again"},
	{regexp.MustCompile("^['\"`]|['\"`]$|[“”„‘«»]|’$"), "has quotes that would be part of the name: remove them"},
	{regexp.MustCompile(`(^|[^\[])\^|\$$|\.\+|(^|/)\.\*|\\\w|^\(.*\)$`), "looks like a regular expression: write a name or a glob, such as main or release/*"},
	{regexp.MustCompile(`^!`), "is an exception, and the list takes none: name the branches to protect"},
	{regexp.MustCompile(`(^|/)[./]|^-|\.\.|[~:]|@\{|\.lock(/|$)|[./]$|^(HEAD|@)$`), "can match no branch, since git allows no such name"},
}

// CheckProtectedBranch refuses an entry of protected_branches that is plainly a slip, or can match no branch.
func CheckProtectedBranch(entry string) error {
	if entry == "" || !doublestar.ValidatePattern(entry) {
		return fmt.Errorf("%q is not a valid name or glob", entry)
	}
	for _, slip := range branchSlips {
		if slip.pattern.MatchString(entry) {
			return fmt.Errorf("%q %s", entry, slip.problem)
		}
	}
	switch first, _, nested := strings.Cut(entry, "/"); {
	case !nested || strings.HasPrefix(entry, "refs/heads/"):
	case first == "origin" || first == "upstream" || first == "remotes":
		return fmt.Errorf("%q starts with a remote: give the branch's name alone, or refs/heads/%s if that is its name", entry, entry)
	case first == "refs" || first == "heads":
		return fmt.Errorf("%q is not under refs/heads/: give the branch's name alone", entry)
	}
	return nil
}

func checkProtectedBranches(at keyPath, entries []string) {
	for i, entry := range entries {
		if err := CheckProtectedBranch(entry); err != nil {
			at.item(i).errorf("%v", err)
		}
	}
}

// Protects reports whether ProtectedBranches covers branch, a name without refs/heads/.
func (p Policy) Protects(branch string) bool {
	return slices.ContainsFunc(p.ProtectedBranches, func(glob string) bool {
		return doublestar.MatchUnvalidated(strings.TrimPrefix(glob, "refs/heads/"), branch)
	})
}
