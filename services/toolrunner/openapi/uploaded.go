package openapi

import (
	"net/url"
	"sync"

	"queqiao/services/toolrunner/openapi/document"
)

// reading lets UploadedBase read one document at a time, since a tree can be a hundred times its text.
var reading sync.Mutex

// UploadedBase returns the address that gets the credentials of a server with this uploaded document
// and no base URL, so that the registry need not guess. It is "" unless the document's top level says.
func UploadedBase(text string) string {
	reading.Lock()
	defer reading.Unlock()
	documents, err := document.Read([]byte(text), nil, func(*url.URL) ([]byte, *url.URL, error) { return nil, nil, badURL.New() })
	if err != nil {
		return ""
	}
	r := &reader{Set: documents}
	if base := r.baseOf(r.Root()); base != nil {
		return base.String()
	}
	return ""
}
