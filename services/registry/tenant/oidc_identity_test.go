package tenant

import (
	"encoding/json"
	"testing"
)

func TestClaimsHoldARole(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		claims, path, role string
		want               bool
	}{
		{`{"realm_access":{"roles":["user","boss"]}}`, "realm_access.roles", "boss", true},
		{`{"realm_access":{"roles":["bossy"]}}`, "realm_access.roles", "boss", false},
		{`{"resource_access":{"my.app":{"roles":["boss"]}}}`, "resource_access.my.app.roles", "boss", true},
		{`{"https://example.com/roles":["boss"]}`, "https://example.com/roles", "boss", true},
		{`{"roles":{"boss":{}}}`, "roles", "boss", true},
		{`{"role":"boss"}`, "role", "boss", true},
		{`{"is_admin":true}`, "is_admin", "true", true},
		{`{"is_admin":false}`, "is_admin", "true", false},
		{`{"roles":[["boss"],{"boss":1}]}`, "roles", "boss", false},
		{`{"realm_access":"boss"}`, "realm_access.roles", "boss", false},
	} {
		var c claims
		if err := json.Unmarshal([]byte(tc.claims), &c); err != nil {
			t.Fatal(err)
		}
		if got := c.holds(tc.path, tc.role); got != tc.want {
			t.Errorf("%s holds %q at %q = %v, want %v", tc.claims, tc.role, tc.path, got, tc.want)
		}
	}
}
