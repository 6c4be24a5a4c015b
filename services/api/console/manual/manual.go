// Package manual shows the guides and the pages that they link to, from the binary.
package manual

import (
	"context"
	"io/fs"
	"path"
	"strings"

	"github.com/a-h/templ"

	"queqiao/docs"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

// root stands for the folder docs, so that the pages' relative links work as they are.
const root = "/manual/"

// attachments are the types of the files other than pages.
var attachments = map[string]string{".png": "image/png", ".json": "application/json"}

// Mount adds the package's pages to router.
func Mount(router *web.Router) { router.Private("GET "+root+"{name...}", show) }

func show(ctx context.Context, r *web.Request) error {
	name := r.Path("name")
	source, err := fs.ReadFile(docs.Files, name)
	contentType := attachments[path.Ext(name)]
	switch {
	case err != nil, contentType == "" && path.Ext(name) != ".md":
		return web.NotFound.New()
	case contentType != "":
		r.Writer.Header().Set("Content-Type", contentType)
		_, err = r.Writer.Write(source)
		return err
	}
	if translated := inReadersLanguage(ctx, name); translated != name {
		return r.Redirect(root + translated)
	}
	title, html, err := render(name, source)
	if err != nil {
		return err
	}
	frame := ui.Page{Title: title, Section: ui.GuidesPath, Narrow: true, Personal: true}
	if path.Base(name) != path.Base(ui.GuidesPath) {
		frame.Back = ui.GuidesLink(ctx)
	}
	language := tr.English
	if strings.HasPrefix(name, "zh/") {
		language = tr.Chinese
	}
	return r.Page(ctx, frame, article(language, templ.Raw(html)))
}

// inReadersLanguage returns a guide's name in the console's language, and any other page's as it is.
func inReadersLanguage(ctx context.Context, name string) string {
	file := path.Base(name)
	en, zh := "guides/"+file, "zh/"+file
	if _, err := fs.Stat(docs.Files, en); err != nil || name != en && name != zh {
		return name
	}
	return tr.Pick(ctx, en, zh)
}
