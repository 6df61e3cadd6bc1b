// The bubbles, and below them what the conversation waits on.

import { humanized } from "../common.js";
import { html, keyed, nothing, repeat } from "./lit.js";
import { redraw } from "./state.js";

const GREETING = { role: "agent", content: "Hello. Ask me about the shop, or about one of your orders." };

const TIME = new Intl.DateTimeFormat([], { timeStyle: "short" });
const DATE_AND_TIME = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" });

const clock = (at) => TIME.format(new Date(at));
export const moment = (at) => DATE_AND_TIME.format(new Date(at));
const when = (at) => (new Date(at).toDateString() === new Date().toDateString() ? clock(at) : moment(at));

function bubble({ role, content, name, route, at }, note, isForReviewer) {
  const unnamed = html`<span class="unseen">${role === "agent" ? "Assistant" : "You"}: </span>`;
  const details = [at && when(at), isForReviewer && route && humanized(route), note].filter(Boolean);
  // The small print changes as a message arrives, which a screen reader need not follow.
  return html`<div class="message ${role} ${name ? "person" : ""}">
    ${name ? html`<bdi class="speaker">${name}</bdi>` : unnamed}
    <p class="bubble" dir="auto" .textContent=${content}></p>
    <small aria-hidden="true">${details.join(" · ")}</small>
  </div>`;
}

export function logView(conversation) {
  const { history, messages, outbox, session } = conversation;
  const noteOn = ({ idempotencyKey, isSent }) =>
    idempotencyKey && (isSent ? "Sent" : outbox.busySince ? "Sending…" : "Waiting to be sent");
  const view = (message) => bubble(message, noteOn(message), session.who.reviewer);
  // A log that is made anew is not read aloud, as one that is filled would be.
  return keyed(
    `${conversation.id} ${Boolean(history)}`,
    html`<div id="log" role="log" aria-label="Messages">
      ${bubble(GREETING)} ${repeat(messages, ({ key }) => key, view)}
    </div>`,
  );
}

export function waitingView(conversation) {
  const { history, session } = conversation;
  // Nothing more can be learnt, so what was last known may no longer hold.
  if (!history || session.isExpired) return html`<div id="waiting"></div>`;
  return html`<div id="waiting" aria-live="polite">
    ${history.approval ? approvalCard(conversation, history.approval) : nothing}
    ${history.status === "waiting" && !history.takeover?.is_silent ? html`<p class="card">Your request is still open. The outcome will appear here.</p>` : nothing}
    ${history.takeover ? takeoverCard(history.takeover, session.who) : nothing}
  </div>`;
}

function takeoverCard({ person, is_silent }, { demo }) {
  const meanwhile = is_silent ? "They will read what you write here." : "Until then the assistant can help.";
  return html`<div class="card takeover">
    <strong>${person ? html`You are chatting with <bdi>${person}</bdi>` : "Waiting for a colleague"}</strong>
    ${person ? nothing : html`<p>${meanwhile}</p>`}
    ${demo ? html`<a href="review" target="_blank">Answer as the colleague, in a new tab</a>` : nothing}
  </div>`;
}

// In the demo, whoever chats may decide too. By the approval's id: `isSending`, or a `problem`.
const decisions = new Map();

function approvalCard(conversation, { id, description, expires_at }) {
  const decision = decisions.get(id);
  const button = (label, approved) =>
    html`<button
      type="button"
      class=${approved ? "primary" : ""}
      ?disabled=${decision?.isSending}
      @click=${() => decide(conversation, id, approved)}
    >
      ${label}
    </button>`;
  return html`<div class="card">
    <strong>Waiting for approval</strong>
    <p>${description}</p>
    ${expires_at ? html`<p class="muted">The request is open until ${moment(expires_at)}.</p>` : nothing}
    ${conversation.session.who.demo ? html`<div class="row">${button("Approve", true)} ${button("Deny", false)}</div>` : nothing}
    ${decision?.problem ? html`<p class="error">${decision.problem}</p>` : nothing}
  </div>`;
}

async function decide(conversation, id, approved) {
  decisions.set(id, { isSending: true });
  redraw();
  const body = { thread_id: conversation.id, approved, approval_id: id };
  const problem = await conversation.session.call("chat/resume", { body, seconds: 60 }).then(
    () => "",
    (error) => error.message,
  );
  await conversation.load();
  decisions.set(id, { problem });
  redraw();
}
