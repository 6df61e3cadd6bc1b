// A take-over: why a person is needed, the conversation as it goes on, and the box to reply in.

import { follow, linkTo } from "./address.js";
import { draftOf, nameOf, typeInto } from "./drafts.js";
import { html, nothing } from "./lit.js";
import { REPLY, answer, chatOf, handBack, replyDraftOf, sendReply, typedIn } from "./replying.js";
import { state, update } from "./state.js";
import { message } from "./story.js";
import { count, visible } from "./values.js";

const LONGEST_REPLY = 10_000;
const NEAR_THE_END = 40;

export function takeoverView(item) {
  const { reason, summary, title, follow_up, is_open } = item;
  const { contacts = [] } = chatOf() ?? {};
  const about = [!title.endsWith(reason) && reason, summary].filter(Boolean);
  draftOf(item.id).wasShown ||= is_open;
  return html`${about.map((text) => html`<p><span class="value">${visible(text)}</span></p>`)}
  ${
    is_open && follow_up
      ? html`<p class="notice">
          <a href=${linkTo(follow_up)} @click=${follow}>This conversation also has a request that waits</a>
        </p>`
      : nothing
  }
  ${
    contacts.length
      ? html`<p id="contacts" class="row">
          <strong>Contact details that the customer wrote:</strong>
          ${contacts.map(({ text, link }) => html`<a href=${link}>${visible(text)}</a>`)}
        </p>`
      : nothing
  }
  ${chat()} ${is_open || typedIn(replyDraftOf(item)) ? form(item) : nothing}`;
}

function chat() {
  const { problem, note } = state.conversations ?? {};
  const { messages, earlier } = chatOf() ?? {};
  return html`${problem || note ? html`<p class="error">The conversation cannot be ${messages ? "kept up to date" : "shown"}. ${problem ?? note}</p>` : nothing}
  ${
    messages
      ? html`<div id="chat" role="log" aria-label="Conversation" tabindex="0">
          ${earlier ? html`<p class="muted">${count(earlier)} earlier messages are left out.</p>` : nothing}
          ${
            messages.length
              ? html`<ol class="messages">
                  ${messages.map(message)}
                </ol>`
              : html`<p class="muted">There are no messages yet.</p>`
          }
        </div>`
      : nothing
  }`;
}

// New messages come into view, unless the reviewer has scrolled up to read.
export function keepingChatAtItsEnd(draw) {
  const before = document.querySelector("#chat");
  const wasAtEnd = before && before.scrollHeight - before.scrollTop - before.clientHeight < NEAR_THE_END;
  draw();
  const after = document.querySelector("#chat");
  if (after && (wasAtEnd || after !== before)) after.scrollTop = after.scrollHeight;
}

function form(item) {
  const draft = replyDraftOf(item);
  const { claimed_by, is_mine, is_open, objection } = item;
  const mayWrite = is_open && !objection && (is_mine || !claimed_by);
  const isBusy = draft.phase === "sending" || nothing;
  const onSubmit = (event) => {
    event.preventDefault();
    if (mayWrite) sendReply(item);
  };
  const onKey = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && onSubmit(event);
  // One button may take another's place, where the second click of a double click then lands.
  const button = (label, act) =>
    html`<button type="button" aria-disabled=${isBusy} @click=${({ detail }) => detail < 2 && act()}>
      ${label}
    </button>`;
  const answering = (label, type) => button(label, () => answer(item, { type }));
  return html`<form id="reply-form" class="fields" novalidate aria-label="Reply" @submit=${onSubmit}>
    ${is_open && objection ? html`<p class="notice">${visible(objection)}</p>` : nothing}
    <div class="field">
      <label for="reply">Your reply</label>
      <textarea
        id="reply"
        rows="3"
        maxlength=${LONGEST_REPLY}
        aria-describedby="reply-about"
        ?readonly=${!is_open}
        .value=${draft.typed.get(nameOf(REPLY)) ?? ""}
        @input=${({ target }) => typeInto(draft, REPLY, target.value)}
        @keydown=${onKey}
      ></textarea>
      <p id="reply-about" class="muted">
        ${mayWrite ? `The customer reads it under the name ${visible(state.who.reviewer)}. Ctrl+Enter sends it${is_mine ? "" : ", and claims the conversation"}.` : ""}
      </p>
    </div>
    <div class="row">
      ${mayWrite ? html`<button class="primary" aria-disabled=${isBusy} @click=${(event) => event.detail > 1 && event.preventDefault()}>Send</button>` : nothing}
      ${mayWrite && !is_mine ? answering("Claim", "claim") : nothing}
      ${mayWrite && is_mine ? answering("Release", "release") : nothing}
      ${mayWrite ? button("Hand back", () => handBack(item)) : nothing}
      ${is_open && !objection && !mayWrite ? button(`Take it from ${visible(claimed_by)}`, () => update({ confirming: { item, from: claimed_by } })) : nothing}
    </div>
    <p id="answer-problem" class="error" role="alert" tabindex="-1">${visible(problemOf(item, draft))}</p>
  </form>`;
}

function problemOf({ is_open, is_mine, claimed_by, objection }, draft) {
  const { problem, sent, phase } = draft;
  if (phase === "sending" || (is_open && objection)) return "";
  if (sent && problem)
    return `Your reply is not confirmed. ${problem.message} It is safe to send it again, since it cannot arrive twice.`;
  if (!is_open) return "The take-over has ended, and what you typed here was not sent.";
  const kept = typedIn(draft) && " What you typed was not sent, and is kept.";
  if (claimed_by && !is_mine && (kept || problem?.isRefusal))
    return `${claimed_by} has this conversation.${kept}`;
  return problem?.isRefusal ? "Somebody else had the conversation just then. Try again." : problem?.message;
}

export function takingConfirmation() {
  const { item, from } = state.confirming;
  const close = () => update({ confirming: null });
  const confirm = ({ detail }) => detail < 2 && answer(item, { type: "claim", from });
  return html`<dialog aria-labelledby="confirm-title" aria-describedby="confirm-about" @cancel=${close}>
    <h2 id="confirm-title" tabindex="-1" autofocus>Take the conversation from ${visible(from)}?</h2>
    <p id="confirm-about">They may be writing a reply, which they will then be unable to send.</p>
    <div class="row">
      <button type="button" @click=${close}>Go back</button>
      <button type="button" class="primary" @click=${confirm}>Take it</button>
    </div>
  </dialog>`;
}
