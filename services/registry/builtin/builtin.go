// Package builtin is the server that every tenant has with no other program. It runs in the registry,
// where its data is, and serves BuiltinService to the toolrunners.
package builtin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/invoke"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/pkg/toolset"
	"queqiao/services/registry/server"
	"queqiao/services/registry/store"
)

// maxDeviceBytes is far above any serial number or MAC address.
const maxDeviceBytes = 200

var (
	needsEndpoint = &cause.Kind{
		Code: "builtin_needs_endpoint",
		EN:   "This tool works for one endpoint at a time. Bind the server to an endpoint, and call the tool through that.",
		ZH:   "此工具需要通过某个接入点使用。请先把服务绑定到接入点，再通过该接入点调用。",
	}
	deviceTooLong = &cause.Kind{
		Code: "device_too_long",
		EN:   "The device's serial number is over %d bytes, so the tool was not run.",
		ZH:   "设备序列号超过 %d 字节，工具未执行。",
	}
	unknownArgument = &cause.Kind{
		Code: "builtin_unknown_argument",
		EN:   "Nothing was done: this tool has no argument %q. Call it again with only these: %s.",
		ZH:   "未执行任何操作：此工具没有 %q 这个参数。请只用以下参数重新调用：%s。",
	}
)

// A Call says who is calling a tool. A listing has only the server's fields.
type Call struct {
	TenantID, ServerID string
	Settings           *v1.BuiltinSource
	// EndpointID and EndpointName are those of one of the tenant's endpoints.
	EndpointID, EndpointName string
	// Device is the serial number that the peer gave, or "".
	Device string
	// Arguments are the JSON object as it was sent.
	Arguments []byte
}

// A Tool is one of the server's tools.
type Tool struct {
	// WithoutEndpoint lets it run in a test call straight to the server.
	WithoutEndpoint bool
	// Offered, unless it is nil, says whether a server lists the tool. With a no, its owner may be told why.
	Offered func(context.Context, Call) (offered bool, warning *v1.Cause, err error)

	definition *mcp.Tool
	// addTo gives the tool to an SDK server for one call. A failure that is no cause goes to fail.
	addTo func(ctx context.Context, sdk *mcp.Server, call Call, fail func(error))
}

// NewTool returns a tool whose arguments the SDK checks against the definition's schema, a json.RawMessage, and decodes.
// An error that is a cause becomes the tool's failure. Any other leaves its outcome unknown, unless it only reads.
func NewTool[In any](definition *mcp.Tool, run func(context.Context, Call, In) (string, error)) Tool {
	readOnly := definition.Annotations != nil && definition.Annotations.ReadOnlyHint
	return Tool{definition: definition, addTo: func(ctx context.Context, sdk *mcp.Server, call Call, fail func(error)) {
		mcp.AddTool(sdk, definition, func(_ context.Context, _ *mcp.CallToolRequest, in In) (*mcp.CallToolResult, any, error) {
			defer func() { // the SDK's goroutine is outside the gRPC server's recovery
				if panicked := recover(); panicked != nil {
					fail(fmt.Errorf("panic in the tool %s: %v", definition.Name, panicked))
				}
			}()
			if err := checkNames(definition, call.Arguments); err != nil && !readOnly {
				return nil, nil, err
			}
			text, err := run(ctx, call, in)
			if explained := store.Explain(err); explained != nil && readOnly {
				err = explained
			}
			if known, ok := errors.AsType[*cause.Error](err); ok {
				return nil, nil, known
			}
			fail(err)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, nil
		})
	}}
}

// checkNames refuses an argument that a model made up or misplaced. To ignore it would do something else than was meant.
func checkNames(definition *mcp.Tool, arguments []byte) error {
	schema, _ := definition.InputSchema.(json.RawMessage)
	var names []string
	for name := range jsonwalk.Members(jsonwalk.Get(schema, "properties")) {
		names = append(names, string(name))
	}
	for name := range jsonwalk.Members(arguments) {
		if name := string(name); name != toolset.ConfirmArgument && !slices.Contains(names, name) {
			return unknownArgument.New(name, strings.Join(names, ", "))
		}
	}
	return nil
}

// Service implements BuiltinService.
type Service struct {
	clusterv1.UnimplementedBuiltinServiceServer
	Store *store.Store

	tools []Tool
}

// Add gives the server more tools. It must come before the first request.
func (s *Service) Add(tools ...Tool) { s.tools = append(s.tools, tools...) }

// ListBuiltinTools implements BuiltinService.
func (s *Service) ListBuiltinTools(ctx context.Context, req *clusterv1.ListBuiltinToolsRequest) (*clusterv1.ListBuiltinToolsResponse, error) {
	call, err := s.loadServer(ctx, req.GetServerId())
	if err != nil {
		return nil, err
	}
	list := &clusterv1.ListBuiltinToolsResponse{}
	for _, tool := range s.tools {
		if tool.Offered != nil {
			offered, warning, err := tool.Offered(ctx, call)
			if err != nil {
				return nil, err
			}
			if warning != nil {
				list.Warning = warning
			}
			if !offered {
				continue
			}
		}
		listed, err := describe(tool.definition)
		if err != nil {
			return nil, err
		}
		list.Tools = append(list.Tools, listed)
	}
	return list, nil
}

func describe(definition *mcp.Tool) (*v1.Tool, error) {
	encoded, err := json.Marshal(definition)
	return &v1.Tool{
		Name: definition.Name, Description: definition.Description,
		InputSchema: string(jsonwalk.Get(encoded, "inputSchema")), Annotations: string(jsonwalk.Get(encoded, "annotations")),
	}, err
}

func (s *Service) loadServer(ctx context.Context, id string) (Call, error) {
	rows, err := s.Store.EnabledSources(ctx, []string{id})
	if err != nil {
		return Call{}, fmt.Errorf("load a built-in server: %w", err)
	}
	if len(rows) == 0 || v1.ServerKind(rows[0].Kind) != v1.ServerKind_SERVER_KIND_BUILTIN || rows[0].SourceID != id {
		return Call{}, store.NotFound.New()
	}
	settings, err := server.Resolve(s.Store, rows[0])
	return Call{TenantID: rows[0].TenantID, ServerID: id, Settings: settings.GetBuiltin()}, err
}

// CallBuiltinTool implements BuiltinService.
func (s *Service) CallBuiltinTool(ctx context.Context, req *clusterv1.CallBuiltinToolRequest) (*clusterv1.CallBuiltinToolResponse, error) {
	tool, call, err := s.admit(ctx, req)
	if explained := store.Explain(err); explained != nil {
		err = explained
	}
	if known, ok := errors.AsType[*cause.Error](err); ok {
		return &clusterv1.CallBuiltinToolResponse{Refusal: known.Cause}, nil
	} else if err != nil {
		return nil, err
	}
	result, err := tool.run(store.WithShare(ctx, "built-in tools of "+call.TenantID), call)
	return &clusterv1.CallBuiltinToolResponse{Result: result}, err
}

// admit finds the tool and its caller, and changes nothing.
func (s *Service) admit(ctx context.Context, req *clusterv1.CallBuiltinToolRequest) (Tool, Call, error) {
	name := jsonwalk.String(req.GetParams(), "name")
	at := slices.IndexFunc(s.tools, func(tool Tool) bool { return tool.definition.Name == name })
	if at < 0 {
		return Tool{}, Call{}, invoke.UnknownTool.New(name)
	}
	call, err := s.loadServer(ctx, req.GetServerId())
	call.EndpointID, call.Arguments = req.GetEndpointId(), jsonwalk.Get(req.GetParams(), "arguments")
	call.Device = jsonwalk.Plain(req.GetParams(), toolset.DeviceMember)
	switch {
	case err != nil:
	case len(call.Device) > maxDeviceBytes:
		err = deviceTooLong.New(maxDeviceBytes)
	case call.EndpointID != "":
		call.EndpointName, err = s.Store.EndpointName(ctx, call.TenantID, call.EndpointID)
	case !s.tools[at].WithoutEndpoint:
		err = needsEndpoint.New()
	}
	return s.tools[at], call, err
}

// run makes one tools/call on an SDK server of its own, so that no state is shared between callers.
func (t Tool) run(ctx context.Context, call Call) (result []byte, err error) {
	sdk := mcp.NewServer(&mcp.Implementation{Name: "queqiao"}, nil)
	failures := make(chan error, 1)
	t.addTo(ctx, sdk, call, func(err error) { failures <- err })

	serverEnd, clientEnd := mcp.NewInMemoryTransports()
	greeted := &mcp.ServerSessionState{InitializeParams: &mcp.InitializeParams{}, InitializedParams: &mcp.InitializedParams{}}
	session, err := sdk.Connect(ctx, serverEnd, &mcp.ServerSessionOptions{State: greeted})
	if err != nil {
		return nil, err
	}
	defer session.Close()
	conn, err := clientEnd.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()

	params, err := json.Marshal(&mcp.CallToolParamsRaw{Name: t.definition.Name, Arguments: call.Arguments})
	if err != nil {
		return nil, err
	}
	id, _ := jsonrpc.MakeID("call") // a string is always an id
	if err := conn.Write(ctx, &jsonrpc.Request{ID: id, Method: "tools/call", Params: params}); err != nil {
		return nil, err
	}
	message, err := conn.Read(ctx)
	if err != nil {
		return nil, err
	}
	response, ok := message.(*jsonrpc.Response)
	if !ok {
		return nil, fmt.Errorf("the tool %s sent a request", t.definition.Name)
	}
	select {
	case err = <-failures:
	default:
	}
	return response.Result, errors.Join(err, response.Error)
}
