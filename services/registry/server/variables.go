package server

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/variable"
	"queqiao/services/registry/access"
	"queqiao/services/registry/secret"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

var (
	variablesNotShared = &cause.Kind{
		Code: "variables_not_shared", Status: codes.InvalidArgument,
		EN: "A server in the marketplace cannot use ${%s}, because a subscriber's values fill nothing in a publisher's settings or pins.",
		ZH: "市场中的服务不能使用 ${%s}，因为订阅者的值不会填入发布者的设置或固定参数。",
	}
	secretsForAdmins = &cause.Kind{
		Code: "secrets_for_admins", Status: codes.PermissionDenied,
		EN: "In an admin's tenant, only a server that an admin set up may use ${%s}. Otherwise anyone could send themselves an endpoint's secrets.",
		ZH: "在管理员的租户中，只有管理员设置的服务才能使用 ${%s}，否则任何人都能把接入点的机密变量发给自己。",
	}
)

// checkShareable refuses a server that would take values from its subscribers' endpoints.
func checkShareable(s *v1.Server) error {
	if names := slices.Concat(variable.ServerNeeds(s), variable.NeedsOf(slices.Collect(maps.Values(s.GetPin()))...)); len(names) > 0 {
		return variablesNotShared.New(names[0])
	}
	return nil
}

// keepShareable is checkShareable for an edit, which it refuses only while the server is published.
func keepShareable(ctx context.Context, tx *store.Store, serverID string, after *v1.Server) error {
	refusal := checkShareable(after)
	if refusal == nil {
		return nil
	}
	if publication, err := tx.Publication(ctx, serverID); err != nil || !publication.Published {
		return err
	}
	return refusal
}

// checkSecretsTrust keeps endpoints' secrets write-only for a member who is no admin. s is a server whose address such a member chose.
func checkSecretsTrust(ctx context.Context, tenant db.Tenant, s *v1.Server) error {
	if !tenant.Trusted || !access.From(ctx).PublicOnly {
		return nil
	}
	for _, name := range variable.ServerNeeds(s) {
		if strings.HasPrefix(name, variable.Secrets) {
			return secretsForAdmins.New(name)
		}
	}
	return nil
}

// ShapeCatalog gives a catalog its server's pins, and the names of the values that its settings use.
// It reports false if the server can no longer be called.
func ShapeCatalog(ctx context.Context, st *store.Store, catalog *clusterv1.Catalog) (bool, error) {
	rows, err := st.EnabledSources(ctx, []string{catalog.GetServerId()})
	if err != nil || len(rows) == 0 {
		return false, err
	}
	s, err := Resolve(st, rows[0])
	if secret.IsUnreadable(err) { // which the server's status tells
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("open the settings of %s: %w", rows[0].ID, err)
	}
	if rows[0].SourceID == rows[0].ID {
		catalog.Pin = s.GetPin()
	} else {
		catalog.PublisherPin = s.GetPin()
	}
	if catalog.Needs = variable.ServerNeeds(s); rows[0].Trusted {
		catalog.AdminNeeds = variable.Steering(s)
	}
	return true, nil
}
