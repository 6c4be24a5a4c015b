package dialsource

import (
	"queqiao/pkg/cause"
	"queqiao/pkg/dialrelay"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/mcpconn"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/pkg/toolset"
	"queqiao/pkg/toolset/schema"
)

// maxHops is far more bridges than anyone chains on purpose.
const maxHops = 8

var loop = &cause.Kind{
	Code: "bridge_loop",
	EN:   "The call came back to a bridge that it had already crossed, so it was stopped. Remove the loop in the dial-in set-up.",
	ZH:   "调用又回到了已经过的桥接节点，已被中止。请检查拨入配置中是否存在环路。",
}

// addHop returns the JSON list hops with serverID added, or false if that would close a loop.
func addHop(hops []byte, serverID string) ([]byte, bool) {
	list, count := []byte("["), 0
	for hop := range jsonwalk.Elements(hops) {
		if count++; jsonwalk.String(hop) == serverID || count >= maxHops {
			return nil, false
		}
		list = append(rawjson.AppendString(list, jsonwalk.String(hop)), ',')
	}
	return append(rawjson.AppendString(list, serverID), ']'), true
}

// markCall notes this server in a call's _meta, which bridges pass on.
func markCall(params []byte, serverID string) ([]byte, error) {
	hops, ok := addHop(jsonwalk.At(params, "_meta", dialrelay.ViaKey), serverID)
	if !ok {
		return nil, loop.New()
	}
	return mcpconn.EditMeta(params, `"`+dialrelay.ViaKey+`":`+string(hops), func(key string) bool { return key == dialrelay.ViaKey }), nil
}

// markTools notes this server in each tool's annotations, and leaves out the tools that came from it.
// Otherwise each discovery in a loop of bridges would add another copy of them.
func markTools(tools []*v1.Tool, serverID string) []*v1.Tool {
	var kept []*v1.Tool
	for _, tool := range tools {
		annotations := schema.Parse([]byte(tool.GetAnnotations()))
		hops, ok := addHop(annotations.Get(dialrelay.ViaKey), serverID)
		// Another Queqiao passes our calls through whole, so its tickets are never needed.
		if !ok || tool.GetName() == toolset.ResultTool {
			continue
		}
		tool.Annotations = string(annotations.With(dialrelay.ViaKey, hops).Encode())
		kept = append(kept, tool)
	}
	return kept
}
