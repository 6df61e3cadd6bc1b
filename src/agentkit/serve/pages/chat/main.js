// The chat page: one visitor's open conversation, kept up to date.

import { chatButtons, dialogView, wayBack } from "./chats.js";
import { activityView, choicesView, composerView, draftOf } from "./composer.js";
import { inspectorView } from "./inspector.js";
import { html, keyed, nothing, render } from "./lit.js";
import { logView, waitingView } from "./messages.js";
import { following, isFollowing, showLatest } from "./scrolling.js";
import { takeLink } from "./session.js";
import { drawWith, state } from "./state.js";
import { beginVisit, expiredView, guestNotice } from "./visit.js";

const TICK_MS = 500;

const find = (selector) => document.querySelector(selector);

let read = {}; // How many `replies` of a `conversation` the visitor has had before their eyes.

function unread() {
  const { conversation } = state;
  if (!conversation?.history) return 0;
  const replies = conversation.history.messages.filter(({ role }) => role === "agent").length;
  const isLooking = !document.hidden && isFollowing();
  if (isLooking || read.conversation !== conversation) read = { conversation, replies };
  return Math.max(replies - read.replies, 0);
}

function chatView(conversation) {
  const { isExpired } = conversation.session;
  return html`${guestNotice()} ${isExpired ? nothing : wayBack()}
    <div id="scroller" tabindex="0" role="group" aria-label="The conversation so far">
      ${logView(conversation)} ${waitingView(conversation)} ${activityView(conversation)}
      ${choicesView(conversation)}
    </div>
    ${unread() ? html`<button type="button" id="unread" @click=${showLatest}>Show new messages</button>` : nothing}
    ${isExpired ? expiredView() : composerView(conversation)}`;
}

function page() {
  const { session, conversation } = state;
  const isOpen = conversation && !session.isExpired;
  const isReviewer = isOpen && session.who.reviewer;
  const connecting = html`<p class="muted" role="status">${session.problem || "Connecting…"}</p>`;
  return html`<header>
      <h1>Support</h1>
      ${isReviewer ? html`<a href="review">Inbox</a>` : nothing} ${isOpen ? chatButtons() : nothing}
    </header>
    <main class=${isReviewer ? "split" : ""}>
      <section class="panel chat" aria-label="Chat">
        ${conversation ? keyed(conversation, chatView(conversation)) : session.isExpired ? expiredView() : connecting}
      </section>
      ${isReviewer ? inspectorView(conversation) : nothing} ${isOpen ? dialogView() : nothing}
    </main>`;
}

function draw() {
  const [focused, box, expired] = [":focus", "#message", "#expired"].map(find);
  following(() => {
    render(page(), document.body);
    if (find("#message") && find("#message") !== box) find("#message").value = draftOf(state.conversation);
  });
  const dialog = find("dialog");
  if (dialog && dialog.open !== Boolean(state.dialog)) dialog[dialog.open ? "close" : "showModal"]();

  // Focus must not fall back to the top of the page when its element goes. On a touch screen, the box
  // would raise the keyboard over the answer.
  const isLost = focused && (!focused.isConnected || focused.matches(":disabled"));
  const place = matchMedia("(pointer: coarse)").matches ? "#scroller" : "#message";
  if (!expired && find("#expired")) find("#expired").focus();
  else if (find("#message") !== box || (isLost && !find("dialog[open], header :focus")))
    find(place)?.focus({ preventScroll: true });

  const count = unread();
  document.title = `${count ? `(${count}) ` : ""}Support chat`;
}

function catchUp() {
  state.conversation?.poll({ isDue: !document.hidden });
}

drawWith(draw);
takeLink();
beginVisit();
setInterval(() => {
  state.conversation?.poll();
  draw();
}, TICK_MS);
addEventListener("hashchange", () => takeLink() && beginVisit());
// The back button can bring a page back whole, after another link was opened in this tab.
addEventListener("pageshow", () => state.session.isCurrent || beginVisit());
addEventListener("online", catchUp);
document.addEventListener("visibilitychange", catchUp);
