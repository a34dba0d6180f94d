package lfs

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"
)

// ErrContent says that an upload is not the object that it claims to be.
var ErrContent = errors.New("its content does not have the SHA-256 and size that name it")

// CheckContent streams the object p from r. If the content is not p's, it fails with
// ErrContent in place of the last bytes, so storage that checks nothing never gets a whole wrong object.
func CheckContent(r io.Reader, p Pointer) io.Reader {
	return &checkedContent{rest: io.LimitedReader{R: r, N: p.Size}, oid: p.OID, hash: sha256.New()}
}

type checkedContent struct {
	rest io.LimitedReader
	oid  string
	hash hash.Hash
}

func (c *checkedContent) Read(p []byte) (int, error) {
	n, err := c.rest.Read(p)
	c.hash.Write(p[:n])
	short := c.rest.N > 0 && errors.Is(err, io.EOF)
	if short || c.rest.N == 0 && hex.EncodeToString(c.hash.Sum(nil)) != c.oid {
		return 0, ErrContent
	}
	return n, err
}
