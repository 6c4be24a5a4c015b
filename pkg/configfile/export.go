package configfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

// An export has each setting under its name in the API. It is written and read from the proto
// files' own descriptions, so it holds whatever the API can set, and a new setting needs no code here.
const (
	exportFormat = "queqiao-export"
	// withheldMark stands for a value that stays in the registry.
	withheldMark = "${stored}"
	// stableKey holds the bindings that a group's endpoints have outside its stage.
	stableKey = "stableServers"
)

var nothingStored = problem("nothing_stored",
	"No value of %q is stored here. Write it, or ${VARIABLE}, in place of ${stored}.",
	"这里没有保存 %q 的值。请把 ${stored} 换成实际的值或 ${变量名}。")

var stableWithoutStage = problem("stable_without_stage",
	`"stableServers" is for the endpoints outside a "stage". To give "servers" to the whole group, delete both.`,
	`"stableServers" 用于灰度范围 "stage" 之外的接入点。如需把 "servers" 发布到整个分组，请把两者都删除。`)

// loneForm matches a value or pin that is one of an endpoint's variables and nothing else, and so is no secret.
var loneForm = regexp.MustCompile(`^"?\$\{(?:endpoint|call)\.[\pL\pN_.-]+\}"?$`)

// A setting is a field that the API's callers choose.
type setting struct {
	protoreflect.FieldDescriptor
	key    string
	traits *v1.FieldTraits
}

// exportKeys are for the fields that hold names in a file, and ids in the API.
var exportKeys = map[protoreflect.FullName]string{"queqiao.v1.Group.bindings": "servers", "queqiao.v1.Stage.endpoint_ids": "endpoints"}

// settingsOf leaves out the fields that an entry's place in the file gives, which are in except.
func settingsOf(m protoreflect.Message, except ...string) (settings []setting) {
	for i, fields := 0, m.Descriptor().Fields(); i < fields.Len(); i++ {
		field := fields.Get(i)
		s := setting{field, cmp.Or(exportKeys[field.FullName()], field.JSONName()), proto.GetExtension(field.Options(), v1.E_Field).(*v1.FieldTraits)}
		isBindingEnd := m.Descriptor().Name() == "Binding" && (s.key == "endpointId" || s.key == "serverId")
		if !s.traits.GetOutputOnly() && !isBindingEnd && !slices.Contains(except, s.key) {
			settings = append(settings, s)
		}
	}
	return settings
}

// isWithheld also covers pins and hand-defined tools, which editors may see but which often hold keys.
func (s setting) isWithheld() bool {
	return s.traits.GetSecret() || s.traits.GetEditorsOnly() && s.FullName() != "queqiao.v1.Endpoint.vars"
}

// isPins is for the maps whose values are JSON texts.
func (s setting) isPins() bool { return s.Name() == "pin" || s.Name() == "pinned" }

// value describes each of the setting's values.
func (s setting) value() protoreflect.FieldDescriptor {
	if s.IsMap() {
		return s.MapValue()
	}
	return s.FieldDescriptor
}

func isDuration(field protoreflect.FieldDescriptor) bool {
	return field.Message() != nil && field.Message().FullName() == "google.protobuf.Duration"
}

// enumWord spells SERVER_KIND_HTTP_TOOLS as "http-tools".
func enumWord(value protoreflect.EnumValueDescriptor) string {
	prefix := strings.TrimSuffix(string(value.Parent().(protoreflect.EnumDescriptor).Values().Get(0).Name()), "UNSPECIFIED")
	return strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(string(value.Name()), prefix)), "_", "-")
}

// Export returns config as a file that has none of its secrets. Entries are in order of name, which must be distinct.
func Export(config *v1.Config) ([]byte, error) {
	bound := map[string]map[string]string{} // by endpoint, then by server
	servers := map[string]string{}
	for _, entry := range config.GetServers() {
		name := entry.GetServer().GetName()
		if !entry.GetNamedOnly() {
			servers[name] = braced(writeSettings(entry.GetServer().ProtoReflect(), "name"))
		}
		for endpoint, binding := range entry.GetEndpointBindings() {
			if bound[endpoint] == nil {
				bound[endpoint] = map[string]string{}
			}
			bound[endpoint][name] = braced(writeSettings(binding.ProtoReflect()))
		}
	}
	endpoints := map[string]string{}
	for _, endpoint := range config.GetEndpoints() {
		members := writeSettings(endpoint.ProtoReflect(), "name")
		if own := bound[endpoint.GetName()]; own != nil {
			members = append(members, member("servers", sortedObject(own)))
		}
		endpoints[endpoint.GetName()] = braced(members)
	}
	stable, groups := map[string]*v1.Group{}, map[string]string{}
	for _, group := range config.GetStableGroups() {
		stable[group.GetName()] = group
	}
	for _, group := range config.GetGroups() {
		members := writeSettings(group.ProtoReflect(), "name")
		if others := stable[group.GetName()]; others != nil {
			bindings := map[string]string{}
			for name, binding := range others.GetBindings() {
				bindings[name] = braced(writeSettings(binding.ProtoReflect()))
			}
			members = append(members, member(stableKey, sortedObject(bindings)))
		}
		groups[group.GetName()] = braced(members)
	}
	var text bytes.Buffer
	err := json.Indent(&text, []byte(braced([]string{
		member("format", quote(exportFormat)), member("mcpServers", sortedObject(servers)), member("groups", sortedObject(groups)),
		member("endpoints", sortedObject(endpoints)), member("alertChannels", writeNamed(config.GetChannels())),
	})+"\n"), "", "  ")
	return text.Bytes(), err
}

func quote(text string) string        { return string(hujson.String(text)) }
func member(key, value string) string { return quote(key) + ":" + value }
func braced(members []string) string  { return "{" + strings.Join(members, ",") + "}" }

func sortedObject(values map[string]string) string {
	var members []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		members = append(members, member(key, values[key]))
	}
	return braced(members)
}

func writeNamed[M interface {
	proto.Message
	GetName() string
}](entries []M) string {
	named := map[string]string{}
	for _, entry := range entries {
		named[entry.GetName()] = braced(writeSettings(entry.ProtoReflect(), "name"))
	}
	return sortedObject(named)
}

func writeSettings(m protoreflect.Message, except ...string) (members []string) {
	for _, s := range settingsOf(m, except...) {
		value := m.Get(s.FieldDescriptor)
		switch {
		case !m.Has(s.FieldDescriptor), s.key == "enabled" && s.HasPresence() && value.Bool(): // the default
		case s.IsMap():
			entries := map[string]string{}
			for key, entry := range value.Map().Range {
				entries[key.String()] = writeValue(s, entry)
			}
			members = append(members, member(s.key, sortedObject(entries)))
		case s.IsList() && s.isWithheld():
			members = append(members, member(s.key, quote(withheldMark)))
		case s.IsList():
			items := make([]string, value.List().Len())
			for i := range items {
				items[i] = writeValue(s, value.List().Get(i))
			}
			members = append(members, member(s.key, "["+strings.Join(items, ",")+"]"))
		default:
			members = append(members, member(s.key, writeValue(s, value)))
		}
	}
	return members
}

func writeValue(s setting, value protoreflect.Value) string {
	field := s.value()
	switch text, _ := value.Interface().(string); {
	case s.isWithheld() && loneForm.MatchString(text) && s.isPins() && json.Valid([]byte(text)):
		return text
	case s.isWithheld() && (s.isPins() || !loneForm.MatchString(text) || s.key != "headers" && s.key != "env"):
		return quote(withheldMark)
	case field.Kind() == protoreflect.StringKind:
		return quote(text)
	case field.Enum() != nil:
		return quote(enumWord(field.Enum().Values().ByNumber(value.Enum())))
	case isDuration(field):
		return quote(value.Message().Interface().(*durationpb.Duration).AsDuration().String())
	case field.Message() != nil:
		return braced(writeSettings(value.Message()))
	}
	return fmt.Sprint(value.Interface())
}

func isExport(root object) bool {
	i := slices.Index(root.folded, "format")
	return i >= 0 && root.members[i].is('"') && root.members[i].text() == exportFormat
}

// readExport fails the whole file for any fault, since only Queqiao writes one.
func (r *reader) readExport(root object) {
	config := r.config
	config.Exported = true
	root.get("format")
	servers := map[string]*v1.ConfigServer{}
	serverNamed := func(name string) *v1.ConfigServer {
		if servers[name] == nil {
			servers[name] = &v1.ConfigServer{Server: &v1.Server{Name: name}, NamedOnly: true, EndpointBindings: map[string]*v1.Binding{}}
			config.Servers = append(config.Servers, servers[name])
		}
		return servers[name]
	}
	for _, n := range root.get("mcpServers").exactEntries() {
		entry := serverNamed(n.key)
		entry.NamedOnly = false
		n.object().readSettings(entry.Server.ProtoReflect(), "name")
	}
	for _, n := range root.get("groups").exactEntries() {
		o, group := n.object(), &v1.Group{Name: n.key}
		if others := o.get(stableKey); others.present() {
			stable := &v1.Group{Name: n.key, Bindings: map[string]*v1.Binding{}}
			for _, entry := range others.exactEntries() {
				serverNamed(entry.key)
				stable.Bindings[entry.key] = entry.exportedBinding()
			}
			config.StableGroups = append(config.StableGroups, stable)
			if !o.get("stage").present() {
				others.failAtKey(stableWithoutStage)
			}
		}
		o.readSettings(group.ProtoReflect(), "name")
		for _, name := range slices.Sorted(maps.Keys(group.GetBindings())) {
			serverNamed(name)
		}
		config.Groups = append(config.Groups, group)
	}
	for _, n := range root.get("endpoints").exactEntries() {
		o, endpoint := n.object(), &v1.Endpoint{Name: n.key}
		for _, own := range o.get("servers").exactEntries() {
			serverNamed(own.key).EndpointBindings[n.key] = own.exportedBinding()
		}
		o.readSettings(endpoint.ProtoReflect(), "name")
		config.Endpoints = append(config.Endpoints, endpoint)
	}
	for _, n := range root.get("alertChannels").exactEntries() {
		channel := &v1.Channel{Name: n.key}
		n.object().readSettings(channel.ProtoReflect(), "name")
		config.Channels = append(config.Channels, channel)
	}
	root.refuseOthers()
}

func (n node) exportedBinding() *v1.Binding {
	binding := &v1.Binding{}
	n.object().readSettings(binding.ProtoReflect())
	return binding
}

// exactEntries is entries for keys that are neither trimmed nor taken for comments.
func (n node) exactEntries() (entries []node) {
	if !n.is('{') {
		return n.entries()
	}
	seen := map[string]bool{}
	pairs := n.value.Value.(*hujson.Object).Members
	for i := range pairs {
		entry := node{r: n.r, key: node{r: n.r, key: n.key, value: &pairs[i].Name}.text(), keyAt: pairs[i].Name.StartOffset, value: &pairs[i].Value}
		if seen[entry.key] {
			entry.failAtKey(duplicateKey, entry.key)
		}
		seen[entry.key], entries = true, append(entries, entry)
	}
	return entries
}

// readSettings reads what writeSettings wrote, and refuses any other key.
func (o object) readSettings(m protoreflect.Message, except ...string) {
	for _, s := range settingsOf(m, except...) {
		field, n := s.FieldDescriptor, o.get(s.key)
		switch oneof := s.ContainingOneof(); {
		case !n.present():
		case oneof != nil && m.WhichOneof(oneof) != nil:
			n.failAtKey(conflict, m.WhichOneof(oneof).JSONName(), n.key)
		case s.IsMap():
			entries := m.Mutable(field).Map()
			for _, entry := range n.exactEntries() {
				entries.Set(protoreflect.ValueOfString(entry.key).MapKey(), entry.readValue(s, entries.NewValue()))
			}
		case s.IsList():
			items := m.Mutable(field).List()
			for _, item := range n.oneOrList() {
				items.Append(item.readValue(s, items.NewElement()))
			}
		case s.Message() != nil && s.isWithheld() && n.isMark(): // Unmark keeps it
		default:
			m.Set(field, n.readValue(s, m.NewField(field)))
		}
	}
	o.refuseOthers()
}

func (n node) isMark() bool { return n.is('"') && n.text() == withheldMark }

// readValue returns one value of a setting, or empty. Only a secret takes ${NAME} from the environment.
func (n node) readValue(s setting, empty protoreflect.Value) protoreflect.Value {
	field := s.value()
	switch kind := field.Kind(); {
	case kind == protoreflect.StringKind:
		return protoreflect.ValueOfString(n.readText(s))
	case kind == protoreflect.BoolKind:
		return protoreflect.ValueOfBool(n.flagOr(false))
	case kind == protoreflect.Int32Kind, kind == protoreflect.Int64Kind:
		number, err := strconv.ParseInt(n.text(), 10, 64)
		if err != nil || kind == protoreflect.Int32Kind && int64(int32(number)) != number {
			n.fail(wantCount, n.key)
		} else if kind == protoreflect.Int32Kind {
			return protoreflect.ValueOfInt32(int32(number))
		} else {
			return protoreflect.ValueOfInt64(number)
		}
	case kind == protoreflect.EnumKind:
		numbers, words := map[string]protoreflect.EnumNumber{}, []string{}
		for i, values := 1, field.Enum().Values(); i < values.Len(); i++ {
			word := enumWord(values.Get(i))
			numbers[fold(word)], words = values.Get(i).Number(), append(words, word)
		}
		return protoreflect.ValueOfEnum(choose(n, numbers, strings.Join(words, ", ")))
	case isDuration(field):
		proto.Merge(empty.Message().Interface(), n.duration())
	case kind == protoreflect.MessageKind:
		n.object().readSettings(empty.Message())
	default:
		panic("an export cannot yet hold " + field.FullName()) // a test gives every setting
	}
	return empty
}

func (n node) readText(s setting) string {
	switch {
	case !s.isWithheld() || n.isMark():
		return n.text()
	case s.Parent().Name() == "Endpoint", s.Parent().Name() == "Channel": // no endpoint's variable is filled into these
		return n.expanded()
	case !s.isPins():
		return n.template()
	case n.is('"'):
		return quote(n.template())
	}
	return n.json()
}

// Unmark prepares an export's entry for the rule that an empty secret keeps the stored one: it empties each
// "${stored}", and copies from stored what is withheld but no secret. It fails if stored, which may be nil, lacks one.
func Unmark(next, stored proto.Message) error {
	if path := unmark(next.ProtoReflect(), stored.ProtoReflect()); path != "" {
		return nothingStored.New(path)
	}
	return nil
}

// unmark returns the path of a value that is not stored, or "".
func unmark(next, stored protoreflect.Message) string {
	for _, s := range settingsOf(next) {
		field := s.FieldDescriptor
		value, was := next.Get(field), stored.Get(field)
		switch {
		case !next.Has(field):
			if s.isWithheld() && s.Message() != nil && !s.IsMap() && stored.Has(field) {
				next.Set(field, was)
			}
		case s.IsMap():
			if path := unmarkEntries(s, value.Map(), was.Map()); path != "" {
				return s.key + "." + path
			}
		case s.Message() != nil && !s.IsList():
			if path := unmark(value.Message(), was.Message()); path != "" {
				return s.key + "." + path
			}
		case !s.isWithheld():
		case s.IsList() && value.List().Len() == 1 && value.List().Get(0).String() == withheldMark, !s.IsList() && value.String() == withheldMark:
			if next.Clear(field); !stored.Has(field) {
				return s.key
			}
		case s.IsList():
			for i := range value.List().Len() {
				if value.List().Get(i).String() == withheldMark { // it stands for the whole list or nothing
					return fmt.Sprintf("%s[%d]", s.key, i)
				}
			}
		}
	}
	return ""
}

func unmarkEntries(s setting, next, stored protoreflect.Map) string {
	for key, entry := range next.Range {
		was := stored.Get(key)
		switch {
		case s.value().Message() != nil:
			if !was.IsValid() {
				was = next.NewValue()
			}
			if path := unmark(entry.Message(), was.Message()); path != "" {
				return key.String() + "." + path
			}
		case !s.isWithheld() || entry.String() != withheldMark:
		case !was.IsValid():
			return key.String()
		case s.traits.GetSecret():
			next.Set(key, next.NewValue())
		default:
			next.Set(key, was)
		}
	}
	return ""
}
