package rest

import (
	"net/http"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"github.com/grpc-ecosystem/grpc-gateway/v2/utilities"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/usagereport"
)

// usageCSV serves every page of ListUsage as one file. It reads its request as the generated routes do.
func (h *handler) usageCSV(client v1.UsageServiceClient) runtime.HandlerFunc {
	open := func(w http.ResponseWriter, r *http.Request) error {
		ctx, err := runtime.AnnotateContext(r.Context(), h.routes, r, v1.UsageService_ListUsage_FullMethodName)
		if err != nil {
			return err
		}
		request := &v1.ListUsageRequest{}
		if err = r.ParseForm(); err == nil {
			err = runtime.PopulateQueryParameters(request, r.Form, &utilities.DoubleArray{})
		}
		if err != nil {
			return status.Error(codes.InvalidArgument, err.Error())
		}
		report, err := usagereport.Open(ctx, client, request)
		if err == nil {
			report.ServeCSV(ctx, w)
		}
		return err
	}
	return func(w http.ResponseWriter, r *http.Request, _ map[string]string) {
		if err := open(w, r); err != nil {
			runtime.HTTPError(r.Context(), h.routes, &marshaler{}, w, r, err)
		}
	}
}
