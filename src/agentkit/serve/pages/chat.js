// The chat page. The server holds the conversation; the browser keeps only the thread's id.

import { api, byId, element, humanized, whileVisible } from "./common.js";
import { timeline } from "./timeline.js";

const EXAMPLES = [
  "How do I track my order?",
  "What is the status of ORD-1001?",
  "I want a refund for ORD-1002",
  "asdkfj random gibberish",
];
const THREAD_KEY = "agentkit-thread";
const TOKEN_KEY = "agentkit-customer";

// A shop links here with #token=..., which no server log ever sees.
const linked = new URLSearchParams(location.hash.slice(1)).get("token");
if (linked) {
  sessionStorage.setItem(TOKEN_KEY, linked);
  history.replaceState(null, "", location.pathname);
}
const call = (path, options) => api(path, { token: sessionStorage.getItem(TOKEN_KEY), ...options });
// Not randomUUID, which a page has only on HTTPS and localhost.
const randomId = () =>
  [...crypto.getRandomValues(new Uint32Array(4))].map((part) => part.toString(36)).join("");

let server = {};
let shown = { count: 0, approvalId: null, status: "done" };
let unsent = null;
let isBusy = false;

const thread = () => localStorage.getItem(THREAD_KEY);

function bubble({ role, content, route }) {
  const label = route && server.demo && element("small", {}, humanized(route));
  const speaker = element("span", { className: "unseen" }, role === "agent" ? "Agent: " : "You: ");
  return element("p", { className: `bubble ${role}` }, speaker, content, label);
}

function approvalCard(approval) {
  const choice = (label, approved, className) =>
    element("button", { type: "button", className, onclick: () => decide(approval, approved) }, label);
  return element(
    "div",
    { className: "approval" },
    element("strong", {}, "Waiting for approval"),
    element("p", {}, approval.description),
    server.demo &&
      element("div", { className: "row" }, choice("Approve", true, "primary"), choice("Deny", false, "")),
  );
}

function draw({ messages, approval, status }) {
  const approvalId = approval?.id ?? null;
  const hasChanged = messages.length !== shown.count || approvalId !== shown.approvalId;
  // Only what is new is added, so that a screen reader does not repeat the rest.
  const kept = Math.min(shown.count, messages.length);
  [...byId("messages").children].slice(kept).forEach((node) => node.remove());
  byId("messages").append(...messages.slice(kept).map(bubble));
  if (approvalId !== shown.approvalId) {
    byId("approval").replaceChildren(approval ? approvalCard(approval) : "");
  }
  shown = { count: messages.length, approvalId, status };
  if (hasChanged) byId("log").scrollTop = byId("log").scrollHeight;
}

function startAfresh() {
  localStorage.removeItem(THREAD_KEY);
  draw({ messages: [], status: "done" });
  byId("trace").replaceChildren(timeline([]));
}

async function refresh() {
  if (!thread()) return startAfresh();
  try {
    const [conversation, trace] = await Promise.all(
      ["history", "trace"].map((part) => call(`threads/${thread()}/${part}`)),
    );
    draw(conversation);
    byId("trace").replaceChildren(timeline(trace));
    byId("trace").scrollTop = byId("trace").scrollHeight;
  } catch (error) {
    if (error.status !== 404) throw error;
    startAfresh();
  }
}

async function working(task) {
  if (isBusy) return;
  isBusy = true;
  byId("error").textContent = "";
  byId("typing").hidden = false;
  const report = (error) => (byId("error").textContent ||= error.message);
  await task().catch(report);
  await refresh().catch(report);
  byId("typing").hidden = true;
  isBusy = false;
}

function send(message) {
  return working(async () => {
    if (!thread()) localStorage.setItem(THREAD_KEY, randomId());
    // Sending the same text again after a failure must not apply it twice.
    if (unsent?.message !== message) unsent = { message, key: randomId() };
    byId("message").value = "";
    byId("messages").append(bubble({ role: "customer", content: message }));
    byId("log").scrollTop = byId("log").scrollHeight;
    try {
      const headers = { "Idempotency-Key": unsent.key };
      await call("chat", { body: { thread_id: thread(), message }, headers });
      unsent = null;
    } catch (error) {
      byId("messages").lastChild.remove();
      byId("message").value ||= message;
      throw error;
    }
  });
}

async function decide(approval, approved) {
  const body = { thread_id: thread(), approved, approval_id: approval.id };
  await working(() => call("chat/resume", { body }));
  byId("message").focus();
}

async function evaluate() {
  const results = byId("results");
  byId("evaluate").disabled = true;
  results.replaceChildren(element("p", { className: "muted" }, "Running…"));
  try {
    const { passed, total, results: all } = await call("eval/run");
    const rows = [...all]
      .sort((one, other) => one.passed - other.passed)
      .map(({ name, passed, failures }) =>
        element(
          "li",
          {},
          element("span", { className: passed ? "pass" : "fail" }, passed ? "Pass" : "Fail"),
          [name, ...failures].join(". "),
        ),
      );
    results.replaceChildren(
      element("p", {}, element("strong", {}, `${passed} of ${total} scenarios passed`)),
      element("ul", { className: "results", tabIndex: 0 }, ...rows),
    );
  } catch (error) {
    results.replaceChildren(element("p", { className: "error" }, error.message));
  }
  byId("evaluate").disabled = false;
}

byId("composer").onsubmit = (event) => {
  event.preventDefault();
  const message = byId("message").value.trim();
  if (message) send(message);
};
byId("new").onclick = () => working(async () => startAfresh()).then(() => byId("message").focus());
byId("evaluate").onclick = evaluate;

await working(async () => {
  server = await call("whoami");
  byId("evaluation").hidden = byId("to-inbox").hidden = !server.demo;
  const examples = EXAMPLES.slice(0, server.demo ? undefined : 1);
  byId("examples").append(
    ...examples.map((text) => element("button", { type: "button", onclick: () => send(text) }, text)),
  );
});
whileVisible(() => shown.status === "done" || isBusy || refresh().catch(() => {}), 2500);
