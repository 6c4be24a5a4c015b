// A server on the TypeScript SDK that closes its streams and runs tasks. Usage: polling.mjs PORT
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { InMemoryTaskStore } from "@modelcontextprotocol/sdk/experimental/tasks/stores/in-memory.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";

/** @type {Map<string, StreamableHTTPServerTransport>} */
const sessions = new Map();
let runs = 0;
/** Called when a stream has been resumed. */
let resumed = () => {};

/** @param {string} text */
const result = (text) => ({ content: [{ type: /** @type {const} */ ("text"), text }] });

/** @returns {import("@modelcontextprotocol/sdk/server/streamableHttp.js").EventStore} */
function eventStore() {
  /** @type {{stream: string, message: any}[]} */
  const events = [];
  return {
    storeEvent: async (stream, message) => String(events.push({ stream, message })),
    async replayEventsAfter(last, { send }) {
      const { stream } = events[Number(last) - 1];
      for (let i = Number(last); i < events.length; i++) {
        if (events[i].stream === stream) await send(String(i + 1), events[i].message);
      }
      setImmediate(resumed);
      return stream;
    },
  };
}

async function newSession() {
  const server = new McpServer(
    { name: "polling", version: "1" },
    { capabilities: { tasks: { cancel: {}, requests: { tools: { call: {} } } } }, taskStore: new InMemoryTaskStore() },
  );
  server.registerTool("poll", { description: "Closes its stream three times before it answers." }, async (extra) => {
    const run = ++runs;
    for (let closed = 0; closed < 3; closed++) {
      await new Promise((resolve) => {
        resumed = () => resolve(undefined);
        extra.closeSSEStream?.();
      });
    }
    return result(`polled in run ${run}`);
  });

  /** @type {Record<string, (store: any, id: string, run: number) => Promise<void>>} */
  const endings = {
    brew: (store, id, run) => store.storeTaskResult(id, "completed", result(`brewed in run ${run}`)),
    spill: (store, id, run) => store.updateTaskStatus(id, "failed", `spilled in run ${run}`),
  };
  for (const [name, end] of Object.entries(endings)) {
    server.experimental.tasks.registerToolTask(name, { description: "Runs only as a task.", execution: { taskSupport: "required" } }, {
      async createTask({ taskStore, taskRequestedTtl }) {
        const task = await taskStore.createTask({ ttl: taskRequestedTtl, pollInterval: 10 });
        setTimeout(end, 50, taskStore, task.taskId, ++runs);
        return { task };
      },
      getTask: ({ taskStore, taskId }) => taskStore.getTask(taskId),
      getTaskResult: ({ taskStore, taskId }) => /** @type {any} */ (taskStore.getTaskResult(taskId)),
    });
  }

  const transport = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    onsessioninitialized: (id) => void sessions.set(id, transport),
    eventStore: eventStore(),
    retryInterval: 10,
  });
  await server.connect(transport);
  return transport;
}

createServer(async (request, response) => {
  if (request.url === "/forget") {
    sessions.clear();
    return void response.end();
  }
  // A transport that has not been initialised refuses an unknown session with a 400.
  const transport = sessions.get(String(request.headers["mcp-session-id"])) ?? (await newSession());
  await transport.handleRequest(request, response);
}).listen(Number(process.argv[2]), "127.0.0.1");
