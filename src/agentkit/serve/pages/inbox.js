// The inbox page: every waiting request, with a form for its answer.

import { api, byId, duration, element, humanized, whileVisible } from "./common.js";
import { answerForm } from "./form.js";
import { timeline } from "./timeline.js";

const PAGE = 50;
const MOST = 500;
const TOKEN_KEY = "agentkit-reviewer";

const call = (path, options) => api(path, { token: sessionStorage.getItem(TOKEN_KEY), ...options });
const secondsUntil = (time) => (new Date(time) - Date.now()) / 1000;
const isObject = (value) => value !== null && typeof value === "object";
const cards = new Map();
let limit = PAGE;
let isSignedIn = false;

function details(value) {
  if (!isObject(value)) return element("span", { className: "value" }, String(value));
  if (Array.isArray(value)) {
    return element("ul", {}, ...value.map((item) => element("li", {}, details(item))));
  }
  const rows = Object.entries(value).flatMap(([key, item]) => [
    element("dt", {}, humanized(key)),
    element("dd", {}, details(item)),
  ]);
  return element("dl", {}, ...rows);
}

function content({ value, kind }) {
  if (!isObject(value) || Array.isArray(value)) {
    return typeof value === "string" ? [value, ""] : [humanized(kind), details(value)];
  }
  const titleKey = ["description", "reason", "question"].find((key) => typeof value[key] === "string");
  const rest = Object.entries(value).filter(([key, item]) => key !== titleKey && item !== null);
  return [value[titleKey] ?? humanized(value.name ?? kind), details(Object.fromEntries(rest))];
}

function terms({ policy, votes, expires_at, created_at, requested_by, escalated_to }) {
  const age = -secondsUntil(created_at);
  const lines = [
    `Asked ${age < 60 ? "just now" : `${duration(age)} ago`}${requested_by ? ` by ${requested_by}` : ""}`,
    policy?.approvers > 1 && `${votes.length} of ${policy.approvers} approvals`,
    votes.length > 0 && `Approved by ${votes.join(", ")}`,
    policy?.roles.length > 0 && `Needs ${policy.roles.join(" and ")}`,
    escalated_to.length > 0 && `Escalated: ${escalated_to.join(" or ")} may answer too`,
    expires_at && `Expires in ${duration(Math.max(secondsUntil(expires_at), 1))}`,
  ];
  return lines.filter(Boolean).map((line) => element("li", {}, line));
}

function record({ thread_id }) {
  const body = element("div");
  const load = async () => {
    const [trace, audit] = await Promise.all(
      ["trace", "audit"].map((part) => call(`threads/${encodeURIComponent(thread_id)}/${part}`)),
    );
    const entries = audit.map(({ at, event, by }) =>
      element("li", {}, `${new Date(at).toLocaleString()}: ${humanized(event)}${by ? ` by ${by}` : ""}`),
    );
    body.replaceChildren(timeline(trace), element("ol", { className: "audit" }, ...entries));
  };
  const ontoggle = ({ target }) => target.open && load().catch((e) => (body.textContent = e.message));
  return element("details", { ontoggle }, element("summary", {}, "Trace and audit"), body);
}

function initialAnswer({ value }) {
  const edit = ({ name, args } = {}) => ({ edited_action: { name, args } });
  return isObject(value) ? { ...edit(value), decisions: value.action_requests?.map(edit) } : undefined;
}

function answering(request, title) {
  const fields = answerForm(request.schema, request.schema ? initialAnswer(request) : undefined);
  const problem = element("p", { className: "error", role: "alert" });
  const button = element("button", { className: "primary" }, "Send answer");
  const onsubmit = async (event) => {
    event.preventDefault();
    button.disabled = true;
    problem.textContent = "";
    try {
      const run = await call(`inbox/${request.id}`, { body: { answer: fields.read() } });
      const isOpen = run.pending.some(({ id }) => id === request.id);
      announce(`${isOpen ? "Your vote is counted" : "Answered"}: ${title}`);
    } catch (error) {
      // After these, the request may be gone, and its card with it.
      if (error.status === 409 || error.status >= 500) announce(error.message);
      problem.textContent = error.message;
    }
    button.disabled = false;
    await refresh();
  };
  return element("form", { className: "fields", onsubmit }, fields.node, problem, button);
}

function announce(text) {
  byId("notice").textContent = text;
  byId("notice").focus();
}

function card(request) {
  const [title, body] = content(request);
  return element(
    "article",
    { className: "panel request" },
    element("p", { className: "muted" }, `${request.graph} · thread ${request.thread_id}`),
    element("h2", {}, title),
    element("ul", { className: "tags" }),
    body,
    answering(request, title),
    record(request),
  );
}

// Cards that are already shown stay in place, so that nobody's typing is lost.
function draw(requests) {
  const ids = new Set(requests.map(({ id }) => id));
  for (const [id, node] of cards) {
    if (!ids.has(id)) {
      node.remove();
      cards.delete(id);
    }
  }
  for (const request of requests) {
    if (!cards.has(request.id)) cards.set(request.id, byId("requests").appendChild(card(request)));
    cards.get(request.id).querySelector(".tags").replaceChildren(...terms(request));
  }
  byId("empty").hidden = requests.length > 0 || !isSignedIn;
  byId("more").hidden = requests.length < limit || limit >= MOST;
  document.title = `${requests.length ? `(${requests.length}) ` : ""}Approval inbox`;
}

// A notification links to review#ID, and that request may be far down the list, or closed.
async function linkedRequest() {
  if (!location.hash) return null;
  try {
    return await call(`inbox/${encodeURIComponent(location.hash.slice(1))}`);
  } catch (error) {
    if (error.status !== 404 && error.status !== 409) throw error;
    if (!cards.has(location.hash.slice(1))) announce(error.message);
    history.replaceState(null, "", location.pathname);
    return null;
  }
}

function point(node) {
  if (node.classList.contains("linked")) return;
  document.querySelector(".linked")?.classList.remove("linked");
  node.classList.add("linked");
  byId("requests").prepend(node);
  node.scrollIntoView({ block: "nearest" });
}

async function refresh() {
  if (!isSignedIn) return;
  try {
    const [linked, listed] = await Promise.all([linkedRequest(), call(`inbox?limit=${limit}`)]);
    draw(linked ? [linked, ...listed.filter(({ id }) => id !== linked.id)] : listed);
    if (linked) point(cards.get(linked.id));
    byId("error").textContent = "";
  } catch (error) {
    byId("error").textContent = error.message;
  }
}

async function signIn() {
  let server = {};
  try {
    server = await call("whoami");
    byId("error").textContent = "";
    byId("to-chat").hidden = !server.chat;
  } catch (error) {
    byId("error").textContent = error.message;
    if (error.status === 401) sessionStorage.removeItem(TOKEN_KEY);
  }
  isSignedIn = Boolean(server.reviewer);
  byId("sign-in").hidden = isSignedIn;
  byId("through-app").hidden = "demo" in server; // Only create_app says that.
  byId("sign-out").hidden = !isSignedIn || !sessionStorage.getItem(TOKEN_KEY);
  byId("who").textContent = server.demo ? "Demo" : (server.reviewer ?? "");
  if (isSignedIn) return refresh();
  draw([]);
  byId("token").focus();
}

byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem(TOKEN_KEY, byId("token").value.trim());
  byId("token").value = "";
  signIn();
};
byId("sign-out").onclick = () => {
  sessionStorage.removeItem(TOKEN_KEY);
  byId("notice").textContent = "";
  signIn();
};
byId("more").onclick = () => {
  limit += PAGE;
  refresh();
};

window.onhashchange = refresh;

await signIn();
whileVisible(refresh, 4000);
