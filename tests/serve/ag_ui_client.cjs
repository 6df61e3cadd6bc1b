// The official AG-UI client. Each line of input is one run, and each line of output its result.
const readline = require("node:readline");
const { randomUUID } = require("node:crypto");
const { HttpAgent } = require("@ag-ui/client");

const [url, user] = process.argv.slice(2);
const agent = new HttpAgent({ url, threadId: "t", headers: { "X-User": user } });

async function run({ say, resume, stopAt }) {
  const events = [];
  const onEvent = ({ event }) => {
    events.push(event);
    if (event.type === stopAt) agent.abortRun();
  };
  if (say) agent.addMessage({ id: randomUUID(), role: "user", content: say });
  const error = await agent.runAgent({ resume }, { onEvent }).then(() => null, String);
  return { events, error, messages: agent.messages, interrupts: agent.pendingInterrupts };
}

(async () => {
  for await (const line of readline.createInterface({ input: process.stdin })) {
    process.stdout.write(`${JSON.stringify(await run(JSON.parse(line)))}\n`);
  }
})();
