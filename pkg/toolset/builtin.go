package toolset

import v1 "queqiao/pkg/gen/queqiao/v1"

// Names that belong to Queqiao. They are reserved even where they are not
// offered, so that turning one on renames no other tool.
const (
	// ResultTool collects a slow or long result by its ticket.
	ResultTool = "queqiao_result"
	// FindTool searches the tools that are not listed.
	FindTool = "queqiao_find"
	// CallTool calls a tool that FindTool returned.
	CallTool = "queqiao_call"
	// ConfirmArgument carries the code of a tool that asks first.
	ConfirmArgument = "queqiao_confirm"
)

// DeviceMember is where a peer names its device: in a call's params, beside the tool's name.
const DeviceMember = "serialNumber"

const confirmSchema = `{"type":"string","description":"Leave out at first. After the user agrees, the code from the first reply."}`

var (
	resultTool = builtin(ResultTool,
		"Gets the result of a slow tool, or the next part of a long result. Use it only with a ticket from an earlier reply.",
		`{"properties":{"ticket":{"type":"string","description":"The text after ticket= in that reply."}},"required":["ticket"]}`)
	findTool = builtin(FindTool,
		"Finds more tools. When no listed tool fits the request, search here, then run one with "+CallTool+".",
		`{"properties":{"query":{"type":"string","description":"Keywords for the task, in both Chinese and English."}},"required":["query"]}`)
	callTool = builtin(CallTool,
		"Runs a tool that "+FindTool+" returned.",
		`{"properties":{"name":{"type":"string","description":"The tool's name."},`+
			`"arguments":{"type":"object","description":"Its arguments, as its inputSchema describes them."}},"required":["name"]}`)
)

func builtin(name, description, inputSchema string) *Tool {
	source := &v1.Tool{Name: name, InputSchema: inputSchema}
	return &Tool{Name: name, Description: description, Source: source, form: plainForm(source), listed: true}
}

func isReserved(name string) bool { return name == ResultTool || name == FindTool || name == CallTool }
