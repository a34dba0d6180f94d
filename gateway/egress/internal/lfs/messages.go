// Package lfs is the Git LFS protocol as the git gate needs it: the messages,
// the tickets that stand in for a forge's signed addresses, and a check of what
// is uploaded. A message that is decoded and encoded again keeps only the fields
// that are declared here.
package lfs

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// MediaType is that of every message.
const MediaType = "application/vnd.git-lfs+json"

// The operations of a batch, which are also the names of their actions.
const (
	Download = "download"
	Upload   = "upload"
)

// Verify is the action with which a client tells the forge that an upload has ended.
const Verify = "verify"

// A Pointer names an object by its SHA-256 and its size.
type Pointer struct {
	OID  string `json:"oid"`
	Size int64  `json:"size"`
}

// A Ref is the ref that a client says it is fetching or pushing.
type Ref struct {
	Name string `json:"name"`
}

// A BatchRequest asks where objects can be downloaded or uploaded. It offers no
// transfer adapters, so the forge must answer for the basic one.
type BatchRequest struct {
	Operation string    `json:"operation"`
	Ref       Ref       `json:"ref,omitzero"`
	Objects   []Pointer `json:"objects"`
}

// Check returns an error if the request is not one that the protocol defines.
func (b BatchRequest) Check() error {
	if b.Operation != Download && b.Operation != Upload {
		return fmt.Errorf("its operation is %.40q, not download or upload", b.Operation)
	}
	for _, p := range b.Objects {
		if !IsOID(p.OID) || p.Size < 0 {
			return fmt.Errorf("%.80q with size %d is not the SHA-256 and size of an object", p.OID, p.Size)
		}
	}
	return nil
}

// IsOID reports whether oid is a SHA-256 in lower-case hexadecimal.
func IsOID(oid string) bool { return len(oid) == 64 && strings.Trim(oid, "0123456789abcdef") == "" }

// A BatchResponse answers a BatchRequest.
type BatchResponse struct {
	Objects []Object `json:"objects"`
}

// An Object says how to transfer one object. It has no actions if the forge already has an upload.
type Object struct {
	Pointer
	// Authenticated tells the client to add no credentials to the actions.
	Authenticated bool              `json:"authenticated,omitempty"`
	Actions       map[string]Action `json:"actions,omitempty"`
	Error         *Error            `json:"error,omitempty"`
}

// An Action is a request that the client is to make. From a forge, its address and headers are credentials.
type Action struct {
	Href      string            `json:"href"`
	Header    map[string]string `json:"header,omitempty"`
	ExpiresIn int64             `json:"expires_in,omitempty"`
	ExpiresAt string            `json:"expires_at,omitempty"`
}

// An Error is the failure of a request, or, with a code, of one object.
type Error struct {
	Code    int    `json:"code,omitempty"`
	Message string `json:"message"`
}

// A LocksRequest asks, before a push, which files are locked.
type LocksRequest struct {
	Ref    Ref    `json:"ref,omitzero"`
	Cursor string `json:"cursor,omitempty"`
	Limit  int    `json:"limit,omitempty"`
}

// A LocksResponse answers a LocksRequest, with Ours and Theirs, or a request for the list of locks.
type LocksResponse struct {
	Locks      []Lock `json:"locks,omitzero"`
	Ours       []Lock `json:"ours,omitzero"`
	Theirs     []Lock `json:"theirs,omitzero"`
	NextCursor string `json:"next_cursor,omitempty"`
}

// A Lock is one user's claim on a file.
type Lock struct {
	ID       string `json:"id"`
	Path     string `json:"path"`
	LockedAt string `json:"locked_at,omitempty"`
	Owner    struct {
		Name string `json:"name"`
	} `json:"owner"`
}

// Decode reads one message of at most limit bytes. Its error quotes nothing of the message.
func Decode[Message any](r io.Reader, limit int64) (message Message, err error) {
	limited := &io.LimitedReader{R: r, N: limit}
	switch err = json.NewDecoder(limited).Decode(&message); {
	case err == nil:
		return message, nil
	case limited.N == 0:
		return message, fmt.Errorf("it passes %d KiB; lower lfs.transfer.batchSize", limit>>10)
	}
	return message, errors.New("it is not the JSON that Git LFS defines")
}
