package audit

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/internal/mask"
)

// The bounds on what one line keeps.
const (
	maxCommand = 8 << 10
	maxText    = 1 << 10
	maxBrief   = 200
	maxNames   = 64
	maxRefs    = 256
	// lookahead is how far past a cut a credential is looked for.
	lookahead = 4 << 10
)

// No pattern matches white space or a character by which a shell would begin
// another command, so none can be used to hide one.
const plainWord = "[^\\s'\"`;&|()<>]+"

var (
	urlCredentials = regexp.MustCompile("(https?://|://[\\w.%-]*:)[^\\s/'\"`;&|()<>]+@")
	authorization  = regexp.MustCompile(`(?i)(authorization: *(?:bearer|basic|token) +)` + plainWord)
	assignment     = regexp.MustCompile(`\b(\w+)=(?:\\?['"])*(` + plainWord + `)`)
	secretName     = regexp.MustCompile(`(?i)(token|secret|password|passwd|api_?key|access_key)$`)
)

// Redacted returns e fit to be written: hide has been applied to its free text,
// as have the patterns of credentials, and only then was it cut to size.
// secretNames are variables whose values are secret, beside those that sound so.
// The fields that say who did what, such as Client, Op, Rule and Refs, are only cut.
func (e Entry) Redacted(hide func(string) string, secretNames ...string) Entry {
	clean := func(text string, maxLen int) string {
		text = withoutData(text)
		if e.Event == Spawn {
			text = withoutCutWord(text)
		}
		if text = hide(text); maxLen == maxCommand && len(text) > maxCommand {
			e.Cut = &Cut{Bytes: len(text), SHA256: sum([]byte(text))}
		}
		return cut(HideCredentials(cut(text, maxLen+lookahead), secretNames), maxLen)
	}
	e.Command, e.Code = clean(e.Command, maxCommand), clean(e.Code, maxCommand)
	for _, text := range []*string{&e.Cwd, &e.Path, &e.From, &e.Resolved, &e.Job, &e.Target, &e.Reason} {
		*text = clean(*text, maxText)
	}
	for _, name := range []*string{&e.Client, &e.Sandbox, &e.Template, &e.Tool, &e.Op, &e.Rule, &e.Approval} {
		*name = cut(*name, maxText)
	}
	if e.Evidence != nil {
		e.Evidence = e.Evidence.bounded()
	}
	if len(e.Refs) > maxRefs {
		e.Count = len(e.Refs)
	}
	e.Env, e.Parents, e.Refs = first(e.Env, maxNames), first(e.Parents, maxNames), first(e.Refs, maxRefs)
	for i := range e.Env {
		e.Env[i] = clean(e.Env[i], maxBrief)
	}
	for i := range e.Parents {
		e.Parents[i] = clean(e.Parents[i], maxText)
	}
	for i := range e.Refs {
		e.Refs[i].Ref = cut(e.Refs[i].Ref, maxText)
	}
	return e
}

func first[T any](list []T, limit int) []T { return slices.Clone(list[:min(len(list), limit)]) }

// Size is about how many bytes e takes in the record.
func (e Entry) Size() int {
	const chain = 160
	line, _ := json.Marshal(e) // What cannot be encoded takes none.
	return len(line) + chain
}

// Brief returns the start of a command that has been redacted.
func Brief(command string) string { return cut(command, maxBrief) }

func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// withoutCutWord drops the last word of a long text that the spawn check has
// cut, since the patterns of credentials cannot recognise half of one.
func withoutCutWord(text string) string {
	if len(text) < maxBrief || !strings.HasSuffix(text, "…") {
		return text
	}
	return text[:strings.LastIndexAny(text, " \n")+1] + "…"
}

// IsSecretName reports whether the variable called name is among secretNames, or sounds secret.
func IsSecretName(name string, secretNames []string) bool {
	return secretName.MatchString(name) || slices.Contains(secretNames, name)
}

// HideCredentials masks what has the form of a credential, and the values given to the variables in secretNames.
func HideCredentials(text string, secretNames []string) string {
	if strings.Contains(text, "://") {
		text = urlCredentials.ReplaceAllString(text, "${1}"+mask.Mark+"@")
	}
	if strings.Contains(text, ":") {
		text = authorization.ReplaceAllString(text, "${1}"+mask.Mark)
	}
	var b strings.Builder
	for strings.Contains(text, "=") {
		at := assignment.FindStringSubmatchIndex(text)
		if at == nil {
			break
		}
		name, value := text[at[2]:at[3]], text[at[4]:at[5]]
		b.WriteString(text[:at[4]])
		text = text[at[4]:]
		if value[0] != '$' && IsSecretName(name, secretNames) {
			b.WriteString(mask.Mark)
			text = text[len(value):]
		}
	}
	return b.String() + text
}

// withoutData drops the base64 in which Strands sends a file or code, however
// the string around it is quoted, and also where it was cut short.
func withoutData(text string) string {
	const (
		delimiter = "STRANDS_EOF_"
		base64    = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+/="
	)
	if !strings.Contains(text, delimiter) {
		return text
	}
	lines := strings.Split(text, "\n")
	opened := false
	for i, line := range lines {
		last := i == len(lines)-1
		if opened && line != "" && strings.TrimLeft(strings.TrimSuffix(line, "…"), base64) == "" &&
			(last || strings.HasPrefix(lines[i+1], delimiter) || strings.HasSuffix(lines[i+1], "…")) {
			lines[i] = "[data]"
		}
		if at := strings.Index(line, delimiter); at >= 0 {
			opened = strings.Contains(line[:at], "<<")
		}
	}
	return strings.Join(lines, "\n")
}
