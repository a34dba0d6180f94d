package runner

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/textproto"
	"net/url"
	"strconv"
	"strings"

	"github.com/sandgate/sandgate/internal/wire"
)

// A proxyRequest is the head of a request to the tunnel's port. The runner does without net/http,
// to stay small.
type proxyRequest struct {
	raw    []byte
	method string
	// target has no host if the request names none that can be parsed.
	target *url.URL
	header textproto.MIMEHeader
}

// readProxyRequest reads a head from r, and nothing after it.
func readProxyRequest(r *bufio.Reader) (*proxyRequest, error) {
	request := &proxyRequest{target: &url.URL{}}
	for !bytes.HasSuffix(request.raw, []byte("\n\r\n")) && !bytes.HasSuffix(request.raw, []byte("\n\n")) {
		line, err := r.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return nil, err
		}
		if request.raw = append(request.raw, line...); len(request.raw) > maxProxyHeader {
			return nil, errors.New("the request's head is too long")
		}
	}
	head := textproto.NewReader(bufio.NewReader(bytes.NewReader(request.raw)))
	line, _ := head.ReadLine()
	if words := strings.Fields(line); len(words) == 3 {
		if request.method = words[0]; request.method == "CONNECT" {
			words[1] = "//" + words[1]
		}
		if target, err := url.Parse(words[1]); err == nil {
			request.target = target
		}
	}
	var err error
	request.header, err = head.ReadMIMEHeader()
	return request, err
}

// forServer returns the head as a server expects it: with a path for its target, and without the proxy's password.
func (p *proxyRequest) forServer() (head []byte) {
	for line := range bytes.Lines(p.raw) {
		if head == nil {
			head = fmt.Appendf(nil, "%s %s %s\r\n", p.method, p.target.RequestURI(), bytes.Fields(line)[2])
		} else if !bytes.HasPrefix(bytes.ToLower(line), []byte("proxy-")) {
			head = append(head, line...)
		}
	}
	return head
}

// copyBody copies what follows the head, up to the next request. After CONNECT or an upgrade, that is everything.
func (p *proxyRequest) copyBody(w io.Writer, r *bufio.Reader) error {
	switch {
	case p.method == "CONNECT" || p.header.Get("Upgrade") != "":
		return wire.Relay(w, r)
	case p.header.Get("Transfer-Encoding") != "":
		return copyChunks(w, r)
	}
	length, _ := strconv.ParseInt(p.header.Get("Content-Length"), 10, 64) // The server refuses a bad one.
	_, err := io.CopyN(w, r, length)
	return err
}

// copyChunks copies a chunked body and its trailer unchanged.
func copyChunks(w io.Writer, r *bufio.Reader) error {
	for inTrailer := false; ; {
		line, err := r.ReadSlice('\n')
		if err == nil {
			_, err = w.Write(line)
		}
		text, _, _ := strings.Cut(string(line), ";")
		if text = strings.TrimSpace(text); err != nil || inTrailer && text == "" {
			return err
		}
		if inTrailer {
			continue
		}
		size, err := strconv.ParseUint(text, 16, 62)
		if inTrailer = size == 0; err == nil && !inTrailer {
			_, err = io.CopyN(w, r, int64(size)+int64(len("\r\n")))
		}
		if err != nil {
			return err
		}
	}
}
