package tenant

import (
	"context"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/access"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

const (
	keyPrefix = "qqk_"
	// hintBytes of a key are stored in clear. They tell keys apart and leave 110 bits unknown.
	hintBytes = len(keyPrefix) + 4
	// maxKeys for each member keeps a tenant's list small.
	maxKeys = 100
)

var operatorKeyElsewhere = &cause.Kind{
	Code: "operator_key_elsewhere",
	EN:   "A key in this tenant must belong to one of its members, who makes it.",
	ZH:   "此租户的密钥必须属于某位成员，并由其本人创建。",
}

var mixedKey = &cause.Kind{
	Code: "mixed_key", Status: codes.InvalidArgument,
	EN: "A key that enrols devices cannot also be read-only, or open an outlet.",
	ZH: "用于登记设备的密钥不能同时是只读密钥，也不能用于 MCP 出口。",
}

var tooManyKeys = &cause.Kind{
	Code: "too_many_keys", Status: codes.ResourceExhausted,
	EN: "You have %d API keys, which is the limit. Revoke one first.",
	ZH: "你已有 %d 个 API 密钥，达到上限，请先吊销一个。",
}

// CreateKey implements AccountService.
func (s *Service) CreateKey(ctx context.Context, req *v1.CreateKeyRequest) (*v1.Key, error) {
	named, err := resource.Check(&v1.Tenant{Name: req.GetName()}) // a key is named by the same rules
	if err != nil {
		return nil, err
	}
	caller := access.From(ctx)
	if caller.UserID == "" && caller.TenantID != store.OperatorTenant {
		return nil, operatorKeyElsewhere.New()
	}
	if req.GetEnrolGroupId() != "" && (req.GetReadOnly() || req.GetEndpointId() != "") {
		return nil, mixedKey.New().On("enrol_group_id")
	}
	secret, digest := access.NewToken(keyPrefix)
	key := db.AddCredentialParams{
		ID: store.NewID(), TenantID: &caller.TenantID, UserID: store.OrNull(caller.UserID), Digest: digest,
		ReadOnly: req.GetReadOnly(), OutletID: store.OrNull(req.GetEndpointId()), Name: named.GetName(), Hint: secret[:hintBytes],
		EnrolGroupID: store.OrNull(req.GetEnrolGroupId()),
	}
	var row db.Credential
	err = s.store.Tx(ctx, func(tx *store.Store) error {
		if _, err := lockMembers(ctx, tx); err != nil {
			return err
		}
		if key.EnrolGroupID != nil {
			if _, err := tx.GroupRow(ctx, caller.TenantID, *key.EnrolGroupID); err != nil {
				return err
			}
		}
		keys, err := tx.APIKeys(ctx, caller.TenantID, false, key.UserID)
		if err != nil {
			return err
		}
		if len(keys) >= maxKeys {
			return tooManyKeys.New(maxKeys)
		}
		row, err = tx.AddCredential(ctx, key)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("add a key: %w", err)
	}
	created := keyProto(row)
	created.Secret = secret
	return created, nil
}

// ListKeys implements AccountService.
func (s *Service) ListKeys(ctx context.Context, _ *v1.ListKeysRequest) (*v1.ListKeysResponse, error) {
	caller := access.From(ctx)
	rows, err := s.store.APIKeys(ctx, caller.TenantID, caller.Role == v1.Role_ROLE_OWNER, store.OrNull(caller.UserID))
	if err != nil {
		return nil, fmt.Errorf("list keys: %w", err)
	}
	resp := &v1.ListKeysResponse{}
	for _, row := range rows {
		key := keyProto(row.Credential)
		key.UserEmail = row.UserEmail
		resp.Keys = append(resp.Keys, key)
	}
	return resp, nil
}

// RevokeKey implements AccountService.
func (s *Service) RevokeKey(ctx context.Context, req *v1.RevokeKeyRequest) (*emptypb.Empty, error) {
	caller := access.From(ctx)
	deleted, err := s.store.DeleteKey(ctx, db.DeleteKeyParams{
		TenantID: caller.TenantID, ID: req.GetId(), Anyones: caller.Role == v1.Role_ROLE_OWNER, UserID: store.OrNull(caller.UserID),
	})
	if err != nil {
		return nil, fmt.Errorf("revoke a key: %w", err)
	}
	if deleted == 0 {
		return nil, store.NotFound.New()
	}
	return &emptypb.Empty{}, nil
}

func keyProto(row db.Credential) *v1.Key {
	return &v1.Key{
		Id: row.ID, Name: row.Name, ReadOnly: row.ReadOnly, Hint: row.Hint, EndpointId: store.OrEmpty(row.OutletID),
		UserId: store.OrEmpty(row.UserID), CreateTime: timestamppb.New(row.CreatedAt), LastUseTime: store.Timestamp(row.UsedAt),
		EnrolGroupId: store.OrEmpty(row.EnrolGroupID),
	}
}
