package accounts

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v4"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"queqiao/e2e/harness"
	"queqiao/pkg/rpc"
)

type method = protoreflect.MethodDescriptor

// An answer is an RPC's outcome. For a stream, it is the first message's.
type answer struct {
	code codes.Code
	// text is the response as JSON, or the error's message.
	text string
}

// A transport calls any method, with a token unless that is empty. It reports false if it has no route to it.
type transport func(t *testing.T, token string, m method, request proto.Message) (answer, bool)

// inTenant returns a token that transports send with the header that chooses a tenant.
func inTenant(token, tenantID string) string { return token + " " + tenantID }

func overGRPC(conn *grpc.ClientConn) transport {
	return func(t *testing.T, token string, m method, request proto.Message) (answer, bool) {
		ctx, cancel := context.WithCancel(harness.Context(t))
		defer cancel()
		token, tenantID, chosen := strings.Cut(token, " ")
		if chosen {
			ctx = rpc.WithTenant(ctx, tenantID)
		}
		if token != "" {
			ctx = rpc.WithToken(ctx, token)
		}
		name := fmt.Sprintf("/%s/%s", m.Parent().FullName(), m.Name())
		stream := try(conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: m.IsStreamingServer()}, name)).ok(t)
		_ = stream.SendMsg(request) // RecvMsg reports what went wrong
		response := dynamicpb.NewMessage(m.Output())
		if err := stream.RecvMsg(response); err != nil {
			return answer{status.Code(err), status.Convert(err).Message()}, true
		}
		return answer{codes.OK, protojson.Format(response)}, true
	}
}

type httpRule struct{ Selector, Get, Post, Put, Patch, Delete, Body string }

// httpStatuses are those that REST must give for the codes that access rules give.
var httpStatuses = map[codes.Code]int{
	codes.Unauthenticated: http.StatusUnauthorized, codes.PermissionDenied: http.StatusForbidden, codes.NotFound: http.StatusNotFound,
}

func overREST(t *testing.T, baseURL string) transport {
	var file struct{ HTTP struct{ Rules []httpRule } }
	if err := yaml.Unmarshal(try(os.ReadFile(filepath.Join(harness.Root(), "proto", "http.yaml"))).ok(t), &file); err != nil {
		t.Fatal(err)
	}
	rules := map[protoreflect.FullName]httpRule{}
	for _, rule := range file.HTTP.Rules {
		rules[protoreflect.FullName(rule.Selector)] = rule
	}
	return func(t *testing.T, token string, m method, request proto.Message) (answer, bool) {
		rule, ok := rules[m.FullName()]
		if !ok {
			if m.ParentFile().Package() == "queqiao.v1" {
				t.Errorf("%s has no REST route", m.FullName())
			}
			return answer{}, false
		}
		req := rule.request(t, baseURL, request)
		token, tenantID, chosen := strings.Cut(token, " ")
		if chosen {
			req.Header.Set("X-Queqiao-Tenant", tenantID)
		}
		if token != "" {
			req.Header.Set("Authorization", "Bearer "+token)
		}
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		var body json.RawMessage
		if err := json.NewDecoder(resp.Body).Decode(&body); err != nil {
			t.Fatalf("%s: status %d: %v", m.Name(), resp.StatusCode, err)
		}
		if resp.StatusCode == http.StatusOK {
			return answer{codes.OK, string(body)}, true
		}
		failure := gjson.GetBytes(body, "[error,@this].0") // a stream wraps its error
		code := codes.Code(failure.Get("code").Uint())
		if want, ok := httpStatuses[code]; ok && resp.StatusCode != want {
			t.Errorf("%s: %v came with status %d, want %d", m.Name(), code, resp.StatusCode, want)
		}
		return answer{code, failure.Get("message").String()}, true
	}
}

func (r httpRule) request(t *testing.T, baseURL string, message proto.Message) *http.Request {
	fields := gjson.ParseBytes(try(protojson.MarshalOptions{UseProtoNames: true}.Marshal(message)).ok(t))
	var verb, path string
	for candidate, pattern := range map[string]string{"GET": r.Get, "POST": r.Post, "PUT": r.Put, "PATCH": r.Patch, "DELETE": r.Delete} {
		if pattern != "" {
			verb, path = candidate, os.Expand(strings.ReplaceAll(pattern, "{", "${"), func(name string) string { return fields.Get(name).String() })
		}
	}
	var body []byte
	switch r.Body {
	case "":
		path += "?" + addQuery(url.Values{}, "", fields).Encode()
	case "*":
		body = []byte(fields.Raw)
	default:
		body = []byte(cmp.Or(fields.Get(r.Body).Raw, "{}"))
	}
	return try(http.NewRequestWithContext(harness.Context(t), verb, baseURL+path, bytes.NewReader(body))).ok(t)
}

func addQuery(query url.Values, prefix string, object gjson.Result) url.Values {
	for name, value := range object.Map() {
		if value.IsObject() {
			addQuery(query, prefix+name+".", value)
			continue
		}
		for _, item := range value.Array() {
			query.Add(prefix+name, item.String())
		}
	}
	return query
}
