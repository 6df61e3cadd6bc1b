// The list: one page of a view, whose rows stay where they are until the reviewer asks.

import { duration } from "../common.js";
import { addressWith, follow, go, linkTo, selectedId, view } from "./address.js";
import { isFiltered } from "./filters.js";
import { html, nothing, repeat } from "./lit.js";
import { loadList } from "./loading.js";
import { state } from "./state.js";
import { ago, count, secondsUntil, visible } from "./values.js";

const NOTHING = {
  waiting: "Nothing is waiting.",
  attention: "Nothing needs attention.",
  decided: "Nothing has been decided yet.",
};
const SOON_SECONDS = 86_400;

export const currentList = () => (state.list?.address === location.search ? state.list : null);

export function listView() {
  const list = currentList();
  const news =
    list &&
    [
      [list.above, "new"],
      [list.rows.filter((row) => row.hasLeft).length, "to clear"],
    ].filter(([number]) => number);
  return html`<div class="bar-of-list">
      <p class="muted" id="total" tabindex="-1">${total(list)}</p>
      <button type="button" @click=${() => loadList({ isAnew: true })}>
        Refresh${news?.length ? ` (${news.map((each) => each.join(" ")).join(", ")})` : ""}
      </button>
    </div>
    ${
      list
        ? html`<ol id="rows" @keydown=${moveByArrow}>
              ${repeat(list.rows, (row) => row.id, rowView)}
            </ol>
            ${pages(list)}`
        : nothing
    }`;
}

function total(list) {
  if (!list) return state.listProblem ? "Not loaded." : "Loading…";
  const number = list.counts[view()];
  return number ? `${count(number)} in all` : isFiltered() ? "Nothing matches." : NOTHING[view()];
}

function pages({ rows, has_previous, has_next }) {
  if (!has_previous && !has_next) return nothing;
  const turn = (name, cursor, label) =>
    html`<a class="button" href=${addressWith({ after: "", before: "", [name]: cursor })} @click=${follow}
      >${label}</a
    >`;
  return html`<nav class="row pages" aria-label="Pages of the list">
    ${has_previous ? turn("after", "", "First page") : nothing}
    ${has_previous && rows.length ? turn("before", rows[0].cursor, "Previous page") : nothing}
    ${has_next && rows.length ? turn("after", rows.at(-1).cursor, "Next page") : nothing}
  </nav>`;
}

function rowView(row) {
  const { decision, standing, expires_at } = row;
  const left = row.is_open && expires_at ? secondsUntil(expires_at) : Infinity;
  const words = [
    decision?.label !== standing.label && decision?.label,
    decision?.by.length && `by ${decision.by.join(", ")}`,
  ];
  const decided = words.filter(Boolean).join(" ");
  const isCurrent = row.id === selectedId();
  // Tab stops at one row, and the arrow keys reach the others.
  const rows = currentList().rows;
  const isTabStop = isCurrent || (row === rows[0] && !rows.some(({ id }) => id === selectedId()));
  return html`<li class=${row.hasLeft ? "left" : nothing}>
    <a
      href=${linkTo(row.id)}
      data-id=${row.id}
      aria-current=${isCurrent || nothing}
      tabindex=${isTabStop ? 0 : -1}
      @click=${follow}
    >
      <strong>${visible(row.title)}</strong>
      <span class="muted">${visible(row.gist || row.graph)}</span>
      <span class="muted">
        ${row.hasLeft || !row.unanswered ? nothing : html`<span class="badge warning">${count(row.unanswered)} unanswered</span>`}
        ${standing.label ? html`<span class="badge ${standing.tone}">${visible(standing.label)}</span>` : nothing}
        ${decided ? `${visible(decided)} · ` : ""}${ago(decision?.at ?? row.created_at)}${left < SOON_SECONDS ? ` · expires in ${duration(Math.max(left, 1))}` : ""}
      </span>
    </a>
  </li>`;
}

function moveByArrow(event) {
  const row = event.target.closest("li");
  const moves = {
    ArrowDown: row.nextElementSibling,
    ArrowUp: row.previousElementSibling,
    Home: row.parentElement.firstElementChild,
    End: row.parentElement.lastElementChild,
  };
  if (!Object.hasOwn(moves, event.key)) return;
  event.preventDefault();
  moves[event.key]?.firstElementChild.focus();
}

// The next one down that this reviewer can still act on, or else one further up.
function nextRow() {
  const rows = currentList()?.rows ?? [];
  const here = rows.findIndex(({ id }) => id === selectedId());
  const isToDo = (row) =>
    row.id !== selectedId() &&
    !row.hasLeft &&
    [null, undefined, state.who.reviewer].includes(row.claimed_by) &&
    (row.is_open ? !row.votes.includes(state.who.reviewer) : row.needs_attention);
  return rows.slice(here + 1).find(isToDo) ?? (currentList()?.has_next ? undefined : rows.find(isToDo));
}

export const hasNextItem = () => view() !== "decided" && Boolean(nextRow() ?? currentList()?.has_next);

export async function openNextItem() {
  if (!nextRow()) {
    go(addressWith({ before: "", after: currentList().rows.at(-1).cursor }));
    await loadList({ isAnew: true });
  }
  if (nextRow()) go(linkTo(nextRow().id));
}
