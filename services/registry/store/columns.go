package store

import (
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// Encode returns a message as a bytea column holds it, and nil for an empty one.
// Equal messages give equal bytes.
func Encode(m proto.Message) ([]byte, error) {
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(m)
	if len(data) == 0 {
		return nil, err
	}
	return data, err
}

// Decode reads what Encode returned. An empty column gives a nil message.
func Decode[T any, M interface {
	*T
	proto.Message
}](data []byte) (M, error) {
	if len(data) == 0 {
		return nil, nil
	}
	m := M(new(T))
	if err := proto.Unmarshal(data, m); err != nil {
		return nil, fmt.Errorf("decode a stored %T: %w", m, err)
	}
	return m, nil
}

// Timestamp converts a nullable column.
func Timestamp(t *time.Time) *timestamppb.Timestamp {
	if t == nil {
		return nil
	}
	return timestamppb.New(*t)
}

// OrEmpty converts a nullable column.
func OrEmpty(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}

// OrNull is the reverse of OrEmpty.
func OrNull(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// Fold returns texts as a folded_* column holds them, and a search as it is compared with one.
func Fold(texts ...string) string {
	return strings.ToLower(strings.TrimSpace(strings.Join(texts, "\n")))
}

// Text makes what a peer said fit for a text column, which refuses NUL and broken UTF-8.
func Text(said string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(said, "\uFFFD"), "\x00", "")
}
