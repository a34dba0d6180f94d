package tools

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/sandgate/sandgate/gateway/internal/call"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/link"
)

const (
	// maxImageBytes is 4 MiB in base64, which the models' APIs accept.
	maxImageBytes = 3 << 20
	// sniffBytes is how much [http.DetectContentType] looks at.
	sniffBytes = 512
)

var imageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

// An Image is a picture that the editor's view returns.
type Image struct {
	MediaType string `json:"media_type"`
	Data      []byte `json:"data_base64"`
}

// SplitImage returns r without its image, and that image, which is nil if r has none.
func SplitImage(r Result) (Result, *Image) {
	if viewed, ok := r.(editorResult); ok {
		return editorResult{Output: viewed.Output}, viewed.Image
	}
	return r, nil
}

// viewImage reads the call's file, which the editor refused with notText. It returns that error unless the file is an image.
func viewImage(ctx context.Context, c *call.Call, approve link.Approver, notText error) (*Image, error) {
	path := c.Entry.Path
	body, _, err := c.Runner.Read(ctx, path, approve)
	if err != nil && fault.From(err).Code != fault.BadInput {
		return nil, err
	} else if body == nil {
		return nil, notText
	}
	defer func() { _ = body.Close() }()
	file := bufio.NewReader(io.LimitReader(body, maxImageBytes+1))
	start, err := file.Peek(sniffBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	image := &Image{MediaType: http.DetectContentType(start)}
	if !slices.Contains(imageTypes, image.MediaType) {
		return nil, notText
	}
	if image.Data, err = io.ReadAll(file); err != nil {
		return nil, err
	}
	if len(image.Data) > maxImageBytes {
		return nil, fault.New(fault.TooLarge, "%s is an image of over %d MiB, the most that view shows: scale it down, or save it as a JPEG", path, maxImageBytes>>20)
	}
	_, err = fmt.Fprintf(c.Stdout, "%s is an image (%s, %d bytes).\n", path, image.MediaType, len(image.Data))
	return image, err
}
