// Leaving a chat for a new one, and the way back.

import { isUnknown, isWaiting, ofThread } from "./conversation.js";
import { html, nothing, repeat } from "./lit.js";
import { moment } from "./messages.js";
import { redraw, state, update } from "./state.js";
import { openChat } from "./visit.js";

const others = () => state.session.chats.filter(({ id }) => id !== state.conversation.id);
const close = () => update({ dialog: null });

function whatWaits({ history, outbox }) {
  if (outbox.next) return "Your last message has no answer yet.";
  if (history?.approval) return `This is still waiting for approval: ${history.approval.description}.`;
  if (history?.takeover?.person) return `${history.takeover.person} is still in this chat.`;
  if (history?.takeover) return "You are still waiting for a colleague.";
  return history && isWaiting(history) ? "Your request is still open." : "";
}

function askForNewChat() {
  if (whatWaits(state.conversation)) update({ dialog: { view: leavingView } });
  else openChat(null);
}

function leavingView() {
  return html`<h2 id="dialog-title">Start a new chat?</h2>
    <div id="dialog-text" class="fields">
      <p>${whatWaits(state.conversation)}</p>
      <p>A new chat cancels nothing. The answer will come in this one, which stays under “Earlier chats”.</p>
    </div>
    <div class="row">
      <button type="button" class="primary" autofocus @click=${close}>Stay here</button>
      <button type="button" @click=${() => openChat(null)}>Start a new chat</button>
    </div>`;
}

// The browser keeps only ids, so what each chat was about comes from the server.
function listChats() {
  const { session } = state;
  const titles = new Map();
  update({ dialog: { view: () => listView(titles) } });
  others().forEach(async ({ id, isWaiting }) => {
    try {
      titles.set(id, (await session.call(ofThread(id, "history"))).messages[0]?.content);
    } catch (error) {
      if (isUnknown(error) && !isWaiting) session.forget(id);
    }
    redraw();
  });
}

function listView(titles) {
  const row = ({ id, at, isWaiting }) =>
    html`<li>
      <button type="button" @click=${() => openChat(id)}>
        <span dir="auto">${titles.get(id) ?? "Chat"}</span>
        <span class="muted">${moment(at)}${isWaiting ? " · Left while waiting" : ""}</span>
      </button>
    </li>`;
  return html`<h2 id="dialog-title">Earlier chats</h2>
    <ul id="chats">
      ${repeat(others(), ({ id }) => id, row)}
    </ul>
    <button type="button" @click=${close}>Close</button>`;
}

export function chatButtons() {
  return html`${others().length ? html`<button type="button" @click=${listChats}>Earlier chats</button>` : nothing}
    <button type="button" @click=${askForNewChat}>New chat</button>`;
}

export function wayBack() {
  const waiting = others().find((chat) => chat.isWaiting);
  if (!waiting) return nothing;
  return html`<p class="strip">
    You left a chat that was waiting for an answer.
    <button type="button" class="link" @click=${() => openChat(waiting.id)}>Go back to it</button>
  </p>`;
}

export const dialogView = () =>
  html`<dialog aria-labelledby="dialog-title" aria-describedby="dialog-text" @cancel=${close}>
    ${state.dialog?.view() ?? nothing}
  </dialog>`;
