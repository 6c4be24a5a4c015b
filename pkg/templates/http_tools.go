package templates

import (
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

// godotTimeout is short because a game that is paused in the debugger never answers.
const godotTimeout = 10 * time.Second

func godot() Template {
	tool := func(name, description, schema, parameters string) *v1.HttpTool {
		return &v1.HttpTool{
			Name: name, Description: description, InputSchema: schema,
			Method: "POST", Path: "/", Body: `{"Method":"` + name + `","Parameters":` + parameters + `}`,
			ResultPath: "Data", SuccessPath: "Success", ErrorPath: "Error",
		}
	}
	return Template{
		form: &v1.Template{
			Id: "godot", Name: "Godot debug bridge", NameZh: "Godot 调试桥",
			Description:   "Inspects the scene tree of a running Godot game.",
			DescriptionZh: "查看正在运行的 Godot 游戏的场景树。",
			Fields: []*v1.TemplateField{{
				Key: urlField, Label: "Address", LabelZh: "地址", DefaultValue: "http://127.0.0.1:7777", Required: true,
				Help: "Where the game's debug bridge listens.", HelpZh: "游戏中调试桥监听的地址。",
			}},
		},
		build: func(values map[string]string) *v1.Server {
			server := httpTools(values[urlField],
				tool("get_scene_tree", "Lists the nodes of the running game's scene, as a tree.", `{"type":"object","properties":{}}`, `{}`),
				tool("get_node_info", "Gives the type and properties of one node of the running game.",
					oneText("nodePath", "The node's path, such as /root/Main/Player."), `{"nodePath":"{nodePath}"}`),
			)
			server.HttpTools.UnreachableMessage = "The game is not running. Start it and try again."
			server.Timeout = durationpb.New(godotTimeout)
			return server
		},
	}
}

func actionServer() Template {
	const messages = "/mcp/messages"
	tool := func(name, description, schema, request string) *v1.HttpTool {
		return &v1.HttpTool{
			Name: name, Description: description, InputSchema: schema,
			Method: "POST", Path: messages, Body: `{"type":"request",` + request + `}`,
			ResultPath: "data", ErrorPath: "error",
		}
	}
	return Template{
		form: &v1.Template{
			Id: "action-server", Name: "Action-style server", NameZh: "Action 风格服务",
			Description:   "A server that calls itself MCP, but takes actions at /mcp/messages in place of JSON-RPC.",
			DescriptionZh: "自称 MCP，却在 /mcp/messages 接收 action 请求而非 JSON-RPC 的服务。",
			Fields: []*v1.TemplateField{{
				Key: urlField, Label: "Address", LabelZh: "地址", DefaultValue: "http://127.0.0.1:8000", Required: true,
				Help: "Where the server listens.", HelpZh: "该服务监听的地址。",
			}},
		},
		build: func(values map[string]string) *v1.Server {
			return httpTools(strings.TrimSuffix(values[urlField], messages),
				tool("add", "Adds two whole numbers and gives their sum.",
					`{"type":"object","properties":{"a":{"type":"integer","description":"The first number."},`+
						`"b":{"type":"integer","description":"The second number."}},"required":["a","b"]}`,
					`"action":"execute","tool":"add","data":{"a":"{a}","b":"{b}"}`),
				tool("get_metrics", "Answers a question about the server's metrics.",
					oneText("question", "The question, in plain words."),
					`"action":"execute","tool":"get_metrics","data":{"question":"{question}"}`),
				tool("greeting", "Gives a greeting for a person by name.",
					oneText("name", "The name of the person to greet."),
					`"action":"get","resource":"greeting://{name}","data":{}`),
			)
		},
	}
}

func httpTools(address string, tools ...*v1.HttpTool) *v1.Server {
	return &v1.Server{Kind: v1.ServerKind_SERVER_KIND_HTTP_TOOLS, Url: address, HttpTools: &v1.HttpToolsSource{Tools: tools}}
}

// oneText returns the schema of a tool that takes one string.
func oneText(name, description string) string {
	return `{"type":"object","properties":{"` + name + `":{"type":"string","description":"` + description + `"}},"required":["` + name + `"]}`
}
