package dockerapi

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/distribution/reference"
	"github.com/docker/docker/api/types/image"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/web"
)

// inspectImage describes the image of one of the caller's sandboxes, by its name alone.
// Clients such as docker-py follow a container's image id to this route.
func (s *Server) inspectImage(w http.ResponseWriter, r *http.Request, caller *gateway.Caller) error {
	// An image's name may hold slashes, so the route's pattern cannot match what follows it.
	ref, ok := strings.CutSuffix(r.PathValue("rest"), "/json")
	if !ok {
		return s.refuse(w, r, caller)
	}
	for _, c := range caller.Containers(r.Context()) {
		found := describeImage(c)
		if ref == imageName(c) || slices.Contains(found.RepoTags, ref) || abbreviates(ref, found.ID) {
			found.Created = s.started.UTC().Format(time.RFC3339Nano)
			return web.WriteJSON(w, http.StatusOK, found)
		}
	}
	return fault.New(fault.NotFound, "No such image: %.200s", ref)
}

func describeImage(c gateway.Container) image.InspectResponse {
	found := image.InspectResponse{ID: imageID(c), RepoTags: []string{}, RepoDigests: []string{}, Os: "linux", Architecture: runtime.GOARCH}
	// A container that was run from an image's id has neither a tag nor a digest.
	switch name, _ := reference.ParseAnyReference(imageName(c)); name := name.(type) {
	case reference.Canonical:
		found.RepoDigests = []string{reference.FamiliarString(name)}
	case reference.Named:
		found.RepoTags = []string{reference.FamiliarString(reference.TagNameOnly(name))}
	}
	return found
}

func imageName(c gateway.Container) string { return cmp.Or(c.Image, "sandgate/"+c.Backend) }

// imageID has the form of an engine's id, but is a hash of the name: most backends have no image.
func imageID(c gateway.Container) string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(imageName(c))))
}

// abbreviates reports whether ref is the start of id, with or without the name of the hash.
func abbreviates(ref, id string) bool {
	digits := strings.TrimPrefix(ref, "sha256:")
	return digits != "" && strings.HasPrefix(id, "sha256:"+digits)
}
