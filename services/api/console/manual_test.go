package console_test

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"
)

func TestTheGuidesFollowTheConsolesLanguage(t *testing.T) {
	t.Parallel()
	ann := newSite(t).owner("ann@example.com")
	ann.open("/manual/zh/fleet.md").shows("Run a fleet")
	ann.language = "zh-CN"
	ann.open("/manual/guides/fleet.md").shows("批量管理设备")
	ann.open("/manual/groups.md").shows("Groups")
	for _, address := range []string{"/manual/docs.go", "/manual/guides", "/manual/", "/manual/none.md", "/manual/..%2fREADME.md"} {
		if status := ann.request(http.MethodGet, address, nil).status; status != http.StatusNotFound {
			t.Errorf("%s = %d", address, status)
		}
	}
}

func TestEveryLinkFromTheGuidesLeadsToItsHeading(t *testing.T) {
	t.Parallel()
	ann := newSite(t).owner("ann@example.com")
	for _, ann.language = range []string{"en", "zh-CN"} {
		pages := map[string]*page{}
		var visit func(from string, target *url.URL)
		visit = func(from string, target *url.URL) {
			p, seen := pages[target.Path]
			if !seen {
				p = ann.request(http.MethodGet, target.Path, nil)
				pages[target.Path] = p
			}
			headings := elements(p.root, "h1", "h2", "h3", "h4")
			named := slices.ContainsFunc(headings, func(h *html.Node) bool { return valueOf(h, "id") == target.Fragment })
			translated := p.address != target.Path // it opens at its top
			if p.status != http.StatusOK || target.Fragment != "" && !named && !translated {
				t.Errorf("%s links to %s#%s, which is not there", from, target.Path, target.Fragment)
			}
			if seen || !strings.HasSuffix(target.Path, ".md") || p.status != http.StatusOK {
				return
			}
			here := must(url.Parse(p.address)).in(t)
			for _, link := range elements(elements(p.root, "article")[0], "a", "img") {
				if next := must(here.Parse(valueOf(link, "href") + valueOf(link, "src"))).in(t); !next.IsAbs() {
					visit(p.address, next)
				}
			}
		}
		visit("the navigation", &url.URL{Path: "/manual/guides/README.md"})
		if len(pages) < 20 {
			t.Errorf("only %d pages were found", len(pages))
		}
	}
}
