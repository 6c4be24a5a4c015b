package httpcall

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"io"
	"regexp"
	"slices"
	"strings"

	"codeberg.org/readeck/go-readability/v2/render"
	"golang.org/x/net/html"
)

const (
	// maxPageBytes is above nearly all pages. A parsed one takes up to 40 times its size.
	maxPageBytes = 4 << 20

	pageIsCut = "\n\n[Only the first 4 MiB of the page were read.]"
	noText    = "The request succeeded, and the page has no text."
)

var (
	// hasTags tells a page from the plain text that many frameworks also call text/html.
	hasTags = regexp.MustCompile(`(?i)<(!doctype html|html|body|p|div|br|h[1-6]|table|[uo]l|span|pre)[\s/>]`)
)

// readable returns the text of a page or a feed, and false for any other reply.
func (r Reply) readable() (string, bool) {
	if text, isFeed := feedText(r.Body); isFeed {
		return text, true
	}
	page := r.Body[:min(len(r.Body), maxPageBytes)]
	if r.MediaType != "text/html" && r.MediaType != "application/xhtml+xml" || !hasTags.Match(page) {
		return "", false
	}
	text := cmp.Or(pageText(string(page)), noText)
	if len(page) < len(r.Body) {
		text += pageIsCut
	}
	return text, true
}

// pageText returns a page's title and visible text, without its menus. It does not guess at a main article,
// since that would drop the figures of a status page. HTML that nests too deeply to parse comes back as it is.
func pageText(source string) string {
	page, err := html.Parse(strings.NewReader(source))
	if err != nil {
		return source
	}
	var title string
	for _, n := range slices.Collect(page.Descendants()) {
		switch {
		case n.Type != html.ElementNode:
		case n.Data == "title" && n.Namespace == "" && n.FirstChild != nil:
			title = cmp.Or(title, strings.TrimSpace(n.FirstChild.Data))
		case isUnread(n):
			n.Parent.RemoveChild(n)
		}
	}
	var lines []string
	for line := range strings.Lines(render.InnerText(page)) {
		if strings.TrimSpace(line) != "" {
			lines = append(lines, strings.Trim(line, "\t\n"))
		}
	}
	if title != "" && (len(lines) == 0 || lines[0] != title) {
		lines = slices.Insert(lines, 0, title)
	}
	return strings.Join(lines, "\n")
}

func isUnread(n *html.Node) bool {
	if n.Data == "option" { // the others would read as a device's setting too
		return !slices.ContainsFunc(n.Attr, func(a html.Attribute) bool { return a.Key == "selected" })
	}
	return n.Data == "nav" || n.Data == "noscript" || n.Data == "template" ||
		slices.ContainsFunc(n.Attr, func(a html.Attribute) bool { return a.Key == "hidden" || a.Key == "role" && a.Val == "navigation" })
}

// A feedPart is an RSS or Atom document, channel or item. Lists stand where extensions use the same name.
type feedPart struct {
	Title     []feedField `xml:"title"`
	Link      []feedField `xml:"link"`
	Enclosure []feedField `xml:"enclosure"`

	PubDate   string `xml:"pubDate"`
	Published string `xml:"published"`
	Updated   string `xml:"updated"`
	Date      string `xml:"date"`

	Description []feedField `xml:"description"`
	Summary     []feedField `xml:"summary"`
	Content     []feedField `xml:"content"`
	Encoded     []feedField `xml:"encoded"`

	Channel []feedPart `xml:"channel"`
	Items   []feedPart `xml:"item"`
	Entries []feedPart `xml:"entry"`
}

type feedField struct {
	Text   string `xml:",chardata"`
	Markup string `xml:",innerxml"`
	Type   string `xml:"type,attr"`
	Rel    string `xml:"rel,attr"`
	Href   string `xml:"href,attr"`
	URL    string `xml:"url,attr"`
}

// feedText returns each item's title, date, summary and addresses. A feed that is malformed or has no item is not read.
func feedText(body []byte) (text string, isFeed bool) {
	if len(body) > maxPageBytes || !bytes.HasPrefix(bytes.TrimSpace(body), []byte("<")) {
		return "", false
	}
	decoder := xml.NewDecoder(bytes.NewReader(body))
	decoder.Strict, decoder.Entity = false, xml.HTMLEntity
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	var root xml.StartElement
	for root.Name.Local == "" {
		token, err := decoder.Token()
		if err != nil {
			return "", false
		}
		root, _ = token.(xml.StartElement)
	}
	var feed feedPart
	if !slices.Contains([]string{"rss", "feed", "RDF"}, root.Name.Local) || decoder.DecodeElement(&feed, &root) != nil {
		return "", false
	}
	var titles, items []string
	for _, part := range append(feed.Channel, feed) {
		titles = append(titles, firstText(part.Title, false))
		for _, item := range slices.Concat(part.Items, part.Entries) {
			items = append(items, item.text())
		}
	}
	return strings.TrimSpace(cmp.Or(titles...) + "\n\n" + strings.Join(items, "\n\n")), len(items) > 0
}

func (p feedPart) text() string {
	lines := []string{
		firstText(p.Title, false), strings.TrimSpace(cmp.Or(p.PubDate, p.Published, p.Updated, p.Date)),
		firstText(slices.Concat(p.Description, p.Summary, p.Content, p.Encoded), true),
	}
	for _, link := range slices.Concat(p.Link, p.Enclosure) {
		if link.Rel == "" || link.Rel == "alternate" || link.Rel == "enclosure" {
			lines = append(lines, strings.TrimSpace(cmp.Or(link.Href, link.URL, link.Text)))
		}
	}
	return strings.Join(slices.Compact(slices.DeleteFunc(lines, func(line string) bool { return line == "" })), "\n")
}

// firstText returns the first field that has any text. mayBeHTML is for a field that does not give its type.
func firstText(fields []feedField, mayBeHTML bool) string {
	for _, field := range fields {
		text := strings.TrimSpace(field.Text)
		if field.Type == "xhtml" {
			text = pageText(field.Markup)
		} else if field.Type == "html" || field.Type == "" && mayBeHTML {
			text = pageText(cmp.Or(text, field.Markup))
		}
		if text != "" {
			return text
		}
	}
	return ""
}
