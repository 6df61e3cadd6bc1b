// Who is here and which chat is open, and what the page says of signing in.

import { Conversation } from "./conversation.js";
import { html, nothing } from "./lit.js";
import { Session } from "./session.js";
import { redraw, state, update } from "./state.js";

const RETRY_SECONDS = 3;

// The last visitor's chat goes at once, before the server has said who the next one is.
export async function beginVisit() {
  const session = new Session();
  state.conversation?.close();
  update({ session, conversation: null, dialog: null });
  while (!session.who && session === state.session) {
    try {
      await session.identify();
    } catch (error) {
      session.problem = error.status === 403 ? error.message : "The chat cannot be reached. Trying again…";
      redraw();
      await new Promise((resolve) => setTimeout(resolve, RETRY_SECONDS * 1000));
    }
  }
  if (session === state.session && !session.isExpired) openChat(session.openId);
  redraw();
}

export function openChat(id) {
  state.conversation?.close();
  update({ conversation: new Conversation(state.session, id), dialog: null });
}

function carryOnAsGuest() {
  state.session.dropToken();
  beginVisit();
}

export function guestNotice() {
  const { must_sign_in, sign_in_url } = state.session.who;
  if (!must_sign_in) return nothing;
  return html`<p class="strip">
    You are a guest. For help with an order,
    ${sign_in_url ? html`<a href=${sign_in_url}>sign in</a>` : "open this chat from your account"}.
  </p>`;
}

export function expiredView() {
  const { session, conversation } = state;
  const url = session.who?.sign_in_url;
  return html`<div class="card" id="expired" tabindex="-1" role="group" aria-labelledby="expired-title">
    <h2 id="expired-title">Your link to this chat has expired</h2>
    <p>
      ${url ? "Sign in again" : "Open the chat again from your account"} to go on where you left off.
      ${conversation?.history && conversation.isWaiting ? "You will then see any answer that has come." : ""}
    </p>
    <div class="row">
      ${url ? html`<a class="button" href=${url}>Sign in again</a>` : nothing}
      <button type="button" @click=${carryOnAsGuest}>Carry on as a guest</button>
    </div>
  </div>`;
}
