package usergit

import (
	"regexp"
	"slices"
	"strings"
)

// The settings that come in. Any other stays outside. A * stands for a subsection.
const (
	nameKeys  = "user.name author.name committer.name"
	emailKeys = "user.email author.email committer.email"
	fileKeys  = "core.excludesfile core.attributesfile"
	// commandKeys hold a shell command.
	commandKeys = "filter.*.clean filter.*.smudge filter.*.process merge.*.driver"
	plainKeys   = `core.autocrlf core.eol core.safecrlf core.whitespace core.checkroundtripencoding
		core.commentchar core.commentstring commit.cleanup i18n.commitencoding init.defaultbranch
		apply.whitespace apply.ignorewhitespace am.keepcr
		merge.conflictstyle merge.ff merge.log merge.renormalize merge.*.recursive pull.ff pull.rebase`
)

// withheldKeys are the settings that a user may miss, so the log says that they stay outside.
const withheldKeys = `commit.gpgsign tag.gpgsign push.gpgsign user.signingkey core.hookspath core.sshcommand
	credential.helper credential.*.helper http.extraheader http.*.extraheader url.*.insteadof url.*.pushinsteadof`

// holdsCredential finds a login in a URL, or a password or token that is written out in a command.
var holdsCredential = regexp.MustCompile(`(?i)://[^/\s]+@|\bpass:|\bbearer\s|` +
	`(password|passphrase|secret|token|api[-_]?key)=["']?[^\s$"']|--(password|passphrase|secret|token|api-key)\s+["']?[^\s$"'-]`)

func listed(list, key string) bool { return slices.Contains(strings.Fields(list), key) }
