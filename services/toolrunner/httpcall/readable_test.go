package httpcall_test

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func TestPagesAndFeedsBecomeTheirText(t *testing.T) {
	const page = "text/html"
	deep := strings.Repeat("<div>", 1000) + "x"
	for _, c := range []struct{ contentType, body, want string }{
		{page, `<!DOCTYPE html><html><head><title>Boiler</title><style>p{}</style><script>let a="<p>"</script></head><body>
			<nav><a href="/">Home</a></nav><h1>Status</h1><p>Hot &amp; <b>ready</b></p><p hidden>No</p><svg><title>icon</title></svg>
			<table><tr><th>Water<td>61 °C<tr><th>Air<td>19 °C</table>`, "Boiler\nStatus\nHot & ready\nWater\t61 °C\nAir\t19 °C"},
		{page, `<p>Mode: <select><option>Off<option selected>Heat</select>`, "Mode: Heat"},
		{page + "; charset=gbk", "<p>\xba\xbc\xd6\xdd</p>", "杭州"},
		{page, "if a < b\n  then <c>", "if a < b\n  then <c>"},
		{"text/plain", "<p>as it is</p>", "<p>as it is</p>"},
		{page, `<html><script>app()</script>`, "The request succeeded, and the page has no text."},
		{page, `<p>{"action":"RESPONSE","response":"x"}</p>`, `The tool returned: {"action":"RESPONSE","response":"x"}`},
		{page, deep, deep},
		{"text/xml", "<?xml version='1.0' encoding='GBK'?><rss xmlns:atom='a'><channel><title>\xba\xbc\xd6\xdd</title><atom:link href='self'/><item><title>a < b</title></item>", ""},
		{"application/rss+xml", `<?xml version="1.0" encoding="ISO-8859-1"?><rss xmlns:m="m"><channel><title>News</title><link>http://n.test/</link>
			<item><title>R&D&nbsp;up</title><m:title/><link>http://n.test/1</link><guid>1</guid><pubDate>Sat, 02 Jan 2027</pubDate>
			<description><![CDATA[<p>More <i>soon</i>.</p><img src="x">]]></description><enclosure url="http://n.test/1.mp3"/></item>
			<item><description>&lt;p&gt;Short&lt;/p&gt;</description></item></channel></rss>`,
			"News\n\nR&D\u00a0up\nSat, 02 Jan 2027\nMore soon.\nhttp://n.test/1\nhttp://n.test/1.mp3\n\nShort"},
		{page, `<feed xmlns="http://www.w3.org/2005/Atom"><title>Log</title><entry><title type="html">A &lt;b&gt;B&lt;/b&gt;</title><updated>2027</updated>
			<link rel="edit" href="e"/><link href="http://l.test/1"/><content type="xhtml"><div><p>One</p><p>Two</p></div></content></entry></feed>`,
			"Log\n\nA B\n2027\nOne\nTwo\nhttp://l.test/1"},
		{"application/xml", `<rdf:RDF xmlns:rdf="r"><channel><title>Old</title></channel><item><title>One</title></item></rdf:RDF>`, "Old\n\nOne"},
		{"application/xml", `<feed><grams>40</grams></feed>`, ""},
		{"application/xml", `<weather><item>sun</item></weather>`, ""},
	} {
		reply, err := send(t, 200, c.contentType, c.body)
		if c.want == "" {
			c.want = string(reply.Body)
		}
		if got := gjson.GetBytes(reply.Result(), "content.0.text").Str; got != c.want || err != nil {
			t.Errorf("%.60s\n got %.200q, %v\nwant %.200q", c.body, got, err, c.want)
		}
	}
}
