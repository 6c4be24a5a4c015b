// Package configfile reads the JSON and TOML files in which people list their Xiaozhi endpoints and MCP
// servers, in the spellings of mcp_pipe, xiaozhi-client, mcphub, Codex and desktop MCP clients.
//
// Its messages give a line, a column and a cause, and never quote a value, since any may be secret.
package configfile

import (
	"path/filepath"
	"slices"

	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

const (
	// MaxBytes holds about 80,000 cloud endpoints, and leaves room in one gRPC message.
	MaxBytes = 32 << 20
	// maxEntries is as many endpoints as the registry loads at once.
	maxEntries = 100_000
	// maxBindings bounds endpoints without groups times servers, which grows faster than the file does.
	maxBindings = 1_000_000
)

var (
	unreadable = problem("unreadable", "%s cannot be read: %s.", "无法读取 %s：%s。")
	tooLarge   = problem("too_large", "The file is larger than the limit of %d MiB.", "文件超过 %d MiB 的上限。")
	tooMany    = problem("too_many_bindings",
		"Binding each server to each endpoint would pass the limit of %d bindings. Put the endpoints in groups.",
		"把每个服务绑定到每个接入点会超过 %d 个绑定的上限，请把接入点放进分组。")
	tooManyEntries = problem("too_many_entries",
		"There are more endpoints or servers than the limit of %d.", "接入点或服务的数量超过 %d 个的上限。")
	nothingFound = problem("empty",
		`No endpoint or server was found. Expected something like {"mcpServers": {"name": {"url": "…"}}}.`,
		`没有找到任何接入点或服务，应形如 {"mcpServers": {"名称": {"url": "…"}}}。`)
)

func problem(code, en, zh string) *cause.Kind {
	return &cause.Kind{Code: "config_" + code, Status: codes.InvalidArgument, EN: en, ZH: zh}
}

// Options say what a file may refer to. The zero value suits pasted text: it reads nothing.
type Options struct {
	// Dir is the file's folder, as an absolute path. Relative paths start there, and its .env is read.
	Dir string
	// LookupEnv gives the values of ${NAME} and MCP_ENDPOINT.
	LookupEnv func(name string) (string, bool)

	probe *probe // nil unless the reader is being asked for its settings
}

// Load reads the file at path, with its folder as Options.Dir.
func Load(path string, lookupEnv func(name string) (string, bool)) (*v1.Config, error) {
	return configOf(Open(path, lookupEnv))
}

// Open is Load for a caller who will look for further faults, or for edits.
func Open(path string, lookupEnv func(name string) (string, bool)) (*File, error) {
	sources := Sources{}
	data, problem := sources.read(path, path)
	if problem != nil {
		return nil, problem
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, unreadable.New(path, err.Error())
	}
	return read(data, Options{Dir: dir, LookupEnv: lookupEnv}, sources)
}

// Read reads a config file. One that is broken as a whole is an error, which is a cause. An entry
// that cannot be used goes to Config.Skipped by name, and the others still load. Endpoints have
// distinct names, and so have servers.
func Read(data []byte, options Options) (*v1.Config, error) {
	return configOf(read(data, options, Sources{}))
}

func configOf(file *File, err error) (*v1.Config, error) {
	if err != nil {
		return nil, err
	}
	return file.Config, nil
}

func read(data []byte, options Options, sources Sources) (*File, error) {
	r := &reader{options: options, sources: sources, config: &v1.Config{}, inputs: map[string]node{}}
	root := r.parse(data)
	if r.problem == nil {
		r.readDotenv(root)
		if o := root.object(); isExport(o) {
			r.readExport(o)
		} else {
			r.readRoot(o)
		}
	}
	if r.problem != nil {
		return nil, r.problem
	}
	return &File{Config: r.config, Sources: sources, r: r, root: root}, nil
}

func (r *reader) readRoot(root object) {
	r.readInputs(root.get("inputs"))
	servers, hasServers := serverNodes(root)
	endpoints := endpointNodes(root)
	groups := groupNodes(root)
	webhook, channels := root.get("webhook"), root.get("alertChannels")
	// A section that went unseen would remove all that was in it.
	if !hasServers {
		root.refuseTypos("mcpServers", "servers")
	}
	if len(endpoints) == 0 {
		root.refuseTypos("mcpEndpoint", "endpoints")
	}
	if len(groups) == 0 && root.holdsObject("group") {
		root.refuseTypos("groups")
	}
	root.refuseTypos("alertChannels")
	switch {
	case !hasServers && len(endpoints)+len(groups) == 0 && !webhook.present() && !channels.present():
		r.fail(nothingFound.New())
	case len(servers) > maxEntries || len(endpoints) > maxEntries || len(groups) > maxEntries:
		r.fail(tooManyEntries.New(maxEntries))
	default:
		r.readServers(root, servers)
		r.readGroups(groups)
		r.readEndpoints(endpoints, len(servers))
		r.readWebhook(webhook)
		r.readChannels(channels)
		r.noteUnread("file", "", withoutServers(root.unread(), servers))
	}
}

// withoutServers is for a file whose servers stand at its top.
func withoutServers(members, servers []node) []node {
	isServer := make(map[int]bool, len(servers))
	for _, server := range servers {
		isServer[server.keyAt] = true
	}
	return slices.DeleteFunc(members, func(member node) bool { return isServer[member.keyAt] })
}
