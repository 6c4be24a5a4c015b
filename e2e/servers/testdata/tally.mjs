// A stdio server that keeps its state in memory: its tool says how often it has been called.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";

let calls = 0;
const server = new McpServer({ name: "tally", version: "1" });
server.registerTool("tally", {}, () => ({ content: [{ type: "text", text: `#${++calls}.` }] }));
await server.connect(new StdioServerTransport());
