package gitgate

import (
	"slices"
	"strings"
	"unicode"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"

	"github.com/sandgate/sandgate/internal/fault"
)

const (
	dataBand    = "\x01"
	messageBand = "\x02"
	maxReason   = 4096
)

// reject refuses a push the way a forge's hook does, with a status report. A client that
// did not ask for a report would see that as success, so it gets an HTTP error instead.
func (x *exchange) reject(c *commands, why *fault.Error) {
	if !c.has("report-status") && !c.has("report-status-v2") || len(c.updates) == 0 {
		x.fail(why)
		return
	}
	x.drain()
	x.w.Header().Set("Content-Type", receivePack.mediaType("result"))
	_, _ = x.w.Write(rejection(c, why))
}

func rejection(c *commands, why *fault.Error) []byte {
	banded := c.has("side-band-64k")
	reason := oneLine(why)
	lines := []string{"unpack ok\n"}
	for i, u := range c.updates {
		// The whole reason is given once: on the side band, or else with the first ref.
		brief := reason
		if banded || i > 0 {
			brief = "sandgate: failed"
			if why.Code == fault.Pending {
				brief = "sandgate: approval " + why.Approval + " is pending"
			} else if why.Rule != "" {
				brief = "sandgate: denied by " + why.Rule
			}
		}
		if len(u.Ref) <= maxRef {
			lines = append(lines, "ng "+u.Ref+" "+brief+"\n")
		}
	}
	report := packets(append(lines, pktline.FlushString)...)
	if !banded {
		return report
	}
	lines = []string{messageBand + reason + "\n"}
	for part := range slices.Chunk(report, pktline.MaxPayloadSize-len(dataBand)) {
		lines = append(lines, dataBand+string(part))
	}
	return packets(append(lines, pktline.FlushString)...)
}

// oneLine formats a failure as one line for git to print.
func oneLine(failure *fault.Error) string {
	text := "sandgate: " + strings.TrimPrefix(failure.Message, "sandgate: ")
	text = strings.ToValidUTF8(text[:min(len(text), maxReason)], "")
	return strings.Join(strings.FieldsFunc(text, unicode.IsControl), " ")
}
