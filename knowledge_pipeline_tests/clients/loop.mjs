// The loop, through the official TypeScript client. It prints what it saw, for test_typescript.py to judge.
import { createRequire } from "node:module";

const { modules, sdk, analyst, colleague, steward } = JSON.parse(process.argv[2]);
const require = createRequire(`${modules}/`);
const v1 = (name) => require(`@modelcontextprotocol/sdk/client/${name}.js`);
const v2 = (path) => require(`@modelcontextprotocol/client${path}`);
const { Client, StdioClientTransport, StreamableHTTPClientTransport } =
  sdk === 1 ? { ...v1("index"), ...v1("stdio"), ...v1("streamableHttp") } : { ...v2(""), ...v2("/stdio") };

async function session(server, work) {
  const client = new Client({ name: "loop", version: "1" });
  await client.connect(
    server.url
      ? new StreamableHTTPClientTransport(new URL(server.url), { requestInit: { headers: server.headers } })
      : new StdioClientTransport(server),
  );
  const call = async (name, given) => {
    const result = await client.callTool({ name, arguments: given });
    return { ...result.structuredContent, isError: result.isError, text: result.content[0].text };
  };
  await work(call, client);
  await client.close();
}

const sql = "SELECT sum(amount) FROM orders";
const seen = {};
await session(analyst, async (call, client) => {
  seen.tools = (await client.listTools()).tools.map((tool) => tool.name);
  seen.before = await call("execute_query", { sql });
  seen.failed = await call("execute_query", { sql: "SELECT amont FROM orders" });
  const insight = { insight_text: "Amounts are in cents.", category: "correction", subjects: ["orders.amount"] };
  seen.captured = await call("capture_insight", insight);
});
await session(steward, async (call) => {
  seen.approved = await call("apply_knowledge", { action: "approve", insight_ids: [seen.captured.id] });
});
await session(colleague, async (call) => {
  seen.after = await call("execute_query", { sql });
  seen.again = await call("execute_query", { sql, session: seen.after.session });
  seen.nextChat = await call("execute_query", { sql });
  seen.searched = await call("memory_search", { query: "cents" });
});
console.log(JSON.stringify(seen));
