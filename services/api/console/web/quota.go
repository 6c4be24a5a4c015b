package web

import (
	"context"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/api/console/tr"
)

// WhyNoEndpoint returns why the tenant can add no endpoint, or "" if it can.
func (r *Request) WhyNoEndpoint(ctx context.Context) (string, error) {
	most := r.User().GetTenant().GetQuota().GetMaxEndpoints()
	if reached, err := r.reached(ctx, most, (*v1.Overview).GetEndpointCount); !reached {
		return "", err
	}
	return tr.T(ctx, "This tenant has as many endpoints as its quota allows (%s). Delete one, or ask an admin to raise the quota.",
		"此租户的接入点数量已达配额上限（%s）。请删除一个，或联系管理员提高配额。", tr.Number(most)), nil
}

// WhyNoServer is WhyNoEndpoint for servers.
func (r *Request) WhyNoServer(ctx context.Context) (string, error) {
	most := r.User().GetTenant().GetQuota().GetMaxServers()
	if reached, err := r.reached(ctx, most, (*v1.Overview).GetServerCount); !reached {
		return "", err
	}
	return tr.T(ctx, "This tenant has as many servers as its quota allows (%s). Delete one, or ask an admin to raise the quota.",
		"此租户的服务数量已达配额上限（%s）。请删除一个，或联系管理员提高配额。", tr.Number(most)), nil
}

func (r *Request) reached(ctx context.Context, most int32, count func(*v1.Overview) int32) (bool, error) {
	if most == 0 {
		return false, nil
	}
	overview, err := r.API.State.GetOverview(ctx, &v1.GetOverviewRequest{})
	return count(overview) >= most, err
}
