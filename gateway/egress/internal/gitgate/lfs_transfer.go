package gitgate

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
	"github.com/sandgate/sandgate/gateway/egress/internal/lfs"
	"github.com/sandgate/sandgate/internal/fault"
)

const maxStorageRedirects = 5

// transferMethods has the method of each action of the basic transfer adapter.
var transferMethods = map[string]string{lfs.Download: http.MethodGet, lfs.Upload: http.MethodPut, lfs.Verify: http.MethodPost}

// transfer carries out the action that the request's ticket holds. Objects are streamed.
func (x lfsExchange) transfer(action, oid string) *fault.Error {
	x.op = action + " " + oid
	ticket, ok := x.sealer.Open(x.r.Header.Get(lfs.TicketHeader), lfs.Purpose{Repository: x.repository, Action: action, OID: oid})
	if !ok {
		return x.refuse(ruleLFS, "The gateway did not offer this Git LFS transfer, or has reloaded since. Run the command again.")
	}
	object := lfs.Pointer{OID: oid, Size: ticket.Size}
	header, body, length := lfsHeader("application/octet-stream"), io.Reader(nil), int64(0)
	header.Del("Accept")
	switch action {
	case lfs.Download:
		header.Del("Content-Type")
		if part := x.r.Header.Get("Range"); part != "" {
			header.Set("Range", part)
		}
	case lfs.Upload:
		// The sandbox may have been locked since the batch.
		if refusal := x.checkUpload(ticket.Ref); refusal != nil {
			return refusal
		}
		body, length = lfs.CheckContent(x.body, object), object.Size
	case lfs.Verify:
		message, _ := json.Marshal(object)
		header, body, length = lfsHeader(lfs.MediaType), bytes.NewReader(message), int64(len(message))
	}
	response, err := x.sendToStorage(ticket.Action, header, body, length)
	if errors.Is(err, lfs.ErrContent) {
		return x.refuse(ruleLFS, "The object %s was not uploaded: %v. Run `git lfs fsck`.", oid, lfs.ErrContent)
	}
	if err != nil {
		return x.reportLFSError(err)
	}
	defer response.Body.Close()
	if action == lfs.Download {
		if response.ContentLength >= 0 {
			x.w.Header().Set("Content-Length", strconv.FormatInt(response.ContentLength, 10))
		}
		if response.StatusCode == http.StatusPartialContent {
			x.w.Header().Set("Content-Range", response.Header.Get("Content-Range"))
		}
		x.relay(response, nil)
	}
	x.report(forge.Event{Status: response.StatusCode})
	return nil
}

// sendToStorage makes the request that a forge's action describes, and follows the redirects of a
// download. The action's headers go only to the action's host. No error holds an address's path or query.
func (x lfsExchange) sendToStorage(action lfs.Action, header http.Header, body io.Reader, length int64) (*http.Response, error) {
	first, err := url.Parse(action.Href)
	if err != nil {
		return nil, fault.New(fault.Unreachable, "%s gave no valid address for a Git LFS object", x.forge.URL.Host)
	}
	to := first
	for range maxStorageRedirects + 1 {
		if to.Scheme != "https" && (to.Scheme != x.forge.URL.Scheme || to.Hostname() != x.forge.URL.Hostname()) {
			return nil, fault.New(fault.Unreachable, "%s keeps Git LFS objects at %.200q without https, which the gateway does not use", x.forge.URL.Host, to.Host)
		}
		request := (&http.Request{Method: x.r.Method, URL: to, Header: header.Clone(), ContentLength: length}).WithContext(x.r.Context())
		if length > 0 {
			request.Body = io.NopCloser(body)
		}
		if to.Scheme == first.Scheme && to.Host == first.Host {
			for name, value := range action.Header {
				request.Header.Set(name, value)
			}
		}
		// A forge may expect the credentials of the batch at its own LFS server. Storage never gets them.
		if request.Header.Get("Authorization") == "" && strings.HasPrefix(strings.ToLower(to.String()), strings.ToLower(x.lfsURL())) {
			if err := x.authorize(request); err != nil {
				return nil, err
			}
		}
		response, err := x.forge.Transport.RoundTrip(request)
		if errors.Is(err, lfs.ErrContent) {
			return nil, err
		}
		if err != nil {
			return nil, fault.New(fault.Unreachable, "the gateway got no answer from %s, which keeps the Git LFS objects: %v", to.Host, err)
		}
		if response.StatusCode/100 == 2 {
			return response, nil
		}
		_ = response.Body.Close()
		bad := newStatusError(response)
		if bad.location == nil || x.r.Method != http.MethodGet {
			return nil, fault.New(fault.Unreachable, "%s, which keeps the Git LFS objects, answered %d %s", to.Host, bad.status, http.StatusText(bad.status))
		}
		to = bad.location
	}
	return nil, fault.New(fault.Unreachable, "%s redirected a Git LFS download more than %d times", first.Host, maxStorageRedirects)
}
