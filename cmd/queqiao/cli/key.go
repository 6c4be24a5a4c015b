package cli

import (
	"github.com/spf13/cobra"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

func keyCommand() *cobra.Command {
	return group("key", "Manage your API keys",
		keyCreate(),
		command("list", "List your keys in this tenant; an owner sees everyone's", func(s *session, _ []string) error {
			list, err := s.account().ListKeys(s.ctx, &v1.ListKeysRequest{})
			return s.show(list, err, table(list.GetKeys(), "NAME|USER|STARTS WITH|READ-ONLY|OUTLET ONLY|ENROLS INTO|CREATED|LAST USED", func(key *v1.Key) []any {
				return []any{key.GetName(), key.GetUserEmail(), key.GetHint(), key.GetReadOnly(), key.GetEndpointId(), key.GetEnrolGroupId(), key.GetCreateTime(), key.GetLastUseTime()}
			}))
		}),
		command("revoke KEY", "Revoke a key", on(keyKind, func(s *session, id string) error {
			done, err := s.account().RevokeKey(s.ctx, &v1.RevokeKeyRequest{Id: id})
			return s.show(done, err, line("Revoked."))
		})),
	)
}

func (s *session) account() v1.AccountServiceClient { return v1.NewAccountServiceClient(s.conn) }

func keyCreate() *cobra.Command {
	request := &v1.CreateKeyRequest{}
	var endpoint, enrol string
	cmd := command("create NAME", "Make a key and print it, this once", func(s *session, args []string) (err error) {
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
	cmd.Flags().BoolVar(&request.ReadOnly, "read-only", false, "it may look, but change and call nothing")
	cmd.Flags().StringVarP(&endpoint, "endpoint", "e", "", "it opens this endpoint's MCP outlet, and nothing else")
	completeFlag(cmd, "endpoint", endpointKind.complete)
	cmd.Flags().StringVar(&enrol, "enrol", "", "it enrols devices into this group, and does nothing else")
	completeFlag(cmd, "enrol", groupKind.complete)
	return cmd
}
