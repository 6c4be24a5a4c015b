package audit

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/rpc"
	"queqiao/services/registry/access"
)

// mayChange reports whether a method can change what is stored, or opens a session.
func mayChange(fullMethod string) bool {
	switch fullMethod {
	case v1.ServerService_TestServer_FullMethodName, v1.ServerService_CallTool_FullMethodName, v1.ConfigService_ExportConfig_FullMethodName,
		v1.AlertService_TestChannel_FullMethodName, v1.AlertService_TestWebhook_FullMethodName, v1.GrantService_StartGrant_FullMethodName,
		v1.NoteService_ListNotes_FullMethodName:
		return false
	case v1.AccountService_RedeemLink_FullMethodName, v1.AccountService_SignUp_FullMethodName,
		v1.AccountService_SignIn_FullMethodName, v1.AccountService_FinishOidc_FullMethodName:
		return true
	}
	return access.Writes(rpc.Rule(fullMethod))
}

// waitsForRunners reports the methods that change no setting, but have runners list tools. These
// store what they find by themselves, and could not if the request held a transaction open.
func waitsForRunners(fullMethod string) bool {
	return fullMethod == v1.ServerService_SyncServer_FullMethodName || fullMethod == v1.ServerService_SyncServers_FullMethodName
}

// didChange is false for a dry run, and for a config file or an enrolment that was applied already.
func didChange(req, resp any) bool {
	if r, ok := req.(interface{ GetDryRun() bool }); ok && r.GetDryRun() {
		return false
	}
	if enrolled, ok := resp.(*v1.EnrolEndpointResponse); ok {
		return enrolled.GetChanged()
	}
	report, ok := resp.(*v1.ConfigReport)
	return !ok || slices.ContainsFunc(report.GetEntries(), func(entry *v1.ConfigEntry) bool {
		return entry.GetAction() != v1.ConfigAction_CONFIG_ACTION_UNCHANGED && entry.GetAction() != v1.ConfigAction_CONFIG_ACTION_SKIPPED
	})
}

// target returns the id and name of what a request or response is about.
func target(m protoreflect.Message) (id, name string) {
	if inner := wrapped(m); inner != nil {
		m = inner
	}
	return firstText(m, "id", "server_id", "endpoint_id", "listing_id"), firstText(m, "email", "name")
}

// wrapped returns the endpoint, server, binding, group, user, channel or webhook that m wraps, if any.
func wrapped(m protoreflect.Message) protoreflect.Message {
	for _, name := range []protoreflect.Name{"endpoint", "server", "binding", "group", "user", "channel", "webhook"} {
		if field := m.Descriptor().Fields().ByName(name); field != nil && field.Message() != nil && !field.IsList() {
			return m.Get(field).Message()
		}
	}
	return nil
}

func firstText(m protoreflect.Message, names ...protoreflect.Name) string {
	for _, name := range names {
		if field := m.Descriptor().Fields().ByName(name); field != nil && field.Kind() == protoreflect.StringKind && m.Has(field) {
			return m.Get(field).String()
		}
	}
	return ""
}

// fieldNames returns the fields that a request clears, and those that its mask names or, without
// a mask, that it sets.
func fieldNames(request protoreflect.Message) []string {
	var masked, cleared []string
	if r, ok := request.Interface().(interface{ GetClear() []string }); ok {
		cleared = r.GetClear()
	}
	if r, ok := request.Interface().(interface {
		GetUpdateMask() *fieldmaskpb.FieldMask
	}); ok {
		masked = r.GetUpdateMask().GetPaths()
	}
	m := request
	if inner := wrapped(request); inner != nil {
		m = inner
	}
	names := []string{}
	for i, fields := 0, m.Descriptor().Fields(); i < fields.Len(); i++ {
		field := fields.Get(i)
		name := string(field.Name())
		leadsHere := func(path string) bool {
			first, _, _ := strings.Cut(path, ".")
			return first == name || first == field.JSONName()
		}
		changed := m.Has(field)
		if len(masked) > 0 && !slices.Contains(masked, "*") {
			changed = slices.ContainsFunc(masked, leadsHere)
		}
		if (changed || slices.ContainsFunc(cleared, leadsHere)) && name != "id" && name != "version" {
			names = append(names, name)
		}
	}
	return names
}
