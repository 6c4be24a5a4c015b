package server

import (
	"bytes"
	"context"
	"regexp"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/emptypb"

	"queqiao/pkg/cause"
	"queqiao/pkg/dialrelay"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/serverkind"
	"queqiao/services/registry/access"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/store"
)

// A chosen token must be as hard to guess as an issued one, since attempts are not throttled,
// and must stand in a URL as it is.
var chosenToken = regexp.MustCompile(`^[A-Za-z0-9._~-]{24,256}$`)

var (
	notDialIn = &cause.Kind{
		Code: "not_dial_in",
		EN:   "Only a dial-in server has a URL to dial.",
		ZH:   "只有拨入服务才有拨入地址。",
	}
	weakToken = &cause.Kind{
		Code: "dial_in_token_weak", Status: codes.InvalidArgument,
		EN: "A dial-in token is 24 to 256 random letters, digits or -._~ characters. `openssl rand -hex 16` makes one.",
		ZH: "拨入令牌须由 24 至 256 个随机的字母、数字或 -._~ 字符组成，可用 `openssl rand -hex 16` 生成。",
	}
	tokenTaken = &cause.Kind{
		Code: "dial_in_token_taken", Status: codes.AlreadyExists,
		EN: "Another dial-in server has this token. Give each its own.",
		ZH: "该令牌已被另一个拨入服务使用，请为每个服务设置不同的令牌。",
	}
)

// IssueDialInUrl implements v1.DialInServiceServer.
func (s *Service) IssueDialInUrl(ctx context.Context, req *v1.IssueDialInUrlRequest) (*v1.IssueDialInUrlResponse, error) {
	token, digest := access.NewToken("qqd_")
	if err := s.replaceToken(ctx, req.GetServerId(), digest); err != nil {
		return nil, err
	}
	base := "ws" + strings.TrimPrefix(strings.TrimSuffix(s.PublicURL, "/"), "http")
	return &v1.IssueDialInUrlResponse{Url: base + dialrelay.Path + "?token=" + token}, nil
}

// RevokeDialInUrl implements v1.DialInServiceServer.
func (s *Service) RevokeDialInUrl(ctx context.Context, req *v1.RevokeDialInUrlRequest) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, s.replaceToken(ctx, req.GetServerId(), nil)
}

func (s *Service) replaceToken(ctx context.Context, serverID string, digest []byte) error {
	return s.Store.Tx(ctx, func(tx *store.Store) error {
		server, err := tx.LockServer(ctx, access.From(ctx).TenantID, serverID)
		if err != nil {
			return err
		}
		if !serverkind.Of(v1.ServerKind(server.Kind)).DialsIn {
			return notDialIn.New().On("server_id")
		}
		held, err := tx.DialInToken(ctx, serverID)
		if err != nil && !store.IsMissing(err) {
			return err
		}
		if server.Managed && held.FromFile {
			return resource.Managed.New()
		}
		return writeToken(ctx, tx, serverID, digest, false)
	})
}

// SetDialInToken gives a server the token that a config file chose. An empty token revokes one that a file
// chose before, and leaves an issued one. It writes nothing when nothing changes.
func SetDialInToken(ctx context.Context, tx *store.Store, serverID, token string) (changed bool, err error) {
	held, err := tx.DialInToken(ctx, serverID)
	if err != nil && !store.IsMissing(err) {
		return false, err
	}
	var digest []byte
	if token != "" {
		if err := CheckDialInToken(token, nil); err != nil {
			return false, err
		}
		digest = access.Digest(token)
	}
	if bytes.Equal(digest, held.Digest) || token == "" && !held.FromFile {
		return false, nil
	}
	err = tx.Tx(ctx, func(tx *store.Store) error { return writeToken(ctx, tx, serverID, digest, true) })
	if store.IsDuplicate(err) {
		return false, tokenTaken.New().On("token")
	}
	return err == nil, err
}

// CheckDialInToken refuses a chosen token that is weak or among those taken. The empty one is no choice.
func CheckDialInToken(token string, taken map[string]bool) error {
	switch {
	case token == "":
	case !chosenToken.MatchString(token):
		return weakToken.New().On("token")
	case taken[token]:
		return tokenTaken.New().On("token")
	}
	return nil
}

// writeToken revokes the server's token, and stores digest in its place unless that is nil.
func writeToken(ctx context.Context, tx *store.Store, serverID string, digest []byte, fromFile bool) (err error) {
	if digest == nil {
		err = tx.DeleteDialInToken(ctx, serverID)
	} else {
		err = tx.PutDialInToken(ctx, serverID, digest, fromFile)
	}
	if err != nil {
		return err
	}
	return tx.ReopenDialIn(ctx, serverID)
}
