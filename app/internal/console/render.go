package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	"sluice/app/internal/backtest"
)

var (
	//go:embed templates
	templateFiles embed.FS
	//go:embed assets/console.css
	stylesheet string
	//go:embed assets/console.js
	script string
)

var assets = map[string]string{"console.css": stylesheet, "console.js": script}

// assetsVersion is in the assets' addresses, so browsers may keep them for good.
var assetsVersion = sync.OnceValue(func() string { return base64.RawURLEncoding.EncodeToString(digest(stylesheet + script)[:6]) })

func digest(text string) []byte {
	sum := sha256.Sum256([]byte(text))
	return sum[:]
}

// templates has each page with the parts that all share. Commands that draw nothing never parse them.
var templates = sync.OnceValue(func() map[string]*template.Template {
	shared := template.Must(template.New("").Funcs(functions).ParseFS(templateFiles, "templates/shared/*.html"))
	files, _ := fs.Glob(templateFiles, "templates/*.html") // the pattern is valid
	all := map[string]*template.Template{}
	for _, file := range files {
		own := template.Must(template.Must(shared.Clone()).ParseFS(templateFiles, file))
		all[strings.TrimSuffix(path.Base(file), ".html")] = own.Lookup(path.Base(file))
	}
	return all
})

func execute(name string, data any) ([]byte, error) {
	var page bytes.Buffer
	err := templates()[name].Execute(&page, data)
	return page.Bytes(), err
}

func (c Console) render(w http.ResponseWriter, status int, name string, data any) {
	page, err := execute(name, data)
	if err != nil {
		c.Log.Error("rendering a page failed", "page", name, "error", err)
		http.Error(w, "This page cannot be drawn; Sluice's log says why.", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = w.Write(page) // a browser that has gone cannot be told
}

func serveAsset(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	content, ok := assets[name]
	if !ok {
		http.NotFound(w, r)
		return
	}
	if r.URL.Query().Get("v") == assetsVersion() {
		w.Header().Set("Cache-Control", "private, max-age=31536000, immutable")
	}
	http.ServeContent(w, r, name, time.Time{}, strings.NewReader(content))
}

// standalonePolicy is for a page that holds the stylesheet, and loads nothing.
func standalonePolicy() string {
	return "default-src 'none'; img-src data:; base-uri 'none'; form-action 'self'; style-src 'sha256-" +
		base64.StdEncoding.EncodeToString(digest(stylesheet)) + "'"
}

// Report returns a backtest as one HTML file that needs no other. The names are those of the rules' files.
func Report(e *backtest.Evaluation, name, against string) ([]byte, error) {
	return execute("report", struct {
		Name, Policy string
		Result       *evaluation
	}{name, standalonePolicy(), newEvaluation(e, against)})
}
