package configfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/serverkind"
	"queqiao/pkg/templates"
)

// probeMark stands before the object of a sample whose settings are wanted.
const probeMark = "@"

// An outline adds words and types to the keys that the reader asks for. A key that it lacks is in the reference
// all the same, with the label and type of its proto field. One that the reader no longer asks for is left out.
type outline struct {
	Section
	// samples take the reader down each path on which it asks for other keys.
	samples []string
	// unasked are keys that the reader takes only when they are there.
	unasked  []string
	messages []proto.Message
}

func describe(keys string, value schema, en, zh string) Setting {
	return Setting{Keys: strings.Fields(keys), EN: en, ZH: zh, Schema: value}
}

// foreign describes settings that are read for the sake of another program's files.
func foreign(program, keys string) (settings []Setting) {
	for key := range strings.FieldsSeq(keys) {
		settings = append(settings, describe(key, nil, "As in "+program+".", "与 "+program+" 中的含义相同。"))
	}
	return settings
}

func switches() []Setting {
	return []Setting{
		describe("enabled enable isActive", flagSchema(), "false turns it off.", "设为 false 即停用。"),
		describe("disabled", flagSchema(), "true turns it off.", "设为 true 即停用。"),
	}
}

func rules(en, zh string) []Setting {
	return []Setting{
		describe("allow", nil, en+` A condition in CEL, as in "now.hour < 21", or a list.`, zh+`写成 CEL 条件，如 "now.hour < 21"，多条则写成列表。`),
		describe("refusal", textSchema(), "What the agent is told when that rule refuses a call.", "调用被规则拒绝时，告诉智能体的话。"),
	}
}

func note() Setting {
	return describe("description", textSchema(), "A note for yourself.", "给自己看的备注。")
}

func inServer(entry string) string { return `{"mcpServers": {"s": ` + entry + `}}` }

func outlines() []outline {
	return []outline{
		fileOutline(), endpointOutline(), serverOutline(), authOutline(), httpToolOutline(),
		toolOutline(), bindingOutline(), groupOutline(), stageOutline(), channelOutline(), webhookOutline(),
	}
}

func fileOutline() outline {
	endpoint := either(textSchema(), refer("endpoint"))
	return outline{
		samples: []string{`@{"mcpServers": {}, "groups": {}, "mcp": {}, "modelscope": {}, "systemConfig": {}}`},
		Section: Section{Name: "file", EN: "The top of the file.", ZH: "文件的最外层。", Settings: slices.Concat([]Setting{
			describe("mcpEndpoint", oneOrListOf(endpoint), "The MCP endpoint address from the Xiaozhi console, or a list of endpoints. With no endpoint in the file, the variable MCP_ENDPOINT is used.",
				"小智控制台中的 MCP 接入点地址，或接入点列表。文件中没有接入点时，使用环境变量 MCP_ENDPOINT。"),
			describe("endpoints mcpEndpoints", either(byName(endpoint), listOf(endpoint), textSchema()), "Endpoints by name.", "按名称列出的接入点。"),
			describe("mcpServers servers context_servers", either(byName(refer("server")), listOf(refer("server"))), "Servers by name.", "按名称列出的服务。"),
			describe("groups", either(byName(refer("group")), listOf(schema{})), "Groups by name.", "按名称列出的分组。"),
			describe("alertChannels", byName(either(textSchema(), refer("channel"))), "Where alerts go, by name. Each is a URL or an object.", "按名称列出的告警渠道，每项是一个地址或对象。"),
			describe("webhook", refer("webhook"), `The alert channel named "webhook".`, "名为“webhook”的告警渠道。"),
		}, foreign("VS Code", "inputs mcp"), foreign("xiaozhi-client", "mcpServerConfig modelscope customMCP"), foreign("mcphub", "systemConfig"))},
	}
}

func endpointOutline() outline {
	text := textSchema()
	return outline{
		samples: []string{`{"mcpEndpoint": [@{}]}`}, messages: []proto.Message{&v1.EndpointOptions{}, &v1.Endpoint{}},
		Section: Section{Name: "endpoint", EN: "One Xiaozhi agent.", ZH: "一个小智智能体。", Settings: append([]Setting{
			describe("url", text, "The MCP endpoint address from the Xiaozhi console.", "小智控制台中的 MCP 接入点地址。"),
			describe("outletOnly", flagSchema(), "In place of url: served at the MCP outlet alone.", "代替 url：只通过 MCP 出口提供工具。"),
			describe("name", text, "Its name, for an endpoint in a list. By default it is called after its agent, as in agent-12345.", "名称，用于列表中的接入点。默认按智能体命名，如 agent-12345。"),
			note(),
			describe("groups", oneOrListOf(text), "The groups whose servers it gets. It then gets no other server unless its servers names it.", "它所在的分组。设置后，只获得分组中的服务和 servers 中点名的服务。"),
			describe("servers", namedBindings(), "A list of the only servers that it gets, or an object with what differs for it.", "写成列表，则只获得这些服务；写成对象，则逐个覆盖服务的设置。"),
			describe("vars", byName(text), "Its own values, for ${endpoint.vars.NAME}.", "它自己的变量，用 ${endpoint.vars.名称} 引用。"),
			describe("secrets", byName(text), "Its own secret values, for ${endpoint.secrets.NAME}.", "它自己的机密值，用 ${endpoint.secrets.名称} 引用。"),
			describe("profile", text, "The kind of peer. By default it is told from the URL.", "对端的类型，默认根据地址判断。"),
			describe("deadline", text, `When the agent is answered, done or not, as in "8s". By default 25s.`, `无论是否完成，最迟多久答复智能体，如 "8s"，默认 25s。`),
			describe("maxResultBytes", countSchema(), "The largest frame for a result. By default 8,192 on the cloud, else 65,536.", "单个结果帧的最大字节数。官方云默认 8192，其他默认 65536。"),
			describe("tickets", flagSchema(), "Offer queqiao_result for slow and long results. On by default.", "为耗时或过长的结果提供 queqiao_result，默认开启。"),
			describe("searchTools", flagSchema(), "List favourites only, with queqiao_find and queqiao_call.", "只列出常用工具，其余通过 queqiao_find 和 queqiao_call 使用。"),
			describe("listBudgetBytes", countSchema(), "The tool list's size above which advice is given. By default 16,384.", "工具列表超过这个字节数时给出建议，默认 16384。"),
			describe("recordPayloads", flagSchema(), "Keep arguments and results in the history. Off by default.", "在调用记录中保存参数和结果，默认关闭。"),
			describe("dailyCap", countSchema(), "The most calls in a day.", "每日调用次数的上限。"),
			describe("timeZone", text, `Where the agent is, as in "Europe/Berlin". By default a group's zone, or the service's.`, `智能体所在的时区，如 "Asia/Shanghai"。默认跟随分组或鹊桥的时区。`),
		}, switches()...)},
	}
}

func namedBindings() schema {
	return either(oneOrListOf(textSchema()), byName(either(flagSchema(), refer("binding"))))
}

// toolChoice is what a server's entry and a binding have in common.
func toolChoice() []Setting {
	names := oneOrListOf(textSchema())
	return slices.Concat([]Setting{
		describe("tools", either(names, byName(either(flagSchema(), refer("tool")))),
			"A list of the only tools to offer, or an object that turns single tools on or off, or shapes them.", "只提供列表中的工具；或用对象逐个开关、调整工具。"),
		describe("includeTools enabledTools", names, `Only these tools. With "*", these and all the others.`, `只提供这些工具。含有 "*" 时，其余工具也一并提供。`),
		describe("disabledTools excludeTools", names, "Not these tools.", "不提供这些工具。"),
		describe("resources", either(flagSchema(), schema{"type": "object"}), "Also offer its resources as tools.", "把它的资源也作为工具提供。"),
		describe("pin", byName(schema{}), "Arguments with fixed values, in every tool that declares them.", "固定参数的值，对声明了该参数的每个工具生效。"),
		describe("confirm", flagSchema(), "true: all its tools ask first. false: none does. By default, destructive ones ask.", "true：所有工具执行前都先确认；false：都不确认。默认只确认有破坏性的工具。"),
	}, rules("A rule for all its tools.", "对其全部工具生效的规则。"), switches())
}

func serverOutline() outline {
	text := textSchema()
	samples, template := []string{inServer(`@{"command": "c"}`), inServer(`@{"url": "http://h", "options": {}, "oauth": {}}`)},
		describe("template", text, "A ready-made server. Its fields go beside this.", "现成的服务模板，其字段与此项并列填写。")
	for _, kind := range serverkind.All() {
		samples = append(samples, inServer(fmt.Sprintf(`@{"type": %q}`, kind.Types[0])))
	}
	for _, t := range templates.All() {
		template.Choices = append(template.Choices, t.Form().GetId())
		samples = append(samples, inServer(fmt.Sprintf(`@{"template": %q}`, t.Form().GetId())))
	}
	return outline{
		samples: samples, unasked: []string{"openapi"}, messages: []proto.Message{&v1.Server{}, &v1.StdioSource{}, &v1.Binding{}},
		Section: Section{Name: "server", EN: "A source of tools.", ZH: "工具的来源。", Settings: slices.Concat([]Setting{
			describe("type transport transportType", text, "Its kind. An MCP server needs none: http and sse are hints, and the other is tried too.", "服务的类型。MCP 服务可以不填，http 和 sse 两种方式都会尝试。"),
			describe("url serverUrl httpUrl", text, "The address of the MCP server, OpenAPI document or HTTP API.", "MCP 服务、OpenAPI 文档或 HTTP 接口的地址。"),
			describe("command", either(oneOrListOf(text), schema{"type": "object"}), "The program of a stdio server, such as npx.", "本地命令服务的程序，如 npx。"),
			describe("args", listOf(text), "The program's arguments.", "程序的参数。"),
			describe("env environment", byName(text), "The program's environment variables.", "程序的环境变量。"),
			describe("envFile", text, "A file with more of them.", "存放更多环境变量的文件。"),
			describe("cwd", text, "The program's working folder. By default it is this file's.", "程序的工作目录，默认为本文件所在的目录。"),
			describe("allowCopies", flagSchema(), "Let each toolrunner run a copy of the program.", "允许每个执行器各运行一份该程序。"),
			template,
			describe("token", text, "A template's token, or the one in a dial-in server's URL.", "模板所需的令牌，或拨入服务地址中的令牌。"),
			describe("key", text, "A template's API key.", "模板所需的 API 密钥。"),
			describe("file", text, "An OpenAPI document's file, in place of url.", "OpenAPI 文档的文件，代替 url。"),
			describe("document", nil, "An OpenAPI document written here, in place of url.", "直接写在此处的 OpenAPI 文档，代替 url。"),
			describe("baseUrl", text, "Where an OpenAPI server's requests go. For other kinds, the same as url.", "OpenAPI 服务的请求发往何处；对其他类型等同于 url。"),
			describe("httpTools", byName(refer("httpTool")), "The tools of an http-tools server, by name.", "http-tools 服务的工具，按名称列出。"),
			describe("unreachableMessage", text, "What the agent is told when an http-tools server cannot be reached.", "http-tools 服务无法连接时，告诉智能体的话。"),
			describe("notifyChannel", text, "The alert channel that a builtin server sends agents' messages to.", "内置服务把智能体的通知发往哪个告警渠道。"),
			describe("headers http_headers", byName(text), "Sent with each request.", "随每个请求发送的请求头。"),
			describe("auth", either(refer("auth"), schema{"const": "oauth"}), "How Queqiao signs in to the server.", "鹊桥向该服务认证的方式。"),
			describe("caFile", text, "A PEM file with a certificate authority that this server alone trusts.", "仅此服务信任的 CA 证书文件（PEM）。"),
			describe("caCertificate", text, "The same as text.", "同上，直接填写证书内容。"),
			describe("forwardIdentity", flagSchema(), "Send X-User-Id, X-User-Email and X-Endpoint-Id.", "发送 X-User-Id、X-User-Email 和 X-Endpoint-Id。"),
			describe("timeout", text, `How long a call may run, as in "30s". By default 5m. A bare number is seconds below 1,000 and milliseconds above 3,600; between those, add the unit.`,
				`一次调用最长可运行多久，如 "30s"，默认 5m。只写数字时，小于 1000 按秒计，大于 3600 按毫秒计，介于两者之间须写明单位。`),
			describe("pool", text, `The pool of toolrunners that reaches it, if not "default".`, `由哪个执行器池访问它，默认为 "default"。`),
			describe("name id", text, "Its name, for a server in a list.", "名称，用于列表中的服务。"),
			note(),
		}, toolChoice(), foreign("Cherry Studio", "registryUrl"), foreign("mcphub", "options oauth openapi"),
			foreign("Codex", "bearer_token bearer_token_env_var env_http_headers env_vars tool_timeout_sec default_tools_approval_mode scopes scope"))},
	}
}

func authOutline() outline {
	var samples []string
	for _, method := range slices.Sorted(maps.Keys(authMethods)) {
		samples = append(samples, inServer(fmt.Sprintf(`{"url": "http://h", "auth": @{"type": %q}}`, method)))
	}
	text := textSchema()
	return outline{samples: samples, unasked: []string{"CLIENT_ID", "CLIENT_SECRET"}, Section: Section{
		Name: "auth", EN: "A server's credentials.", ZH: "服务的凭据。", Settings: []Setting{
			describe("type", text, "The method. For oauth, sign in from the console afterwards.", "认证方式。使用 oauth 时，之后还要在控制台登录。"),
			describe("token", text, "For bearer: the token.", "bearer：令牌。"),
			describe("username", text, "For basic: the user's name.", "basic：用户名。"),
			describe("password", text, "For basic: the password.", "basic：密码。"),
			describe("key", text, "For api-key: the key.", "api-key：密钥。"),
			describe("header", text, "For api-key: the header that carries it. By default X-API-Key, or as an OpenAPI document says.", "api-key：携带密钥的请求头，默认为 X-API-Key 或 OpenAPI 文档所指定的。"),
			describe("prefix", text, "For api-key: a word that goes before the key.", "api-key：加在密钥前面的词。"),
			describe("clientId CLIENT_ID", text, "For client-credentials and oauth: the client's id.", "client-credentials 和 oauth：客户端 ID。"),
			describe("clientSecret CLIENT_SECRET", text, "For client-credentials and oauth: the client's secret.", "client-credentials 和 oauth：客户端密钥。"),
			describe("authorizationUrl authorizationEndpoint", text, "For oauth: where people sign in, if the server does not say.", "oauth：登录地址，服务未提供时才需要填写。"),
			describe("tokenUrl tokenEndpoint", text, "Where tokens come from, if the server does not say.", "获取令牌的地址，服务未提供时才需要填写。"),
			describe("scopes scope", oneOrListOf(text), "The scopes to ask for.", "要申请的权限范围。"),
		},
	}}
}

func httpToolOutline() outline {
	text := textSchema()
	return outline{
		samples: []string{inServer(`{"type": "http-tools", "httpTools": {"t": @{}}}`)}, messages: []proto.Message{&v1.HttpTool{}},
		Section: Section{Name: "httpTool", EN: "A tool that makes one HTTP request.", ZH: "发出一个 HTTP 请求的工具。", Settings: []Setting{
			describe("description", text, "What the model is told that it does.", "告诉模型它的用途。"),
			describe("inputSchema", nil, "The JSON Schema of its arguments.", "参数的 JSON Schema。"),
			describe("method", text, "The HTTP method.", "HTTP 方法。"),
			describe("path", text, "What follows the server's url.", "接在服务 url 之后的路径。"),
			describe("body", nil, "The request's body.", "请求体。"),
			describe("resultPath", text, "The part of a JSON reply that is the result.", "JSON 响应中作为结果的部分。"),
			describe("successPath", text, "The part that says whether it worked.", "表示是否成功的部分。"),
			describe("errorPath", text, "The part that says what went wrong.", "说明出错原因的部分。"),
		}},
	}
}

func toolOutline() outline {
	return outline{
		samples: []string{inServer(`{"command": "c", "tools": {"t": @{}}}`)}, messages: []proto.Message{&v1.ToolShape{}},
		Section: Section{Name: "tool", EN: "How one tool is offered.", ZH: "单个工具的提供方式。", Settings: slices.Concat([]Setting{
			describe("name", textSchema(), "The name that the model sees.", "模型看到的名称。"),
			describe("description", textSchema(), "The description that the model sees.", "模型看到的描述。"),
			describe("pin", byName(schema{}), "Arguments that leave the schema and override the model's.", "固定参数：不再提供给模型，并覆盖模型给出的值。"),
			describe("confirm", flagSchema(), "Ask first, or not, whatever the server's confirm says.", "执行前是否确认，优先于服务的 confirm。"),
			describe("keep", oneOrListOf(textSchema()), "The only parts of a JSON result that the agent gets.", "智能体只会收到 JSON 结果中的这些部分。"),
			describe("say", textSchema(), "A sentence, filled from the result, that the agent gets in its place. false undoes the server's.", "用结果填写的一句话，代替结果交给智能体。设为 false 可取消服务上的此项设置。"),
			describe("favorite favourite", flagSchema(), "Stays listed under searchTools.", "开启 searchTools 后仍然列出。"),
		}, rules("A rule that each call must meet.", "每次调用都须满足的规则。"), switches(), foreign("Codex", "approval_mode"))},
	}
}

func bindingOutline() outline {
	return outline{
		samples:  []string{`{"mcpServers": {"s": {"command": "c"}}, "groups": {"g": {"servers": {"s": @{}}}}}`},
		messages: []proto.Message{&v1.Binding{}},
		Section: Section{
			Name: "binding", EN: "What differs from a server's own settings, for one endpoint or group.", ZH: "某个接入点或分组与服务自身设置不同的部分。",
			Settings: toolChoice(),
		},
	}
}

func groupOutline() outline {
	return outline{
		samples: []string{`{"groups": {"g": @{}}}`}, messages: []proto.Message{&v1.Group{}},
		Section: Section{Name: "group", EN: "Servers that many endpoints share.", ZH: "多个接入点共用的一组服务。", Settings: append([]Setting{
			describe("servers", namedBindings(), "The only servers that it gives: a list, or an object with their settings.", "分组提供的服务：列表，或带有各自设置的对象。"),
			describe("default isDefault", flagSchema(), "Endpoints with no groups are in it.", "未设置 groups 的接入点都属于此分组。"),
			describe("stage", refer("stage"), "Who gets a change first. By default everyone gets it at once.", "改动先灰度发布给谁，默认直接全量生效。"),
			describe("dailyCap", countSchema(), "The most calls in a day, for all its endpoints together.", "组内所有接入点合计的每日调用上限。"),
			describe("timeZone", textSchema(), "The time zone of its endpoints that name none.", "组内未设置时区的接入点所用的时区。"),
			note(),
		}, rules("A rule for all its endpoints' calls.", "对组内接入点的调用生效的规则。")...)},
	}
}

func stageOutline() outline {
	return outline{
		samples: []string{`{"groups": {"g": {"stage": @{}}}}`}, messages: []proto.Message{&v1.Stage{}},
		Section: Section{Name: "stage", EN: "The endpoints that get a group's change first.", ZH: "先获得分组改动的接入点。", Settings: []Setting{
			describe("percent", countSchema(), "A share of the group.", "占分组的百分比。"),
			describe("endpoints", oneOrListOf(textSchema()), "Endpoints by name.", "按名称指定的接入点。"),
		}},
	}
}

func channelSettings() []Setting {
	return append([]Setting{
		describe("url", textSchema(), "Where alerts are sent.", "告警发往的地址。"),
		describe("secret", textSchema(), "The key that signs them, or the service's token.", "用于签名的密钥，或对方服务的令牌。"),
		describe("kind", textSchema(), "The service. By default it is told from the URL.", "渠道类型，默认根据地址判断。"),
		describe("language", textSchema(), "The language of its messages.", "告警消息的语言。"),
	}, switches()...)
}

func channelOutline() outline {
	return outline{
		samples: []string{`{"alertChannels": {"c": @{}}}`}, messages: []proto.Message{&v1.Channel{}},
		Section: Section{Name: "channel", EN: "Where alerts go.", ZH: "告警渠道。", Settings: channelSettings()},
	}
}

func webhookOutline() outline {
	return outline{
		samples: []string{`{"webhook": @{}}`},
		Section: Section{Name: "webhook", EN: "A channel that gets alerts as signed JSON.", ZH: "以带签名的 JSON 接收告警的渠道。", Settings: channelSettings()[:2]},
	}
}
