package gitgate

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"

	"github.com/sandgate/sandgate/policy"
)

const (
	// maxCommands limits the bytes of a push that are buffered, to about 8,000 ref updates.
	maxCommands = 1 << 20
	maxRef      = 1024
	// maxLine limits the capabilities and each option, so that they fit a packet when encoded again.
	maxLine   = 60 << 10
	packMagic = "PACK"
)

// capability matches the capabilities that are forwarded. Others are dropped,
// because they could change how the forge parses the rest of the push.
var capability = regexp.MustCompile(`^(report-status(-v2)?|side-band-64k|quiet|atomic|ofs-delta|delete-refs|push-options|object-format=sha(1|256)|(agent|session-id)=[!-~]{1,200})$`)

// commands is the part of a push request that comes before the pack.
type commands struct {
	shallow      []string
	updates      []policy.RefUpdate
	capabilities []string
	options      []string
	// signed is whether the updates came in a push certificate.
	signed bool
	// hasPack is whether a pack follows. Its first bytes, packMagic, have already been read.
	hasPack bool
	// size is how many bytes were read.
	size int64
}

// readCommands parses a push up to the start of its pack. On an error it also returns
// what it has parsed, so that the rejection can use the capabilities that git asked for.
func readCommands(r io.Reader) (*commands, error) {
	c := &commands{}
	limited := &io.LimitedReader{R: r, N: maxCommands}
	err := c.read(limited)
	if c.size = maxCommands - limited.N; limited.N == 0 {
		err = fmt.Errorf("its commands pass %d KiB; push fewer refs at a time", maxCommands>>10)
	}
	return c, err
}

func (c *commands) read(r io.Reader) error {
	lines := pktline.NewScanner(r)
	if err := readUntilFlush(lines, c.addLine); err != nil {
		return err
	}
	if c.has("push-options") {
		if err := readUntilFlush(lines, c.addOption); err != nil {
			return err
		}
	}
	// Accept only a pack after the commands, so that no unchecked line can reach the forge.
	var next bytes.Buffer
	if _, err := io.CopyN(&next, r, int64(len(packMagic))); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if c.hasPack = next.Len() > 0; c.hasPack && (next.String() != packMagic || len(c.updates) == 0) {
		return errors.New("what follows its commands is not their pack")
	}
	return c.check()
}

// readUntilFlush calls each with every line before the next flush packet.
func readUntilFlush(lines *pktline.Scanner, each func(string) error) error {
	for lines.Scan() {
		if len(lines.Bytes()) == 0 {
			return nil
		}
		if err := each(strings.TrimSuffix(string(lines.Bytes()), "\n")); err != nil {
			return err
		}
	}
	return cmp.Or(lines.Err(), io.ErrUnexpectedEOF)
}

func (c *commands) addLine(line string) error {
	first := len(c.updates) == 0 && !c.signed
	if id, ok := strings.CutPrefix(line, "shallow "); ok && first {
		c.shallow = append(c.shallow, id)
		return nil
	}
	if first {
		var asked string
		line, asked, _ = strings.Cut(line, "\x00")
		if len(asked) > maxLine {
			return errors.New("it asks for too many capabilities")
		}
		c.capabilities = slices.DeleteFunc(strings.Fields(asked), func(word string) bool { return !capability.MatchString(word) })
		if c.signed = line == "push-cert"; c.signed {
			return nil
		}
	}
	if words := strings.SplitN(line, " ", 3); len(words) == 3 && c.isID(words[0]) && c.isID(words[1]) {
		c.updates = append(c.updates, policy.RefUpdate{Old: words[0], New: words[1], Ref: words[2]})
	} else if !c.signed {
		return fmt.Errorf("%.120q is not a ref update", line)
	}
	return nil
}

func (c *commands) addOption(line string) error {
	if line == "" || len(line) > maxLine || strings.ContainsAny(line, "\x00\r\n") {
		return fmt.Errorf("%.120q is not a push option", line)
	}
	c.options = append(c.options, line)
	return nil
}

func (c *commands) check() error {
	if c.has("object-format=sha1") && c.has("object-format=sha256") {
		return errors.New("it names two object formats")
	}
	for _, id := range c.shallow {
		if !c.isID(id) {
			return fmt.Errorf("%.120q is not an object id", id)
		}
	}
	for _, u := range c.updates {
		if !isRefName(u.Ref) {
			return fmt.Errorf("%.120q is not the full name of a ref", u.Ref)
		}
	}
	return nil
}

func (c *commands) has(capability string) bool { return slices.Contains(c.capabilities, capability) }

func (c *commands) isID(id string) bool {
	digits := 40
	if c.has("object-format=sha256") {
		digits = 64
	}
	return len(id) == digits && strings.Trim(id, "0123456789abcdef") == ""
}

// isRefName is git check-ref-format, for names in UTF-8 below refs/.
func isRefName(ref string) bool {
	if !strings.HasPrefix(ref, "refs/") || len(ref) > maxRef || !utf8.ValidString(ref) || strings.ContainsFunc(ref, unicode.IsControl) ||
		strings.ContainsAny(ref, ` ~^:?*[\`) || strings.Contains(ref, "..") || strings.Contains(ref, "@{") || strings.HasSuffix(ref, ".") {
		return false
	}
	return !slices.ContainsFunc(strings.Split(ref, "/"), func(part string) bool {
		return part == "" || part[0] == '.' || strings.HasSuffix(part, ".lock")
	})
}

// encode returns the commands in wire format. The forge gets this in place of the original bytes.
func (c *commands) encode() []byte {
	var lines []string
	for _, id := range c.shallow {
		lines = append(lines, "shallow "+id)
	}
	for i, u := range c.updates {
		line := u.Old + " " + u.New + " " + u.Ref
		if i == 0 {
			line += "\x00 " + strings.Join(c.capabilities, " ")
		}
		lines = append(lines, line)
	}
	lines = append(lines, pktline.FlushString)
	if c.has("push-options") {
		lines = append(append(lines, c.options...), pktline.FlushString)
	}
	if c.hasPack {
		return append(packets(lines...), packMagic...)
	}
	return packets(lines...)
}

// packets encodes lines as pkt-lines, an empty one as a flush. Callers must limit their length.
func packets(lines ...string) []byte {
	var b bytes.Buffer
	_ = pktline.NewEncoder(&b).EncodeString(lines...)
	return b.Bytes()
}
