package cli

import (
	"github.com/spf13/cobra"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

func keyCommand() *cobra.Command {
	return group("key", tr("Manage your API keys", "管理 API 密钥"),
		keyCreate(),
		command("list", tr("List your keys in this tenant; an owner sees everyone's", "列出你在本租户的密钥；所有者能看到全部成员的"), func(s *session, _ []string) error {
			list, err := s.account().ListKeys(s.ctx, &v1.ListKeysRequest{})
			return s.show(list, err, table(list.GetKeys(), "NAME|USER|STARTS WITH|READ-ONLY|OUTLET ONLY|ENROLS INTO|CREATED|LAST USED", func(key *v1.Key) []any {
				return []any{key.GetName(), key.GetUserEmail(), key.GetHint(), key.GetReadOnly(), key.GetEndpointId(), key.GetEnrolGroupId(), key.GetCreateTime(), key.GetLastUseTime()}
			}))
		}),
		command("revoke KEY", tr("Revoke a key", "吊销密钥"), on(keyKind, func(s *session, id string) error {
			done, err := s.account().RevokeKey(s.ctx, &v1.RevokeKeyRequest{Id: id})
			return s.show(done, err, block(tr("Revoked.", "已吊销。")))
		})),
	)
}

func (s *session) account() v1.AccountServiceClient { return v1.NewAccountServiceClient(s.conn) }

func keyCreate() *cobra.Command {
	request := &v1.CreateKeyRequest{}
	var endpoint, enrol string
	cmd := command("create NAME", tr("Make a key and print it, this once", "创建密钥，只显示这一次"), func(s *session, args []string) (err error) {
		request.Name = args[0]
		if s.given("endpoint") { // even if empty, which must not give a full key
			if request.EndpointId, err = s.id(endpointKind, endpoint); err != nil {
				return err
			}
		}
		if s.given("enrol") {
			if request.EnrolGroupId, err = s.id(groupKind, enrol); err != nil {
				return err
			}
		}
		key, err := s.account().CreateKey(s.ctx, request)
		return s.show(key, err, line("%s", key.GetSecret()))
	})
	cmd.Aliases = []string{"add"}
	cmd.Flags().BoolVar(&request.ReadOnly, "read-only", false, tr("it may look, but change and call nothing", "只读：不能修改，也不能调用工具"))
	cmd.Flags().StringVarP(&endpoint, "endpoint", "e", "", tr("it opens this endpoint's MCP outlet, and nothing else", "只能访问此接入点的 MCP 出口"))
	completeFlag(cmd, "endpoint", endpointKind.complete)
	cmd.Flags().StringVar(&enrol, "enrol", "", tr("it enrols devices into this group, and does nothing else", "只能把设备登记到此分组"))
	completeFlag(cmd, "enrol", groupKind.complete)
	return cmd
}
