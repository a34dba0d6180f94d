package tools

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/sandgate/sandgate/gateway/internal/call"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/policy"
)

// maxPEMBytes is the largest .pem file that is examined. A larger one counts as secret.
const maxPEMBytes = 1 << 20

// A newContent is all that a write will put in a file. Read it as a whole, whether or not isPublic was called.
type newContent struct {
	io.Reader
	examined, public bool
}

// isPublic reports whether the content is public PEM. It is false for nil, which is content that is not known.
func (n *newContent) isPublic() bool {
	if n == nil {
		return false
	}
	if !n.examined {
		head, err := io.ReadAll(io.LimitReader(n.Reader, maxPEMBytes+1))
		n.examined, n.public = true, err == nil && len(head) <= maxPEMBytes && policy.IsPublicPEM(head)
		n.Reader = io.MultiReader(bytes.NewReader(head), n.Reader)
	}
	return n.public
}

// holdsNoKey reports whether the file at path is missing or public, so that replacing it loses no key.
func holdsNoKey(ctx context.Context, c *call.Call, path string) bool {
	body, _, err := c.Runner.Read(ctx, path, func(string) error { return nil })
	if body == nil {
		known, ok := errors.AsType[*fault.Error](err)
		return ok && known.Code == fault.NotFound
	}
	defer func() { _ = body.Close() }()
	return (&newContent{Reader: body}).isPublic()
}
