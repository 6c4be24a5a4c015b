package openapi

import (
	"cmp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"queqiao/pkg/openapi/document"
	"queqiao/services/toolrunner/source"
)

// keyPlace returns where the document wants an operation's API key. It is zero, for the header in the
// server's settings, when those name one or the document does not say.
func (r *reader) keyPlace(op *operation, node *document.Node, parameters []*document.Node) source.KeyPlace {
	takesDefault := func(parameter *document.Node) bool {
		return placeOf(parameter) == inHeader && strings.EqualFold(parameter.Get("name").Text(), source.DefaultKeyHeader)
	}
	if key := r.server.GetAuth().GetApiKey(); key == nil || key.GetHeader() != "" || slices.ContainsFunc(parameters, takesDefault) {
		return source.KeyPlace{}
	}
	root := r.Root()
	declared := cmp.Or(root.Get("components").Get("securitySchemes"), root.Get("securityDefinitions"))
	var places []source.KeyPlace
	consider := func(scheme *document.Node) {
		if place := r.placeIn(scheme); place != (source.KeyPlace{}) && !r.isGiven(op, place) {
			places = append(places, place)
		}
	}
	for _, requirement := range cmp.Or(node.Get("security"), root.Get("security")).Elements() {
		r.spend(0)
		for name := range requirement.Members() {
			if !r.spend(len(name) + entryWork) {
				return source.KeyPlace{}
			}
			consider(declared.Get(name))
		}
	}
	// Many documents declare a scheme, and leave out which operations need it.
	if len(places) == 0 {
		for _, scheme := range declared.Members() {
			if !r.spend(entryWork) {
				return source.KeyPlace{}
			}
			consider(scheme)
		}
	}
	if len(places) == 0 {
		return source.KeyPlace{}
	}
	return slices.MinFunc(places, func(a, b source.KeyPlace) int { return cmp.Compare(rank(a), rank(b)) })
}

// placeIn returns zero for a security scheme that takes no key.
func (r *reader) placeIn(given *document.Node) source.KeyPlace {
	scheme, _ := r.Resolve(given) // one that leads nowhere takes none
	kind, name := scheme.Get("type").Text(), document.Clip(scheme.Get("name").Text(), maxNameRunes)
	switch place := placeOf(scheme); {
	case strings.EqualFold(kind, "http") && strings.EqualFold(scheme.Get("scheme").Text(), "bearer"):
		return source.KeyPlace{Header: "Authorization", Prefix: "Bearer"}
	case !strings.EqualFold(kind, "apiKey"):
	case place == inQuery:
		return source.KeyPlace{Query: name}
	case !httpguts.ValidHeaderFieldName(name):
	case place == inCookie:
		return source.KeyPlace{Cookie: name}
	case place == inHeader && (!containsFold(ownHeaders, name) || strings.EqualFold(name, "Authorization")):
		return source.KeyPlace{Header: name}
	}
	return source.KeyPlace{}
}

// isGiven reports a place that the server's other settings fill, as they must when an API takes two keys.
func (r *reader) isGiven(op *operation, place source.KeyPlace) bool {
	return op.fixed.Has(place.Query) && place.Query != "" || op.cookies.Has(place.Cookie) ||
		!strings.EqualFold(place.Header, source.DefaultKeyHeader) && r.givenHeader(place.Header) != ""
}

// rank puts a query late because servers log it, and a cookie last because it is usually a browser's session.
func rank(place source.KeyPlace) int {
	return slices.Index([]bool{
		strings.EqualFold(place.Header, source.DefaultKeyHeader), place.Header != "" && place.Prefix == "", place.Header != "", place.Query != "", true,
	}, true)
}

// givenHeader returns the value that the server's settings give a header, or "".
func (r *reader) givenHeader(name string) string {
	for given, value := range r.server.GetHeaders() {
		if r.spend(0) && strings.EqualFold(given, name) {
			return value
		}
	}
	return ""
}

func containsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}
