// Above the list: the views with their counts, the search, the filters and the export.

import { element } from "../common.js";
import { addressWith, chosen, follow, fromTheTop, go, selection, view } from "./address.js";
import { html, nothing } from "./lit.js";
import { loadFilterChoices } from "./loading.js";
import { call } from "./server.js";
import { state, update } from "./state.js";
import { count, visible } from "./values.js";

const VIEWS = { waiting: "Waiting", attention: "Needs attention", decided: "Decided" };
const VERDICTS = {
  approved: "Approved",
  edited: "Edited",
  sent_back: "Sent back",
  rejected: "Rejected",
  answered: "Handed back, or another answer",
  expired: "Expired",
  withdrawn: "Withdrawn",
};
const FILTERS = ["name", "graph", "verdict", "from", "to"];
const TYPING_MS = 250;

let searching;

export const isFiltered = () => ["q", ...FILTERS].some(chosen);

const narrow = (changes) => go(addressWith({ after: "", before: "", ...changes }), { replace: true });

export function viewsView() {
  const tab = ([name, label]) => {
    const number = state.list?.counts[name];
    const address = fromTheTop({ view: name === "waiting" ? "" : name, order: "", verdict: "" });
    return html`<a href=${address} aria-current=${name === view() ? "page" : nothing} @click=${follow}>
      ${label}
      <span class="badge ${name === "attention" && number ? "bad" : ""}"
        >${number === undefined ? "…" : count(number)}</span
      >
    </a>`;
  };
  return html`<nav id="views" aria-label="Views">${Object.entries(VIEWS).map(tab)}</nav>`;
}

export function filtersView() {
  const { names, graphs } = state.filterChoices;
  const search = ({ target }) => {
    clearTimeout(searching);
    searching = setTimeout(() => narrow({ q: target.value }), TYPING_MS);
  };
  const asOptions = (values) => values.map((value) => [value, value]);
  const active = FILTERS.filter(chosen).length;
  const orders =
    view() === "decided"
      ? [
          ["", "Newest first"],
          ["oldest", "Oldest first"],
        ]
      : [
          ["", "Oldest first"],
          ["newest", "Newest first"],
        ];
  return html`<form role="search" class="fields" @submit=${(event) => event.preventDefault()}>
    <input
      type="search"
      aria-label="Search"
      placeholder="Search names, amounts, notes"
      maxlength="200"
      .value=${chosen("q")}
      @input=${search}
    />
    <details @toggle=${({ target }) => target.open && loadFilterChoices()}>
      <summary>Filters${active ? ` (${active})` : ""} and export</summary>
      <div class="filters">
        ${select("name", "Action", [["", "Any"], ...asOptions(names)])}
        ${graphs.length > 1 || chosen("graph") ? select("graph", "Graph", [["", "Any"], ...asOptions(graphs)]) : nothing}
        ${view() === "decided" ? select("verdict", "Decision", [["", "Any"], ...Object.entries(VERDICTS)]) : nothing}
        ${select("order", "Order", orders)} ${day("from", "First day")} ${day("to", "Last day")}
      </div>
      <div class="row">
        <button type="button" @click=${exportView}>Export as CSV</button>
        <button
          type="button"
          @click=${() => narrow(Object.fromEntries(["q", ...FILTERS].map((name) => [name, ""])))}
        >
          Clear filters
        </button>
      </div>
    </details>
  </form>`;
}

function select(name, label, options) {
  return html`<div class="field">
    <label for="filter-${name}">${label}</label>
    <select id="filter-${name}" @change=${({ target }) => narrow({ [name]: target.value })}>
      ${options.map(([value, text]) => html`<option value=${value} .selected=${value === chosen(name)}>${visible(text)}</option>`)}
    </select>
  </div>`;
}

function day(name, label) {
  const take = ({ target }) => narrow({ [name]: target.value });
  return html`<label>${label}<input type="date" .value=${chosen(name)} @change=${take} /></label>`;
}

// Through a script, since a plain link could not send the token.
async function exportView() {
  const download = `${view()}.csv`;
  update({ banner: { text: "The export is being made…" } });
  try {
    const file = await call(`review/export.csv?${selection()}`, {
      read: (response) => response.blob(),
      patience: 0,
    });
    const href = URL.createObjectURL(file);
    element("a", { href, download }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    update({ banner: null });
  } catch (error) {
    update({ banner: { text: `The export failed. ${error.message}` } });
  }
}
