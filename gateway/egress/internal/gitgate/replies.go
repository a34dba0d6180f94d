package gitgate

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
)

// This file reads the two replies of a forge that the gate needs for itself: a push's report, and the size of a pack.

// A dataBandReader gives the data band of a side-band stream, and drops progress messages and other packets.
type dataBandReader struct {
	packets *pktline.Scanner
	rest    []byte
}

func (r *dataBandReader) Read(p []byte) (int, error) {
	for len(r.rest) == 0 {
		if !r.packets.Scan() {
			return 0, io.EOF
		}
		if data, ok := bytes.CutPrefix(r.packets.Bytes(), []byte(dataBand)); ok {
			r.rest = data
		}
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

// readReport returns, by name, whether the forge accepted each branch of a push. It leaves out those that the reply does not mention.
// rejected has the full name of each ref, branch or not, that was turned down.
func readReport(c *commands, reply io.Reader) (accepted map[string]bool, rejected []string) {
	if c.has("side-band-64k") {
		reply = &dataBandReader{packets: pktline.NewScanner(reply)}
	}
	accepted = map[string]bool{}
	_ = readUntilFlush(pktline.NewScanner(reply), func(line string) error { // What was read before an error holds.
		status, rest, _ := strings.Cut(line, " ")
		ref, _, _ := strings.Cut(rest, " ")
		if status == "ng" && len(rejected) < len(c.updates) {
			rejected = append(rejected, ref)
		}
		if name, ok := strings.CutPrefix(ref, branchPrefix); ok && (status == "ok" || status == "ng") {
			accepted[name] = status == "ok"
		}
		return nil
	})
	return accepted, rejected
}

// isAncestor reports whether commit is in the history of head. Git's protocol has no such question, so it
// starts to fetch commit as a client that has head, and sees by the pack's header whether anything would come.
func (x *exchange) isAncestor(remote *remoteRefs, commit, head string) (bool, error) {
	if !remote.isV2 {
		return false, errors.New("the forge does not speak version 2 of git's protocol")
	}
	ctx, cancel := context.WithTimeout(x.r.Context(), listRefsTimeout)
	defer cancel()
	response, err := x.sendCommand(ctx, remote, "fetch", "no-progress\n", "want "+commit+"\n", "have "+head+"\n", "done\n")
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	var header struct{ Magic, Version, Objects uint32 }
	err = binary.Read(&dataBandReader{packets: pktline.NewScanner(response.Body)}, binary.BigEndian, &header)
	return err == nil && header.Objects == 0, err
}
