package openapi

import (
	"net/url"
	"testing"

	"queqiao/pkg/openapi/document"
)

func TestAServersMistakesAboutItsOwnAddressAreMended(t *testing.T) {
	for _, c := range []struct{ from, declared, want string }{
		{"http://nas.test:81/doc?key=k", "servers: [{url: 'http://localhost:8080/api'}]", "http://nas.test:81/api"},
		{"https://shop.test/doc", "servers: [{url: 'http://shop.test/api'}]", "https://shop.test/api"},
		{"http://localhost:8000/doc", "servers: [{url: 'http://localhost:9000'}]", "http://localhost:9000"},
		{"https://docs.test/doc", "{host: api.test, basePath: v1, schemes: [http, https]}", "https://api.test/v1"},
		{"http://api.test/doc", "{host: api.test, schemes: [https]}", "http://api.test/"},
		{"https://api.test/v1/doc?key=k", "{}", "https://api.test/"},
	} {
		address, _ := url.Parse(c.from)
		documents, err := document.Read([]byte("---\n"+c.declared), address, nil)
		if err != nil {
			t.Fatal(err)
		}
		r := &reader{Set: documents, address: address}
		expect(t, r.baseOf(r.Root()).String(), c.want)
	}
}
