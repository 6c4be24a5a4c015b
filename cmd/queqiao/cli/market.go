package cli

import (
	"github.com/spf13/cobra"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

func marketCommand() *cobra.Command {
	return group("market", tr("Share servers between users", "通过市场在用户之间共享服务"),
		marketList(), marketSubscribe(), marketOffer(), marketPublish(), marketServers(),
		command("get LISTING", tr("Show a listing and its tools", "查看已上架的服务及其工具"), on(listingKind, func(s *session, id string) error {
			return s.showListing(s.market().GetListing(s.ctx, &v1.GetListingRequest{Id: id}))
		})),
		command("withdraw SERVER", tr("Withdraw your consent to publishing, which unpublishes",
			"撤回上架申请，已上架的随即下架"), on(serverKind, func(s *session, id string) error {
			return s.showServer(s.market().OfferServer(s.ctx, &v1.OfferServerRequest{ServerId: id}))
		})),
		command("unpublish ANY-SERVER", tr("Take a server off the marketplace, and stop its subscribers' calls (admins)",
			"下架服务，订阅者将无法再调用（限管理员）"), on(anyServerKind, func(s *session, id string) error {
			done, err := s.market().UnpublishServer(s.ctx, &v1.UnpublishServerRequest{ServerId: id})
			return s.show(done, err, block(tr("Unpublished.", "已下架。")))
		})),
		command("sync", tr("Queue a discovery of every user's servers (admins)", "排队同步所有用户的服务（限管理员）"), func(s *session, _ []string) error {
			queued, err := s.market().SyncAllServers(s.ctx, &v1.SyncAllServersRequest{})
			return s.show(queued, err, line(tr("Servers queued: %d.", "已有 %d 个服务排队等待同步。"), queued.GetQueued()))
		}),
	)
}

func (s *session) market() v1.MarketServiceClient { return v1.NewMarketServiceClient(s.conn) }

func marketList() *cobra.Command {
	var flags listing
	return flags.declare(command("list", tr("List the published servers", "列出已上架的服务"), func(s *session, _ []string) error {
		listings, err := s.listListings(flags.search, flags.limit)
		return s.show(&v1.ListListingsResponse{Listings: listings}, err,
			table(listings, "NAME|TOOLS|CREDENTIALS|SUBSCRIBED|DESCRIPTION", func(l *v1.Listing) []any {
				return []any{l.GetName(), l.GetToolCount(), l.GetSharing(), l.GetSubscriptionServerId() != "", shorten(oneLine(l.GetDescription()))}
			}))
	}), 0)
}

func (s *session) showListing(l *v1.Listing, err error) error {
	views := []view{details(
		"Name", l.GetName(), "Id", l.GetId(), "Description", l.GetDescription(), "Tools", l.GetToolCount(),
		"Credentials", l.GetSharing(), "Subscribe with --auth", authName(l.GetAuth()),
		"Is sent your id and email", l.GetForwardIdentity(), "Your subscription", l.GetSubscriptionServerId(),
	)}
	if len(l.GetTools()) > 0 {
		views = append(views, block(""), toolTable(l.GetTools()))
	}
	return s.show(l, err, views...)
}

func marketSubscribe() *cobra.Command {
	request := &v1.SubscribeRequest{}
	var auth authFlags
	cmd := command("subscribe LISTING", tr("Add a published server to your own; delete that to unsubscribe",
		"订阅已上架的服务；删除该服务即可退订"), on(listingKind, func(s *session, id string) (err error) {
		request.ListingId = id
		if request.Auth, err = auth.read(s); err != nil {
			return err
		}
		return s.showDiscovered(s.market().Subscribe(s.ctx, request))
	}))
	cmd.Flags().StringVar(&request.Name, "name", "", tr("your name for the server (default the listing's)", "给服务起的名称（默认沿用市场中的）"))
	auth.declare(cmd)
	return cmd
}

func declareSharing(cmd *cobra.Command, target *v1.CredentialSharing) *cobra.Command {
	enumFlag(cmd, "credentials", tr("`whose` credentials subscribers' calls carry", "订阅者调用时所用凭据的`来源`"), func(sharing v1.CredentialSharing) { *target = sharing })
	return cmd
}

func marketOffer() *cobra.Command {
	request := &v1.OfferServerRequest{Offered: true}
	return declareSharing(command("offer SERVER", tr("Let an admin publish your server", "申请上架你的服务"), on(serverKind, func(s *session, id string) error {
		request.ServerId = id
		return s.showServer(s.market().OfferServer(s.ctx, request))
	})), &request.Sharing)
}

func marketPublish() *cobra.Command {
	request := &v1.PublishServerRequest{}
	return declareSharing(command("publish ANY-SERVER", tr("Publish your server, or one that was offered (admins)",
		"上架自己的或他人申请上架的服务（限管理员）"), on(anyServerKind, func(s *session, id string) error {
		request.ServerId = id
		return s.showListing(s.market().PublishServer(s.ctx, request))
	})), &request.Sharing)
}

func marketServers() *cobra.Command {
	var flags listing
	request := &v1.ListAllServersRequest{}
	cmd := command("servers", tr("List every user's servers (admins)", "列出所有用户的服务（限管理员）"), func(s *session, _ []string) error {
		request.Search = flags.search
		entries, err := s.listAllServers(request, flags.limit)
		return s.show(&v1.ListAllServersResponse{Entries: entries}, err,
			table(entries, "NAME|OWNER|HEALTH|TOOLS|OFFERED|PUBLISHED|SUBSCRIBERS|ID", func(entry *v1.ListAllServersResponse_Entry) []any {
				server := entry.GetServer()
				status, publication := server.GetStatus(), server.GetPublication()
				return []any{
					server.GetName(), entry.GetOwnerEmail(), status.GetHealth(), status.GetToolCount(),
					publication.GetOffered(), publication.GetPublished(), unlessZero(publication.GetSubscriberCount()), server.GetId(),
				}
			}))
	})
	cmd.Flags().BoolVar(&request.Offered, "offered", false, tr("only those that their owners offer", "只看已申请上架的"))
	return flags.declare(cmd, 0)
}
