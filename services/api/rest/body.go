package rest

import (
	"net/http"

	"google.golang.org/grpc/metadata"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/upload"
)

// maxBodyBytes holds the largest API document, escaped.
const maxBodyBytes = 48 << 20

// A jsonBody ends at maxBodyBytes, and is also charged for each of its values.
type jsonBody struct {
	*upload.Body
	read  int
	parts rawjson.PartCounter
}

func (b *jsonBody) Read(p []byte) (int, error) {
	n, err := b.Body.Read(p)
	b.read += n
	_ = b.Charge(b.parts.Count(p[:n]) * upload.PartBytes) // a failure is the refusal below
	if refusal := b.refusal(); refusal != nil {
		return 0, refusal
	}
	return n, err
}

func (b *jsonBody) refusal() error {
	if b.read > maxBodyBytes {
		return bodyTooLarge.New(maxBodyBytes >> 20)
	}
	return b.Refusal()
}

// identify returns the request's user, or else the registry's refusal of its token.
func (h *handler) identify(r *http.Request) (string, error) {
	ctx := metadata.AppendToOutgoingContext(r.Context(), "authorization", r.Header.Get("Authorization"))
	user, err := h.accounts.GetMe(ctx, &v1.GetMeRequest{})
	return user.GetId(), err
}
