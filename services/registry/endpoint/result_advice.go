package endpoint

import (
	"context"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/invoke/result"
	"queqiao/pkg/toolset"
)

// callsJudged is the latest successful calls of an endpoint that advice on results comes from.
const callsJudged = 200

// resultAdvice names the tools whose `keep` or `say` did not apply at their last call, which only the history knows.
func (s *Service) resultAdvice(ctx context.Context, endpointID string, set *toolset.Set, offered []*v1.OfferedTool) (all []*v1.Advice, err error) {
	shaped := map[[2]string]string{}
	for _, tool := range offered {
		if set.Lookup(tool.GetName()).Result != nil {
			shaped[[2]string{tool.GetServerId(), tool.GetServerTool()}] = tool.GetName()
		}
	}
	if len(shaped) == 0 {
		return nil, nil
	}
	filter := &v1.CallFilter{EndpointId: endpointID, Outcomes: []v1.Outcome{v1.Outcome_OUTCOME_OK}}
	latest, err := s.Calls(ctx, &v1.ListCallsRequest{Filter: filter, PageSize: callsJudged})
	for _, call := range latest.GetCalls() {
		tool := [2]string{call.GetServerId(), call.GetTool()}
		if name, why := shaped[tool], call.GetCause(); name != "" && why != nil && why.GetCode() != result.ReadsAsFailure.Code {
			all = append(all, &v1.Advice{Tool: name, Cause: result.AtLastCall.New(cause.Wrap(why)).Cause})
		}
		delete(shaped, tool)
	}
	return all, err
}
