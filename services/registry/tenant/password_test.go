package tenant

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
)

func TestMatches(t *testing.T) {
	t.Parallel()
	h := newPasswordHasher()
	hash, err := h.Hash(t.Context(), "password", "鹊桥 magpie 7")
	if err != nil {
		t.Fatal(err)
	}
	for _, tc := range []struct {
		name, hash, password string
		want                 bool
	}{
		{"same", hash, "鹊桥 magpie 7", true},
		{"typed full-width", hash, "鹊桥 ｍａｇｐｉｅ ７", true},
		{"another", hash, "鹊桥 magpie 8", false},
		{"no password stored", "", "", false},
	} {
		if got, err := h.Matches(t.Context(), tc.hash, tc.password); got != tc.want || err != nil {
			t.Errorf("%s: Matches = %v, %v; want %v", tc.name, got, err, tc.want)
		}
	}
}

func TestHashRefusesBadLengths(t *testing.T) {
	t.Parallel()
	for _, password := range []string{"", "七个汉字还不够", strings.Repeat("x", maxPasswordBytes+1)} {
		if _, err := newPasswordHasher().Hash(t.Context(), "password", password); !badPasswordLength.Is(err) {
			t.Errorf("Hash of %d bytes = %v, want %s", len(password), err, badPasswordLength.Code)
		}
	}
}

func TestFullQueueRefusesAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newPasswordHasher()
		for range maxRunningHashes {
			h.running <- struct{}{}
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		for range maxPendingHashes {
			go func() { _, _ = h.Matches(ctx, "", "waiting") }()
		}
		synctest.Wait()
		if _, err := h.Matches(ctx, "", "one too many"); !signInBusy.Is(err) {
			t.Errorf("Matches = %v, want %s", err, signInBusy.Code)
		}
	})
}
