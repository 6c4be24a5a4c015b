package cli

import (
	"github.com/spf13/cobra"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

const (
	// pageSize is the largest that the registry serves.
	pageSize = 1000
	// recentLimit is a screenful of the lists that grow without end.
	recentLimit = 50
)

var onlyNewest = failure("cut", "Only the newest %d are shown. --limit 0 shows all.", "只显示最新的 %d 条，用 --limit 0 可显示全部。")

// listing holds the flags that lists share.
type listing struct {
	search, order string
	limit         int
}

func (l *listing) declare(cmd *cobra.Command, limit int) *cobra.Command {
	cmd.Flags().StringVar(&l.search, "search", "", tr("only those that hold this text", "只看含有这段文字的"))
	declareLimit(cmd, &l.limit, limit)
	return cmd
}

func (l *listing) declareSorted(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVar(&l.order, "sort", "", tr(`"name" or "create_time", optionally followed by " desc"`, `按 "name" 或 "create_time" 排序，后面加 " desc" 则倒序`))
	return l.declare(cmd, 0)
}

func declareLimit(cmd *cobra.Command, target *int, limit int) {
	cmd.Flags().IntVarP(target, "limit", "n", limit, tr("at most this many; 0 means all", "最多显示多少条，0 表示全部"))
}

// collect gathers a list's pages, up to limit items, or all of them for 0.
func collect[T any](limit int, page func(size int32, token string) ([]T, string, error)) ([]T, error) {
	var all []T
	for token := ""; ; {
		size := pageSize
		if limit > 0 {
			size = min(size, limit-len(all))
		}
		items, next, err := page(int32(size), token)
		if all, token = append(all, items...), next; err != nil || next == "" || limit > 0 && len(all) >= limit {
			return all, err
		}
	}
}

// collectRecent is collect for a list that is cut by default. It says on standard error when it leaves some out.
func collectRecent[T any](s *session, limit int, page func(size int32, token string) ([]T, string, error)) ([]T, error) {
	var more bool
	all, err := collect(limit, func(size int32, token string) ([]T, string, error) {
		items, next, err := page(size, token)
		more = next != ""
		return items, next, err
	})
	if more {
		s.cmd.PrintErrln(localize(onlyNewest.New(len(all))))
	}
	return all, err
}

func (s *session) listEndpoints(request *v1.ListEndpointsRequest, limit int) ([]*v1.Endpoint, error) {
	return collect(limit, func(size int32, token string) ([]*v1.Endpoint, string, error) {
		request.PageSize, request.PageToken = size, token
		page, err := v1.NewEndpointServiceClient(s.conn).ListEndpoints(s.ctx, request)
		return page.GetEndpoints(), page.GetNextPageToken(), err
	})
}

func (s *session) listServers(request *v1.ListServersRequest, limit int) ([]*v1.Server, error) {
	return collect(limit, func(size int32, token string) ([]*v1.Server, string, error) {
		request.PageSize, request.PageToken = size, token
		page, err := v1.NewServerServiceClient(s.conn).ListServers(s.ctx, request)
		return page.GetServers(), page.GetNextPageToken(), err
	})
}

func (s *session) listBindings(request *v1.ListBindingsRequest, limit int) ([]*v1.Binding, error) {
	return collect(limit, func(size int32, token string) ([]*v1.Binding, string, error) {
		request.PageSize, request.PageToken = size, token
		page, err := v1.NewBindingServiceClient(s.conn).ListBindings(s.ctx, request)
		return page.GetBindings(), page.GetNextPageToken(), err
	})
}

func (s *session) listUsers(search string, limit int) ([]*v1.User, error) {
	return collect(limit, func(size int32, token string) ([]*v1.User, string, error) {
		page, err := v1.NewUserServiceClient(s.conn).ListUsers(s.ctx, &v1.ListUsersRequest{Search: search, PageSize: size, PageToken: token})
		return page.GetUsers(), page.GetNextPageToken(), err
	})
}

func (s *session) listListings(search string, limit int) ([]*v1.Listing, error) {
	return collect(limit, func(size int32, token string) ([]*v1.Listing, string, error) {
		page, err := v1.NewMarketServiceClient(s.conn).ListListings(s.ctx, &v1.ListListingsRequest{Search: search, PageSize: size, PageToken: token})
		return page.GetListings(), page.GetNextPageToken(), err
	})
}

func (s *session) listAllServers(request *v1.ListAllServersRequest, limit int) ([]*v1.ListAllServersResponse_Entry, error) {
	return collect(limit, func(size int32, token string) ([]*v1.ListAllServersResponse_Entry, string, error) {
		request.PageSize, request.PageToken = size, token
		page, err := v1.NewMarketServiceClient(s.conn).ListAllServers(s.ctx, request)
		return page.GetEntries(), page.GetNextPageToken(), err
	})
}
