package e2e

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sandgate/sandgate/internal/rig"
)

// sampleImages returns a small image of each type, by its media type.
func sampleImages(t *testing.T) map[string]string {
	picture := image.NewGray(image.Rect(0, 0, 8, 8))
	var asPNG, asJPEG, asGIF bytes.Buffer
	noError(t, png.Encode(&asPNG, picture))
	noError(t, jpeg.Encode(&asJPEG, picture, nil))
	noError(t, gif.Encode(&asGIF, picture, nil))
	asWebP, err := base64.StdEncoding.DecodeString("UklGRhoAAABXRUJQVlA4TA0AAAAvAAAAEAcQERGIiP4HAA==")
	noError(t, err)
	return map[string]string{"image/png": asPNG.String(), "image/jpeg": asJPEG.String(), "image/gif": asGIF.String(), "image/webp": string(asWebP)}
}

func TestViewShowsImages(t *testing.T) {
	t.Parallel()
	s, rule := onLocal(t), writeFile(t, rig.Dir(t)+"/own.cedar", `@id("no_secrets") forbid (principal, action == Action::"file:read", resource) when { context.secret };`)
	serve(t, setup{sandboxes: []*sandbox{s}, settings: []string{"policy: {locked: [merge-locked, " + rule + "]}"}})
	client, images := s.mcpOverStdio(t), sampleImages(t)
	var schema jsonschema.Schema
	for tool, err := range client.Tools(t.Context(), nil) {
		if noError(t, err); tool.Name == "sandbox_file_editor" {
			text, _ := json.Marshal(tool.OutputSchema)
			noError(t, json.Unmarshal(text, &schema))
		}
	}
	output, err := schema.Resolve(nil)
	noError(t, err)
	shows := func(mediaType, content string) {
		t.Helper()
		s.put(t, "shot", content)
		got, err := client.CallTool(t.Context(), &mcp.CallToolParams{Name: "sandbox_file_editor", Arguments: input{"command": "view", "path": s.path("shot")}})
		noError(t, err)
		shown, ok := got.Content[len(got.Content)-1].(*mcp.ImageContent)
		if !ok || shown.MIMEType != mediaType || string(shown.Data) != content {
			t.Fatalf("a view of %s gave %s", mediaType, brief(got.Content[0]))
		}
		noError(t, output.Validate(got.StructuredContent))
		lacks(t, "the structured content", brief(got.StructuredContent), "data_base64")
		contains(t, "the HTTP reply", string(s.edit(t, "view", "shot", input{}).ok(t).body),
			`"image":{"media_type":"`+mediaType+`","data_base64":"`+base64.StdEncoding.EncodeToString([]byte(content))+`"}`)
	}
	for mediaType, content := range images {
		shows(mediaType, content)
	}
	largest := images["image/png"] + strings.Repeat("\x00", 3<<20-len(images["image/png"]))
	shows("image/png", largest)
	s.put(t, "shot", largest+"\x00")
	s.edit(t, "view", "shot", input{}).refused(t, http.StatusRequestEntityTooLarge, "over 3 MiB")

	s.put(t, "text.gif", "GIF89a is a format\n")
	contains(t, "a text", s.edit(t, "view", "text.gif", input{}).ok(t).Output, "is a format")
	s.put(t, "noise.png", "\x00\x01")
	s.edit(t, "view", "noise.png", input{}).refused(t, http.StatusBadRequest, "binary file")

	writeFile(t, s.path(".env"), images["image/png"])
	noError(t, os.Symlink(".env", s.path("link.png")))
	for _, name := range []string{".env", "link.png"} {
		s.edit(t, "view", name, input{}).denied(t, "no_secrets")
	}
}

func TestStrandsAgentSeesAnImage(t *testing.T) {
	t.Parallel()
	s := onLocal(t)
	w := serveWays(t, s).mcp
	s.put(t, "shot.png", sampleImages(t)["image/png"])
	view := sdkStep{"sandbox_file_editor", input{"command": "view", "path": s.path("shot.png")}}
	seen := w.sdk(t).do(t, sdkCall{Method: "agent", Steps: []sdkStep{view}}).Value.Seen
	contains(t, "what the model saw", strings.Join(seen, "\n"), "is an image (image/png", "imageBlock")
}
