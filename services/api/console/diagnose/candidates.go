package diagnose

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/toolset/search"
	"queqiao/services/api/console/agentview"
	"queqiao/services/api/console/web"
)

const (
	// maxSearchedServers bounds the requests behind one page. Bound servers come first.
	maxSearchedServers = 200
	// parallelSearches leaves most of the registry's database connections to others.
	parallelSearches = 4
	// maxCandidates is as many alternatives as fit a phone's screen.
	maxCandidates = 8
)

// A candidate is a tool that the user may mean.
type candidate struct {
	agentview.Source
	name    string          // on its server
	offered *v1.OfferedTool // nil if the agent cannot call it
}

// findCandidates searches the user's servers, and the names that the endpoint gives to tools.
// Tools of the preferred server, if any, come first.
func findCandidates(ctx context.Context, api *web.API, w *agentview.View, query, preferred string) ([]candidate, error) {
	sources := slices.Concat(w.Bound, w.Unbound)
	sources = sources[:min(len(sources), maxSearchedServers)]
	offered := map[string][]*v1.OfferedTool{}
	for _, tool := range w.Preview.GetTools() {
		offered[tool.GetServerId()] = append(offered[tool.GetServerId()], tool)
	}

	found := make([][]candidate, len(sources))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelSearches)
	for i, source := range sources {
		group.Go(func() error {
			list, err := api.Servers.ListTools(ctx, &v1.ListToolsRequest{ServerId: source.Server.GetId(), Search: query, OmitAdvice: true})
			found[i] = merge(source, list.GetTools(), offered[source.Server.GetId()], query)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	candidates := slices.Concat(found...)
	slices.SortStableFunc(candidates, func(a, b candidate) int { return b.likelihood(query, preferred) - a.likelihood(query, preferred) })
	return candidates[:min(len(candidates), maxCandidates)], nil
}

// merge joins a server's matching tools with those that match only by the name that the agent sees.
func merge(source agentview.Source, matching []*v1.Tool, offered []*v1.OfferedTool, query string) []candidate {
	var candidates []candidate
	position := map[string]int{}
	for i, tool := range matching {
		candidates, position[tool.GetName()] = append(candidates, candidate{Source: source, name: tool.GetName()}), i
	}
	words := search.Split(query)
	for _, tool := range offered {
		if i, ok := position[tool.GetServerTool()]; ok {
			candidates[i].offered = tool
		} else if words.In(tool.GetName(), tool.GetDescription()) {
			candidates = append(candidates, candidate{Source: source, name: tool.GetServerTool(), offered: tool})
		}
	}
	return candidates
}

func (c candidate) likelihood(query, preferred string) int {
	score := 0
	for _, sign := range []bool{ // the strongest first
		c.Server.GetId() == preferred,
		strings.EqualFold(c.name, query) || strings.EqualFold(c.offered.GetName(), query),
		search.Split(query).In(c.name, c.offered.GetName()),
		c.offered != nil,
	} {
		if score *= 2; sign {
			score++
		}
	}
	return score
}
