// Package httptools is the source whose tools are HTTP requests defined by hand.
package httptools

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/httprequest"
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
	tooCostly = &cause.Kind{
		Code: noResult.Code,
		EN:   "The request was carried out, but the API's reply is too large for the paths in the tool's definition.",
		ZH:   "请求已执行，但对于工具定义中的路径来说，接口的应答过大。",
	}
	badBase = &cause.Kind{Code: "bad_base_url", EN: "The server's URL is not valid.", ZH: "服务地址无效。"}
)

// A Source sends each call as the request that its tool describes.
type Source struct {
	client      *source.Client
	base        *url.URL
	unreachable string
	listed      []*v1.Tool
	tools       map[string]*httprequest.Template
	problem     error // why no tool can be called
}

// New returns the source of server's tools. A faulty definition does not take the others down.
func New(server *v1.Server, client *source.Client) *Source {
	s := &Source{client: client, unreachable: server.GetHttpTools().GetUnreachableMessage(), tools: map[string]*httprequest.Template{}}
	var err error
	if s.base, err = url.Parse(server.GetUrl()); err != nil {
		s.problem = badBase.New()
		return s
	}
	templates := httprequest.Templates(server)
	for _, t := range templates {
		s.tools[t.Definition.GetName()] = t // of two with one name, the last has the problem
	}
	for _, t := range templates {
		name := t.Definition.GetName()
		if name == "" || s.tools[name] != t {
			continue
		}
		tool := &v1.Tool{Name: name, Description: t.Definition.GetDescription(), InputSchema: t.Schema, Annotations: httprequest.Annotations(t.Method)}
		if t.Problem != nil {
			httpcall.MarkBroken(tool, t.Problem)
		}
		s.listed = append(s.listed, tool)
	}
	if len(templates) > 0 && !slices.ContainsFunc(templates, func(t *httprequest.Template) bool { return t.Problem == nil }) {
		s.problem = templates[0].Problem
	}
	return s
}

// ListTools sends nothing, since any request might have an effect.
func (s *Source) ListTools(context.Context, source.Caller) ([]*v1.Tool, error) {
	if s.problem != nil {
		return nil, s.problem
	}
	return s.listed, nil
}

// Call implements source.Source.
func (s *Source) Call(ctx context.Context, call source.Request) ([]byte, error) {
	if s.problem != nil {
		return nil, s.problem
	}
	name, arguments := httprequest.ParseCall(call.Params)
	tool := s.tools[name]
	if tool == nil {
		return nil, source.UnknownTool.New(name)
	}
	req, err := tool.Request(ctx, s.base, arguments)
	if err != nil {
		return nil, err
	}
	reply, err := httpcall.Send(s.client.For(call.Caller), req)
	if s.unreachable != "" && netguard.Unreachable.Is(err) && !source.MayHaveRun(err) {
		return nil, notListening.New(s.unreachable)
	}
	if err != nil {
		return nil, err
	}
	return s.result(tool, reply), nil
}

// Prepare implements source.Preparer.
func (s *Source) Prepare() { s.client.ExpectCalls() }

// Close has nothing to release.
func (s *Source) Close() {}

func (s *Source) result(tool *httprequest.Template, reply httpcall.Reply) []byte {
	said, saidErr := reply.Pick(tool.ErrorPath)
	flag, flagErr := reply.Pick(tool.SuccessPath)
	value, valueErr := reply.Pick(tool.ResultPath)
	if isNothing(said) {
		said = nil
	}
	if reply.OK() && cmp.Or(saidErr, flagErr, valueErr) != nil {
		return source.TextResult(tooCostly.New().Error(), true)
	}
	failed := said != nil
	if tool.SuccessPath != nil {
		path, want, compares := strings.Cut(tool.Definition.GetSuccessPath(), "=")
		if !compares {
			want = "true"
		}
		if flag == nil && said == nil && reply.OK() {
			return source.TextResult(noResult.New(path).Error(), true)
		}
		failed = flag == nil || httprequest.Text(flag) != strings.Trim(strings.TrimPrefix(want, "="), ` "'`)
	}
	switch path := tool.Definition.GetResultPath(); {
	case failed || !reply.OK():
		return reply.Failure(said, s.client.Masker)
	case path == "":
		return reply.Result()
	case path == "$":
		return reply.Whole()
	case value == nil:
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
