package server

import (
	"context"
	"slices"

	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/redact"
	"queqiao/pkg/serverkind"
	"queqiao/services/registry/audit"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

var (
	dialInNotShared = &cause.Kind{
		Code: "dial_in_not_shared",
		EN:   "A dial-in server cannot be published.",
		ZH:   "拨入服务不能发布到市场。",
	}
	nothingToAskFor = &cause.Kind{
		Code: "sharing_needs_auth", Status: codes.InvalidArgument,
		EN: "Subscribers can bring their own credentials only to a server that has an authentication method.",
		ZH: "只有设置了认证方式的服务，才能让订阅者使用各自的凭据。",
	}
	keyInAddress = &cause.Kind{
		Code: "sharing_key_in_url", Status: codes.InvalidArgument,
		EN: "This server's address or a tool's path seems to hold a key of yours, which every subscriber's calls would carry. Move it to the authentication, or share your credentials.",
		ZH: "此服务的地址或某个工具的路径中似乎含有你的密钥，所有订阅者的调用都会带上它。请将它移到认证设置中，或改为共享你的凭据。",
	}
)

func hasKeyInAddress(s *v1.Server) bool {
	addresses := []string{s.GetUrl(), s.GetOpenapi().GetBaseUrl()}
	for _, tool := range s.GetHttpTools().GetTools() {
		addresses = append(addresses, tool.GetPath())
	}
	return slices.ContainsFunc(addresses, func(address string) bool { return len(redact.KeysInURL(address)) > 0 })
}

// CheckSharing returns why a server cannot be published with that choice of credentials, or nil.
// There is no default choice, since sharing one's credentials must be deliberate.
func CheckSharing(s *v1.Server, sharing v1.CredentialSharing) error {
	if serverkind.Of(s.GetKind()).DialsIn {
		return dialInNotShared.New()
	}
	switch sharing {
	case v1.CredentialSharing_CREDENTIAL_SHARING_SHARED:
		return nil
	case v1.CredentialSharing_CREDENTIAL_SHARING_PER_SUBSCRIBER:
		if s.GetAuth() == nil {
			return nothingToAskFor.New().On("sharing")
		}
		if hasKeyInAddress(s) {
			return keyInAddress.New().On("sharing")
		}
		return nil
	case v1.CredentialSharing_CREDENTIAL_SHARING_UNSPECIFIED:
		return resource.Missing(nil, "sharing")
	}
	return resource.UnknownValue(nil, "sharing")
}

// SetPublication stores how a server is shared, and tells its tenant's audit log what that changes.
func SetPublication(ctx context.Context, tx *store.Store, row db.Server, next db.SetPublicationParams) error {
	audit.Annotate(ctx, audit.Note{TenantIDs: []string{row.TenantID}, TargetID: row.ID, TargetName: row.Name, Changes: []*v1.Change{
		audit.Change("offered", row.Offered, next.Offered),
		audit.Change("published", row.Published, next.Published),
		audit.Change("sharing", v1.CredentialSharing(row.Sharing), v1.CredentialSharing(next.Sharing)),
	}})
	if next.Offered == row.Offered && next.Published == row.Published && next.Sharing == row.Sharing {
		return nil
	}
	next.ID = row.ID
	return tx.SetPublication(ctx, next)
}
