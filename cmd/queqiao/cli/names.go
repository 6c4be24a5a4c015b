package cli

import (
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

var (
	noSuchName = failure("not_found", "No %s is named %q.", "找不到名为 %[2]q 的%[1]s。")
	sharedName = failure("ambiguous", "More than one %s is named %q. Use an id: %s.", "有多个%s名为 %q，请改用 id：%s。")
)

// A kind is a kind of thing that commands take by name or by id.
type kind struct {
	noun, nounZH string
	search       func(s *session, text string, limit int) ([]named, error)
}

type named struct{ id, name string }

func namesOf[T interface {
	GetId() string
	GetName() string
}](items []T, err error) ([]named, error) {
	names := make([]named, len(items))
	for i, item := range items {
		names[i] = named{item.GetId(), item.GetName()}
	}
	return names, err
}

var (
	endpointKind = kind{"endpoint", "接入点", func(s *session, text string, limit int) ([]named, error) {
		return namesOf(s.listEndpoints(&v1.ListEndpointsRequest{Search: text}, limit))
	}}
	serverKind = kind{"server", "服务", func(s *session, text string, limit int) ([]named, error) {
		return namesOf(s.listServers(&v1.ListServersRequest{Search: text}, limit))
	}}
	groupKind = kind{"group", "分组", func(s *session, text string, limit int) ([]named, error) {
		return namesOf(s.listGroups(&v1.ListGroupsRequest{Search: text, Brief: true}, limit))
	}}
	keyKind = kind{"key", "密钥", func(s *session, _ string, _ int) ([]named, error) {
		list, err := v1.NewAccountServiceClient(s.conn).ListKeys(s.ctx, &v1.ListKeysRequest{})
		return namesOf(list.GetKeys(), err)
	}}
	userKind = kind{"user", "用户", func(s *session, text string, limit int) ([]named, error) {
		users, err := s.listUsers(text, limit)
		names := make([]named, len(users))
		for i, user := range users {
			names[i] = named{user.GetId(), user.GetEmail()}
		}
		return names, err
	}}
	listingKind = kind{"listing", "上架服务", func(s *session, text string, limit int) ([]named, error) {
		return namesOf(s.listListings(text, limit))
	}}
	// anyServerKind is any tenant's server, for admins.
	anyServerKind = kind{"server", "服务", func(s *session, text string, limit int) ([]named, error) {
		entries, err := s.listAllServers(&v1.ListAllServersRequest{Search: text}, limit)
		names := make([]named, len(entries))
		for i, entry := range entries {
			names[i] = named{entry.GetServer().GetId(), entry.GetServer().GetName()}
		}
		return names, err
	}}
	templateKind = kind{"template", "模板", func(s *session, _ string, _ int) ([]named, error) {
		list, err := v1.NewTemplateServiceClient(s.conn).ListTemplates(s.ctx, &v1.ListTemplatesRequest{})
		var names []named
		for _, template := range list.GetTemplates() {
			names = append(names, named{template.GetId(), template.GetId()})
		}
		return names, err
	}}
)

// id returns the id that ref is or names. A name in another letter case will do if there is no exact one.
func (s *session) id(of kind, ref string) (string, error) {
	if parsed, err := uuid.Parse(ref); err == nil && parsed.String() == ref {
		return ref, nil
	}
	found, err := of.search(s, ref, 0)
	if err != nil {
		return "", err
	}
	exact := slices.ContainsFunc(found, func(item named) bool { return item.name == ref })
	var ids []string
	for _, item := range found {
		if item.name == ref || !exact && strings.EqualFold(item.name, ref) {
			ids = append(ids, item.id)
		}
	}
	switch {
	case len(ids) == 0 || ref == "":
		return "", noSuchName.New(cause.Translate(of.noun, of.nounZH), ref)
	case len(ids) > 1:
		return "", sharedName.New(cause.Translate(of.noun, of.nounZH), ref, strings.Join(ids, ", "))
	}
	return ids[0], nil
}

func (s *session) ids(of kind, refs []string) (ids []string, err error) {
	ids = make([]string, len(refs))
	for i, ref := range refs {
		if ids[i], err = s.id(of, ref); err != nil {
			return nil, err
		}
	}
	return ids, nil
}

// on returns a command's body that is given the id of its first argument.
func on(of kind, run func(s *session, id string) error) func(*session, []string) error {
	return func(s *session, args []string) error {
		id, err := s.id(of, args[0])
		if err != nil {
			return err
		}
		return run(s, id)
	}
}

// scope holds the --endpoint and --server flags.
type scope struct{ endpoint, server string }

func (c *scope) declare(cmd *cobra.Command, endpointHelp, serverHelp string) {
	cmd.Flags().StringVarP(&c.endpoint, "endpoint", "e", "", endpointHelp)
	cmd.Flags().StringVarP(&c.server, "server", "s", "", serverHelp)
	completeFlag(cmd, "endpoint", endpointKind.complete)
	completeFlag(cmd, "server", serverKind.complete)
}

// ids leaves empty what was not given.
func (c scope) ids(s *session) (endpointID, serverID string, err error) {
	if c.endpoint != "" {
		endpointID, err = s.id(endpointKind, c.endpoint)
	}
	if c.server != "" && err == nil {
		serverID, err = s.id(serverKind, c.server)
	}
	return endpointID, serverID, err
}
