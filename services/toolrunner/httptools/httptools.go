// Package httptools is the source whose tools are HTTP requests defined by hand.
package httptools

import (
	"context"
	"net/url"
	"strings"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/netguard"
	"queqiao/services/toolrunner/httpcall"
	"queqiao/services/toolrunner/source"
)

var (
	// notListening carries the owner's own words, in whichever language they wrote them.
	notListening = &cause.Kind{Code: netguard.Unreachable.Code, EN: "%s", ZH: "%s"}
	noResult     = &cause.Kind{
		Code: "api_reply_unexpected",
		EN:   "The request was carried out, but the API's reply has no %q. The tool's definition may be wrong.",
		ZH:   "请求已执行，但接口的应答中没有 %q，工具的定义可能有误。",
	}
	badBase = &cause.Kind{Code: "bad_base_url", EN: "The server's URL is not valid.", ZH: "服务地址无效。"}
)

// A Source sends each call as the request that its tool describes.
type Source struct {
	client      *source.Client
	base        *url.URL
	unreachable string
	listed      []*v1.Tool
	tools       map[string]*tool
	problem     error // the first fault in the definitions
}

// New returns the source of server's tools. A fault in their definitions is reported on use.
func New(server *v1.Server, client *source.Client) *Source {
	s := &Source{
		client: client, unreachable: server.GetHttpTools().GetUnreachableMessage(), tools: map[string]*tool{},
	}
	var err error
	if s.base, err = url.Parse(server.GetUrl()); err != nil {
		s.problem = badBase.New()
		return s
	}
	for _, definition := range server.GetHttpTools().GetTools() {
		tool, problem := compile(definition)
		if problem == nil && s.tools[definition.GetName()] != nil {
			problem = sameName.New()
		}
		if problem != nil {
			s.problem = inTool.New(definition.GetName(), problem)
			return s
		}
		s.tools[definition.GetName()] = tool
		s.listed = append(s.listed, &v1.Tool{
			Name: definition.GetName(), Description: definition.GetDescription(),
			InputSchema: tool.schema, Annotations: httpcall.Annotations(tool.method),
		})
	}
	return s
}

// ListTools sends nothing, since any request might have an effect.
func (s *Source) ListTools(context.Context) ([]*v1.Tool, error) {
	if s.problem != nil {
		return nil, s.problem
	}
	return s.listed, nil
}

// Call implements source.Source.
func (s *Source) Call(ctx context.Context, params []byte) ([]byte, error) {
	if s.problem != nil {
		return nil, s.problem
	}
	name, arguments := httpcall.ParseCall(params)
	tool := s.tools[name]
	if tool == nil {
		return nil, source.UnknownTool.New(name)
	}
	req, err := tool.request(ctx, s.base, arguments)
	if err != nil {
		return nil, err
	}
	reply, err := httpcall.Send(s.client, req)
	if s.unreachable != "" && netguard.Unreachable.Is(err) && !source.MayHaveRun(err) {
		return nil, notListening.New(s.unreachable)
	}
	if err != nil {
		return nil, err
	}
	return s.result(tool.definition, reply), nil
}

// Close has nothing to release.
func (s *Source) Close() {}

func (s *Source) result(definition *v1.HttpTool, reply httpcall.Reply) []byte {
	var said []byte
	if path := definition.GetErrorPath(); path != "" && !isNothing(reply.Pick(path)) {
		said = reply.Pick(path)
	}
	failed := said != nil
	if condition := definition.GetSuccessPath(); condition != "" {
		path, want, compares := strings.Cut(condition, "=")
		if !compares {
			want = "true"
		}
		flag := reply.Pick(strings.TrimSpace(path))
		if flag == nil && said == nil && reply.OK() {
			return source.TextResult(noResult.New(path).Error(), true)
		}
		failed = flag == nil || httpcall.Text(flag) != strings.Trim(strings.TrimPrefix(want, "="), ` "'`)
	}
	if failed || !reply.OK() {
		return reply.Failure(said, s.client.Masker)
	}
	path := definition.GetResultPath()
	if path == "" {
		return reply.Result()
	}
	value := reply.Pick(path)
	if value == nil {
		return source.TextResult(noResult.New(path).Error(), true)
	}
	return httpcall.ValueResult(value)
}

// isNothing reports the values with which APIs say "no error".
func isNothing(value []byte) bool {
	switch string(value) {
	case "", "null", "false", "0", `""`, "[]", "{}":
		return true
	}
	return false
}
