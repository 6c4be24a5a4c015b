package resource

import (
	"errors"

	"google.golang.org/protobuf/proto"

	"queqiao/services/registry/secret"
	"queqiao/services/registry/store"
)

// Split encodes settings for rows that are many and seldom hold a secret, so that most need no encryption.
// whole is what to seal, and is nil when shown has it all.
func Split(settings proto.Message) (shown, whole []byte, err error) {
	whole, wholeErr := store.Encode(settings)
	shown, shownErr := store.Encode(Public(settings))
	if string(whole) == string(shown) {
		whole = nil
	}
	return shown, whole, errors.Join(wholeErr, shownErr)
}

// Join reads what Split gave, and returns no nil without an error. With a nil sealed, it returns the Public settings.
func Join[T any, M interface {
	*T
	proto.Message
}](box *secret.Box, id string, shown, sealed []byte) (M, error) {
	if sealed == nil && len(shown) > 0 {
		return store.Decode[T, M](shown)
	}
	return Open[T, M](box, id, sealed)
}

// JoinToShow is Join, but leaves out secrets that cannot be decrypted. A row must be listed for its owner to see why it fails, and delete it.
func JoinToShow[T any, M interface {
	*T
	proto.Message
}](box *secret.Box, id string, shown, sealed []byte) (M, error) {
	settings, err := Join[T, M](box, id, shown, sealed)
	if secret.IsUnreadable(err) {
		return Join[T, M](box, id, shown, nil)
	}
	return settings, err
}
