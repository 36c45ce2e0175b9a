// Package dashboard holds the web page that shows a running process. Its files are served as they are
// written, and take all that they show from the API.
package dashboard

import (
	"embed"
	"net/http"
	"path"
)

//go:embed index.html assets
var files embed.FS

// policy admits nothing from elsewhere, and has the browser refuse any text that a script offers as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// mediaTypes are not left to the system's tables, since a browser refuses a module of the wrong type.
var mediaTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml",
}

// ServePage answers with the page.
func ServePage(w http.ResponseWriter, r *http.Request) { serve(w, r, "index.html") }

// ServeAsset answers with the script, style sheet or image that the path's {name} gives.
func ServeAsset(w http.ResponseWriter, r *http.Request) { serve(w, r, "assets/"+r.PathValue("name")) }

func serve(w http.ResponseWriter, r *http.Request, name string) {
	content, err := files.ReadFile(name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", mediaTypes[path.Ext(name)])
	w.Header().Set("Content-Security-Policy", policy)
	_, _ = w.Write(content) // fails only if the client has gone
}
