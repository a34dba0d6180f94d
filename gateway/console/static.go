package console

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"io/fs"
	"net/http"
)

//go:embed static
var staticFiles embed.FS

// serveStatic serves the stylesheet, the script and the icon, which the sign-in page needs too.
func serveStatic(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	http.ServeFileFS(w, r, staticFiles, "static/"+r.PathValue("file"))
}

// staticVersion changes whenever a static file does. It is in their addresses, so a browser can keep them for good.
func staticVersion() string {
	hash := sha256.New()
	files, _ := fs.Glob(staticFiles, "static/*") // Embedded files can always be read.
	for _, file := range files {
		content, _ := staticFiles.ReadFile(file)
		hash.Write(content)
	}
	return hex.EncodeToString(hash.Sum(nil)[:6])
}
