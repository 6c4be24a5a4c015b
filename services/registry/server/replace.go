package server

import (
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

// Replace is Check for settings that take the place of stored, and keep the secrets that they leave empty as an update does.
func Replace(stored, given *v1.Server) (Settings, error) {
	return edit(stored, &v1.UpdateServerRequest{Server: given, UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"*"}}})
}
