// The chat. The thread's history is the record, and its events add the reply that is being written.
// The page keeps only the thread's id, so a reload and a new message take the same path: `refresh`.

import { byId, handler, request } from "./common.js";

const API = "assistant";
const POLL_MILLISECONDS = 1000;
const STATUS = {
  running: "Working on it…",
  waiting: "Your request waits for a reviewer. You can leave and come back.",
  stalled: "The work was interrupted. It will go on shortly.",
  cancelled: "Stopped.",
  failed: "Something went wrong. Send your message again.",
};
const UNFINISHED = ["running", "waiting", "stalled"];

const log = byId("messages");
let threadId, events, timer;
let refreshes = 0;
let messageKey = crypto.randomUUID();

export function openChat(user) {
  const open = (id) => {
    threadId = id ?? crypto.randomUUID();
    localStorage.setItem(`thread of ${user}`, threadId);
    return refresh();
  };
  byId("compose").onsubmit = handler(send);
  byId("text").oninput = () => (messageKey = crypto.randomUUID());
  byId("stop").onclick = handler(stop);
  byId("new-chat").onclick = () => open();
  open(localStorage.getItem(`thread of ${user}`));
}

async function send() {
  const input = { messages: [{ role: "user", content: byId("text").value }] };
  byId("send").disabled = true;
  try {
    // With the key, a message that is sent again after a lost reply is taken only once.
    const key = { "Idempotency-Key": `${threadId}/${messageKey}` };
    const response = await request("POST", `${API}/runs/stream`, { thread_id: threadId, input }, key);
    byId("text").value = "";
    // The run goes on without this response. An EventSource follows it, since that reconnects.
    await response.body.cancel();
  } finally {
    await refresh();
  }
}

async function stop() {
  byId("status").textContent = "Stopping…";
  await request("POST", `${API}/threads/${threadId}/cancel`, {});
  await refresh();
}

async function refresh() {
  const mine = ++refreshes;
  events?.close();
  clearTimeout(timer);
  const thread = await request("GET", `${API}/threads/${threadId}/history`)
    .then((response) => response.json())
    .catch((error) => (error.status === 404 ? { messages: [] } : error));
  if (mine !== refreshes) return;
  if (thread.status === 401) return location.reload();
  if (thread instanceof Error) {
    byId("status").textContent = `${thread.message} Trying again…`;
    return refreshSoon();
  }
  draw(thread);
  if (thread.status === "running") follow(new Set(thread.messages.map(({ id }) => id)));
  // A stream ends when its run pauses. The reviewer's answer begins another run.
  else if (UNFINISHED.includes(thread.status)) refreshSoon();
}

function refreshSoon() {
  timer = setTimeout(refresh, POLL_MILLISECONDS);
}

// The events begin at the start of the run, so some may be of messages that the history had.
// After a dropped connection the browser asks for the rest by itself, with Last-Event-ID.
function follow(finishedIds) {
  events = new EventSource(`${API}/threads/${threadId}/events`);
  events.addEventListener("token", ({ data }) => {
    const { message_id, text } = JSON.parse(data);
    if (!finishedIds.has(message_id)) write(message_id, "ai", (bubble(message_id)?.textContent ?? "") + text);
  });
  events.addEventListener("end", refresh);
  events.onopen = () => (byId("status").textContent = STATUS.running);
  events.onerror = () => {
    byId("status").textContent = "Reconnecting…";
    if (events.readyState === EventSource.CLOSED) refreshSoon();
  };
}

function draw({ messages, status }) {
  const shown = messages.filter((each) => ["human", "ai"].includes(each.type) && textOf(each));
  for (const node of [...log.children]) {
    if (!shown.some(({ id }) => id === node.dataset.id)) node.remove();
  }
  for (const message of shown) write(message.id, message.type, textOf(message));
  byId("status").textContent = STATUS[status] ?? "";
  byId("send").disabled = UNFINISHED.includes(status);
  byId("stop").disabled = !UNFINISHED.includes(status);
}

// Some providers give a list of blocks in place of a string.
function textOf({ content }) {
  return [content].flat().map((block) => (typeof block === "string" ? block : (block.text ?? ""))).join("");
}

const bubble = (id) => [...log.children].find((node) => node.dataset.id === id);

function write(id, type, text) {
  const node = bubble(id) ?? log.appendChild(document.createElement("p"));
  if (node.textContent === text) return;
  node.dataset.id = id;
  node.className = type;
  node.textContent = text; // Never innerHTML: a customer or a model wrote this.
  log.scrollTop = log.scrollHeight;
}
