// The inbox page: a list beside the selected item, both kept up to date.

import { follow, linkTo, selectedId } from "./address.js";
import { confirmation } from "./answer.js";
import { draftOf } from "./drafts.js";
import { filtersView, isFiltered, viewsView } from "./filters.js";
import { itemView } from "./item.js";
import { listView } from "./list.js";
import { html, nothing, render } from "./lit.js";
import { conversationWatchers, itemWatchers, loadItem, loadList } from "./loading.js";
import { noticeOwnAnswer } from "./sending.js";
import { signIn, signInView, whoView } from "./session.js";
import { drawWith, focus, state, update } from "./state.js";
import { noticeOwnReply } from "./replying.js";
import { takingConfirmation, keepingChatAtItsEnd } from "./takeover.js";
import { count, visible } from "./values.js";

const SECONDS = { busy: 1, shown: 4, hidden: 60 };

let shownAt = { search: location.search, id: selectedId() };
let seconds = 0;

function page() {
  const { who, signInProblem } = state;
  const waiting = html`<p class="empty" role="status">${signInProblem || "Loading…"}</p>`;
  return html`<header>
      <h1>Approvals</h1>
      ${who?.chat ? html`<a href="./">Chat</a>` : nothing} ${who ? viewsView() : nothing} ${whoView()}
    </header>
    ${
      who
        ? html`<main class=${selectedId() ? "panes has-item" : "panes"}>
            <section id="list" aria-label="List">${filtersView()} ${listView()}</section>
            <section id="item" aria-label="Selected item">${itemView()}</section>
            ${state.confirming?.from ? takingConfirmation() : confirmation()} ${banner()}
          </main>`
        : html`<main>${who === null ? signInView() : waiting}</main>`
    }`;
}

// It floats, so that nothing moves when it comes.
function banner() {
  const { listProblem, itemProblem, item, banner: told } = state;
  const problem = listProblem || (item && itemProblem);
  return html`<div id="banner" role="alert">
    ${problem ? html`<p>What you see may be out of date. ${problem}</p>` : nothing}
    ${
      told
        ? html`<p>
            ${visible(told.text)}
            ${told.id ? html`<a href=${linkTo(told.id)} @click=${follow}>Open it</a>` : nothing}
            <button type="button" @click=${() => update({ banner: null })}>Close</button>
          </p>`
        : nothing
    }
  </div>`;
}

function draw() {
  const focused = document.activeElement;
  const [hadSignIn, hadRows] = ["#token", "#rows"].map((each) => document.querySelector(each));
  const [wasInItem, wasInList] = ["#item, dialog", "#list"].map((pane) => focused?.closest(pane));
  keepingChatAtItsEnd(() => render(page(), document.body));
  const dialog = document.querySelector("dialog");
  if (dialog && dialog.open !== Boolean(state.confirming)) dialog[dialog.open ? "close" : "showModal"]();

  // Focus must not fall back to the top of the page when its element goes or is disabled.
  const current = document.activeElement;
  const isLost = current === document.body || current.matches(":disabled") || !current.checkVisibility();
  if (state.who === null && !hadSignIn) focus("#token");
  else if (hadSignIn && state.who) focus("#views [aria-current]");
  else if (isLost && wasInItem)
    focus(document.querySelector("#send:disabled") ? "#answer-problem" : "#title", { preventScroll: true });
  else if (isLost && wasInList) focus("#total", { preventScroll: true });

  if (!hadRows) showSelectedRow();

  if (!state.who) document.title = "Approval inbox";
  else if (state.list && !isFiltered()) {
    const open = state.list.counts.waiting + state.list.counts.attention;
    document.title = `${open ? `(${count(open)}) ` : ""}Approval inbox`;
  }
}

function showSelectedRow() {
  document.querySelector("#rows [aria-current]")?.scrollIntoView({ block: "nearest" });
}

function onAddress() {
  const before = shownAt;
  shownAt = { search: location.search, id: selectedId() };
  if (!state.who) return;
  const isOtherItem = shownAt.id !== before.id;
  update(isOtherItem ? { item: null, itemProblem: "", conversations: null, confirming: null } : {});
  if (state.banner?.id === shownAt.id) update({ banner: null });
  if (shownAt.search !== before.search) loadList({ isAnew: true });
  if (isOtherItem) loadItem();
  if (isOtherItem && shownAt.id) {
    focus("#title");
    showSelectedRow();
  } else if (isOtherItem && shownAt.search === before.search) {
    focus(`#rows [data-id="${CSS.escape(before.id)}"]`);
  }
}

function poll({ isDue = false } = {}) {
  seconds += 1;
  if (state.who === undefined && state.signInProblem && seconds % SECONDS.shown === 0) signIn();
  if (!state.who) return;
  const usual = isDue || seconds % SECONDS[document.hidden ? "hidden" : "shown"] === 0;
  const isBusy = state.item && (state.item.standing.tone === "busy" || draftOf(state.item.id).sent);
  if (usual && !loadList.isBusy) loadList();
  if (!document.hidden && (usual || isBusy) && selectedId() && !loadItem.isBusy) loadItem();
}

if (JSON.rawJSON) {
  drawWith(draw);
  itemWatchers.push(noticeOwnAnswer);
  conversationWatchers.push(noticeOwnReply);
  addEventListener("popstate", onAddress);
  document.addEventListener("visibilitychange", () => poll({ isDue: true }));
  setInterval(poll, SECONDS.busy * 1000);
  draw();
  signIn();
} else {
  document.body.textContent =
    "This browser would round long numbers, so the inbox does not run in it. Use a newer one.";
}
