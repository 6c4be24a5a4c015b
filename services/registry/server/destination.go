package server

import (
	"strings"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

// Destination returns a text that changes when a server's requests, and so its credentials,
// may go to another origin.
func Destination(s *v1.Server) string {
	parts := []string{origin(s.GetUrl()), origin(s.GetOpenapi().GetBaseUrl())}
	if s.GetOpenapi().GetBaseUrl() == "" {
		parts = append(parts, s.GetOpenapi().GetDocument()) // it names its own host
	}
	return strings.Join(parts, " ")
}
