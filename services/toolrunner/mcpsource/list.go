package mcpsource

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/mcpconn"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/pkg/toolset"
	"queqiao/services/toolrunner/source"
)

const (
	// MaxTools is ten times the largest servers in use. Even one tool to a page stays within maxPages.
	MaxTools = 10000
	maxPages = MaxTools
	// pageTimeout is far above what listing takes on a server that has answered a handshake.
	pageTimeout = 30 * time.Second
)

// ListTooLong is the failure of a list over the limits.
var ListTooLong = &cause.Kind{
	Code: "list_too_long",
	EN:   "The server's tool list does not end within %d tools and %d MiB.",
	ZH:   "该服务的工具列表超过了 %d 个工具或 %d MiB 的上限。",
}

// TooManyTools returns ListTooLong with its limits.
func TooManyTools() error { return ListTooLong.New(MaxTools, mcpconn.MaxListBytes>>20) }

// A catalog is what calls need to know of a listing.
type catalog struct {
	resources map[string]resource         // by tool name
	mirrors   map[string][]mcpconn.Mirror // by tool name
	tasks     map[string]bool             // the tools that run only as tasks
}

// ListTools implements source.Source.
func (s *Source) ListTools(ctx context.Context, caller source.Caller) ([]*v1.Tool, error) {
	tools, _, err := s.list(ctx, caller)
	return tools, err
}

// listed returns the catalog, and lists only if there is none.
func (s *Source) listed(ctx context.Context, caller source.Caller) (*catalog, error) {
	select {
	case s.listing <- struct{}{}:
		defer func() { <-s.listing }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if known := s.catalog.Load(); known != nil {
		return known, nil
	}
	_, known, err := s.list(ctx, caller)
	return known, err
}

// list drops a remote session on which listing fails, because a server may have lost a session in any way.
// It then tries a new one, unless that one was new. A child stays, with whatever it holds in memory, unless it is stuck.
func (s *Source) list(ctx context.Context, caller source.Caller) ([]*v1.Tool, *catalog, error) {
	_, remote := s.dialer.(*Remote)
	for earlier := s.shared.current.Load(); ; earlier = nil {
		o, err := s.hold(ctx, nil)
		if err != nil {
			return nil, nil, explain(err, s.masker)
		}
		tools, found, err := listOn(ctx, o.session, caller)
		o.inUse.RUnlock()
		switch {
		case err == nil:
			s.catalog.Store(found)
			return tools, found, nil
		case ctx.Err() != nil, rateLimited.Is(err), ListTooLong.Is(err):
		case errors.Is(err, context.DeadlineExceeded) && o.session.child.stuck():
			o.quiet.Store(true)
			o.session.child.stop() // first, since the next child may need what this one holds
			if o.retire(); o == earlier {
				continue
			}
		case errors.Is(err, context.DeadlineExceeded):
			o.retireIfUnused()
		case remote, isGone(err):
			// To report the loss of a new session would bring on the same listing again, without end.
			o.quiet.Store(o != earlier)
			if o.retire(); o == earlier {
				continue
			}
		}
		return nil, nil, explain(err, s.masker)
	}
}

func listOn(ctx context.Context, session *Session, caller source.Caller) ([]*v1.Tool, *catalog, error) {
	// Hand-written servers often have tools without declaring them, so every server is asked.
	items, err := pages(ctx, session, caller, mcpconn.MethodListTools, "tools", MaxTools+1)
	if said, ok := errors.AsType[*mcpconn.Error](err); ok && said.Code == jsonrpc.CodeMethodNotFound && !session.Tools {
		err = nil
	}
	if err == nil && len(items) > MaxTools {
		err = TooManyTools()
	}
	if err != nil {
		return nil, nil, err
	}

	_, overHTTP := session.Requester.(*streamable)
	found := &catalog{resources: map[string]resource{}, mirrors: map[string][]mcpconn.Mirror{}, tasks: map[string]bool{}}
	var tools []*v1.Tool
	taken := map[string]bool{"": true}
	for _, item := range items {
		tool := readTool(item)
		if taken[tool.Name] {
			continue
		}
		if overHTTP && session.Stateless() {
			mirrors, valid := mcpconn.FindMirrors(tool.InputSchema)
			if !valid { // MCP has clients leave such a tool out
				continue
			}
			found.mirrors[tool.Name] = mirrors
		}
		if session.Tasks && jsonwalk.String(item, "execution", "taskSupport") == "required" {
			found.tasks[tool.Name] = true
		}
		taken[tool.Name] = true
		tools = append(tools, tool)
	}
	toolset.MarkHomeAssistant(session.Name, tools)
	if session.Resources {
		tools = append(tools, listResources(ctx, session, caller, taken, found.resources)...)
	}
	return tools, found, nil
}

// pages returns the items of a paged list, up to the first limit.
func pages(ctx context.Context, session *Session, caller source.Caller, method, field string, limit int) ([][]byte, error) {
	var items [][]byte
	params, size := []byte("{}"), 0
	// A cursor that comes again leads to pages that we have.
	seen := map[string]bool{"": true}
	for range maxPages {
		limited, cancel := context.WithTimeout(ctx, pageTimeout)
		result, err := session.Request(limited, mcpconn.Request{Method: method, Params: session.Params(params, mcpconn.ClientFeatures{}), Caller: caller})
		cancel()
		if err != nil {
			return nil, err
		}
		if size += len(result); size > mcpconn.MaxListBytes {
			break
		}
		page := bytes.ToValidUTF8(jsonwalk.WithoutRepeats(result), []byte("\uFFFD"))
		for item := range jsonwalk.Elements(jsonwalk.Get(page, field)) {
			if items = append(items, item); len(items) == limit {
				return items, nil
			}
		}
		cursor := jsonwalk.Plain(page, "nextCursor")
		if seen[cursor] {
			return items, nil
		}
		seen[cursor] = true
		params = append(rawjson.AppendString([]byte(`{"cursor":`), cursor), '}')
	}
	return nil, TooManyTools()
}

func readTool(item []byte) *v1.Tool {
	tool := &v1.Tool{
		Name: text(item, "name"), Title: text(item, "title"), Description: text(item, "description"),
		InputSchema: object(item, "inputSchema"), OutputSchema: object(item, "outputSchema"), Annotations: object(item, "annotations"),
	}
	if tool.InputSchema == "" {
		tool.InputSchema = noArguments
	}
	return tool
}

const noArguments = `{"type":"object","properties":{}}`

// text returns a string member as protobuf and PostgreSQL accept it.
func text(item []byte, key string) string {
	return strings.ReplaceAll(jsonwalk.String(item, key), "\x00", "")
}

func object(item []byte, key string) string {
	if value := jsonwalk.Get(item, key); mcpconn.IsObject(value) {
		return string(value)
	}
	return ""
}
