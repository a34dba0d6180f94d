package transfer

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
)

const (
	// maxPacket and maxData are OpenSSH's own sizes. A client that is not told them uses 32 KiB.
	maxPacket = 256 << 10
	maxData   = maxPacket - 1024

	limitsExtension = "limits@openssh.com"

	// The types of packet, and a status code, from the SFTP specification.
	typeVersion       = 2
	typeOpen          = 3
	typeStatus        = 101
	typeExtended      = 200
	typeExtendedReply = 201
	statusFailure     = 4
)

// A packetConn stands between a client and pkg/sftp, which would work on several requests at once and
// so reorder a file's pieces. It hands over a request only when the last has been answered. That
// costs no round trip, since the client's further requests wait in the SSH channel's window.
type packetConn struct {
	in  io.Reader
	out io.Writer
	// turn holds a value while no request awaits its answer.
	turn chan struct{}
	// request is the current packet, with its length, and unread is what pkg/sftp has yet to take of it.
	request, unread []byte
	// reply collects the pieces of an answer.
	reply []byte
}

func newPacketConn(in io.Reader, out io.Writer) *packetConn {
	c := &packetConn{in: in, out: out, turn: make(chan struct{}, 1)}
	c.turn <- struct{}{}
	return c
}

func (c *packetConn) Read(p []byte) (int, error) {
	for len(c.unread) == 0 {
		// The next packet is read while the last is being worked on.
		err := c.receive()
		<-c.turn
		if err != nil {
			c.turn <- struct{}{}
			return 0, err
		}
		if reply := ownReply(c.request[4:]); reply == nil {
			c.unread = c.request
		} else if _, err := c.Write(appendString(nil, string(reply))); err != nil {
			return 0, err
		}
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *packetConn) receive() error {
	var head [4]byte
	if _, err := io.ReadFull(c.in, head[:]); err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(head[:])
	if size < 5 || size > maxPacket {
		return fmt.Errorf("an SFTP packet has from 5 to %d bytes, not %d", maxPacket, size)
	}
	c.request = slices.Grow(append(c.request[:0], head[:]...), int(size))[:4+size]
	_, err := io.ReadFull(c.in, c.request[4:])
	return err
}

// ownReply answers two requests that pkg/sftp cannot, and returns nil for any other: the one for
// the size limits, and the opening of a file whose name ends in a slash, which it would drop.
func ownReply(request []byte) []byte {
	kind, id, rest := request[0], request[1:5], request[5:]
	if kind != typeExtended && kind != typeOpen || len(rest) < 4 || int64(binary.BigEndian.Uint32(rest)) > int64(len(rest)-4) {
		return nil
	}
	switch name := string(rest[4:][:binary.BigEndian.Uint32(rest)]); {
	case kind == typeExtended && name == limitsExtension:
		reply := append([]byte{typeExtendedReply}, id...)
		for _, limit := range []uint64{maxPacket, maxData, maxData, 0} { // a packet, a read, a write, and open files
			reply = binary.BigEndian.AppendUint64(reply, limit)
		}
		return reply
	case kind == typeOpen && strings.HasSuffix(name, "/"):
		reply := binary.BigEndian.AppendUint32(append([]byte{typeStatus}, id...), statusFailure)
		return appendString(appendString(reply, "the path names a directory"), "en")
	}
	return nil
}

func appendString(b []byte, s string) []byte {
	return append(binary.BigEndian.AppendUint32(b, uint32(len(s))), s...)
}

// Write sends an answer once it is whole.
func (c *packetConn) Write(p []byte) (int, error) {
	c.reply = append(c.reply, p...)
	if len(c.reply) < 5 || len(c.reply)-4 < int(binary.BigEndian.Uint32(c.reply)) {
		return len(p), nil
	}
	if c.reply[4] == typeVersion {
		body := appendString(appendString(bytes.Clone(c.reply[4:]), limitsExtension), "1")
		c.reply = appendString(nil, string(body))
	}
	_, err := c.out.Write(c.reply)
	c.reply = c.reply[:0]
	c.turn <- struct{}{}
	return len(p), err
}

// Close leaves the channel to its owner, which has yet to send an exit code.
func (c *packetConn) Close() error { return nil }
