package rest

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"google.golang.org/grpc"

	"queqiao/pkg/upload"
)

// A kindRegistry knows every token, and accepts every call.
type kindRegistry struct{ grpc.ClientConnInterface }

func (kindRegistry) Invoke(context.Context, string, any, any, ...grpc.CallOption) error { return nil }

func TestABodyIsChargedForItsValuesButNotForPunctuationInText(t *testing.T) {
	t.Parallel()
	api, err := New(kindRegistry{})
	if err != nil {
		t.Fatal(err)
	}
	flood := strings.Repeat("{},", 400_000) + "{}"
	for body, want := range map[string]int{
		`{"config":{"endpoints":[` + flood + `]}}`: http.StatusRequestEntityTooLarge,
		`{"text":"\"` + flood + `\\"}`:             http.StatusOK,
	} {
		w := httptest.NewRecorder()
		upload.Meter(api).ServeHTTP(w, httptest.NewRequest(http.MethodPost, Pattern+"config:import", strings.NewReader(body)))
		if w.Code != want {
			t.Errorf("%.30s… = %d %s, want %d", body, w.Code, w.Body, want)
		}
	}
}
