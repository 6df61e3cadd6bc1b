// Where the customer writes: the box, the choices, and what is happening to their message.

import { html, keyed, nothing } from "./lit.js";
import { showLatest } from "./scrolling.js";
import { redraw } from "./state.js";
import { inTab } from "./storage.js";

const MOST_CHARACTERS = 2000;
const SLOW_SECONDS = 6;
const EXAMPLES = [
  "How do I track my order?",
  "What is the status of ORD-1001?",
  "I want a refund for ORD-1002",
  "asdkfj random gibberish",
];

export const draftOf = ({ session }) => inTab.text(session.key("draft")) ?? "";
const excessOf = (text) => [...text.trim()].length - MOST_CHARACTERS;

function setDraft({ session }, text) {
  inTab.setText(session.key("draft"), text);
  const box = document.querySelector("#message");
  if (box.value !== text) box.value = text;
  redraw();
}

function say(conversation, text) {
  conversation.say(text);
  showLatest();
}

function activity({ history, outbox, problem, session }) {
  if (session.isExpired) return "";
  if (outbox.problem?.kind === "too_fast")
    return "That was a lot at once. Your message will be sent shortly.";
  if (outbox.busySince && Date.now() - outbox.busySince > SLOW_SECONDS * 1000)
    return "Still working on it. This is taking longer than usual…";
  if (outbox.busySince) return history?.takeover?.is_silent ? "Sending…" : "Working on it…";
  if (problem) return "";
  return !history ? "Loading…" : history.status === "running" ? "Working on it…" : "";
}

export const activityView = (conversation) =>
  html`<p id="activity" class="muted" role="status" .textContent=${activity(conversation)}></p>`;

export function choicesView(conversation) {
  const { history, messages, outbox, session } = conversation;
  // They answer the latest reply, so they go as soon as anything follows it.
  if (!history || session.isExpired || outbox.entries.length) return nothing;
  const choices = [...new Set([...history.choices, ...(session.who.demo ? EXAMPLES : [])])];
  if (!choices.length) return nothing;
  // The second click of a double click may land on the next reply's choices.
  const button = (text) =>
    html`<button
      type="button"
      class=${history.choices.includes(text) ? "" : "example"}
      @click=${({ detail }) => detail < 2 && say(conversation, text)}
      .textContent=${text}
    ></button>`;
  return keyed(
    JSON.stringify([messages.length, choices]),
    html`<div id="choices" role="group" aria-label="Suggested messages">${choices.map(button)}</div>`,
  );
}

function stuckView(conversation) {
  const { outbox } = conversation;
  const drop = () => {
    outbox.remove([outbox.next]);
    conversation.load().then(() => outbox.flush());
    redraw();
  };
  const edit = () => {
    setDraft(conversation, [outbox.next.content, draftOf(conversation)].filter(Boolean).join("\n"));
    drop();
  };
  if (outbox.problem?.kind === "refused") {
    return html`<p>Your message was not sent. ${outbox.problem.text}</p>
      <button type="button" @click=${edit}>Edit it</button>`;
  }
  if (outbox.problem?.kind === "unconfirmed") {
    return html`<p>Your message may not have arrived. Sending it again is safe.</p>
      <button type="button" @click=${() => outbox.flush()}>Send again</button>
      <button type="button" @click=${drop}>Discard</button>`;
  }
  return conversation.problem ? html`<p>${conversation.problem}</p>` : nothing;
}

export function composerView(conversation) {
  const excess = excessOf(draftOf(conversation));
  const submit = (event) => {
    event.preventDefault();
    const text = event.target.elements.message.value.trim();
    if (!text || excessOf(text) > 0) return;
    setDraft(conversation, "");
    say(conversation, text);
  };
  // Safari ends a composition before it reports the Enter that did so, which has the code 229.
  const onKey = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
    event.preventDefault();
    event.target.form.requestSubmit();
  };
  return html`<div id="problem" role="alert">
      ${stuckView(conversation)}
      ${excess > 0 ? html`<p>That is too long. A message can have ${MOST_CHARACTERS.toLocaleString("en")} characters.</p>` : nothing}
    </div>
    <form id="composer" @submit=${submit}>
      <label class="unseen" for="message">Your message</label>
      <textarea
        id="message"
        rows="1"
        dir="auto"
        enterkeyhint="send"
        placeholder="Type a message"
        aria-invalid=${excess > 0}
        @input=${({ target }) => setDraft(conversation, target.value)}
        @keydown=${onKey}
      ></textarea>
      <button class="primary">Send</button>
    </form>`;
}
