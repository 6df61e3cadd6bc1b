// Data as a person reads it: arguments, reports, times and changes.

import { duration, humanized } from "../common.js";
import { html, nothing, unsafeHTML } from "./lit.js";
import { asNumber, isNumber, isObject } from "./numbers.js";
import { state } from "./state.js";

const DEEPEST = 8;
const MOST_KEYS = 100;
const CONTEXT = 80;
const STRIKING_RATIO = 5;
// What would hide in a text, or turn its digits round. The joiners of scripts and emoji stay.
const UNSEEN = /(?![\t\n\r\u200c\u200d])[\p{Cc}\p{Cf}\p{Cs}]/gu;

export const visible = (text) =>
  String(text ?? "").replace(
    UNSEEN,
    (found) => `‹U+${found.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}›`,
  );

export const count = (number) => number.toLocaleString("en");
export const names = (all) => visible(new Intl.ListFormat("en-GB").format(all));
export const secondsUntil = (time) => (new Date(time) - Date.now() - state.clockOffset) / 1000;
export const labelOf = (path) =>
  path.map((key) => (typeof key === "number" ? key + 1 : visible(humanized(key)))).join(" › ");

// Keys that would get the same label are shown as they are.
export function labelAmong(keys, key) {
  const alike = (other) => other !== key && humanized(other).trim() === humanized(key).trim();
  return !key.trim() || (keys.length < MOST_KEYS && keys.some(alike)) ? `“${visible(key)}”` : labelOf([key]);
}

export function moment(time) {
  const text = new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
  return html`<time datetime=${time}>${text}</time>`;
}

export function ago(time) {
  const seconds = -secondsUntil(time);
  return html`<time datetime=${time}>${seconds < 60 ? "just now" : `${duration(seconds)} ago`}</time>`;
}

export function shown(value, depth = 0) {
  if (typeof value === "string") return text(value);
  if (value === null) return html`<span class="muted">none</span>`;
  if (typeof value === "boolean") return value ? "Yes" : "No";
  if (isNumber(value) || depth > DEEPEST)
    return html`<span class="value">${visible(JSON.stringify(value))}</span>`;
  if (!Object.keys(value).length) return html`<span class="muted">empty</span>`;
  if (!isObject(value))
    return html`<ol>
      ${value.map((item) => html`<li>${shown(item, depth + 1)}</li>`)}
    </ol>`;
  const keys = Object.keys(value);
  const row = ([key, item]) =>
    html`<dt>${labelAmong(keys, key)}</dt>
      <dd>${shown(item, depth + 1)}</dd>`;
  return html`<dl>${Object.entries(value).map(row)}</dl>`;
}

function text(value) {
  if (!value.trim()) return html`<span class="muted">blank</span>`;
  const exact = html`<span class="value">${visible(value)}</span>`;
  // The server has made this HTML, with the text's own markup escaped.
  const [, rendered] = state.item?.documents?.find(([source]) => source === value) ?? [];
  if (!rendered) return exact;
  return html`<div class="document" @click=${goToReference}>${unsafeHTML(rendered)}</div>
    <details>
      <summary>Exact text</summary>
      ${exact}
    </details>`;
}

function goToReference({ target, currentTarget }) {
  currentTarget.querySelector(`[data-reference="${target.dataset.cites}"]`)?.focus();
}

export function changedFields(fields) {
  if (!fields.length) return html`<p>Nothing was changed.</p>`;
  return html`<dl class="changes">
    ${fields.map(
      (field) =>
        html`<dt>${placeOf(field)}</dt>
          <dd>${change(field)}</dd>`,
    )}
  </dl>`;
}

// A row that is gone has its old number, which another row may have now.
function placeOf({ path, row, kind }) {
  const isGone = kind === "removed" && typeof path.at(-1) === "number";
  return (
    labelOf(isGone ? path.with(-1, `former ${path.at(-1) + 1}`) : path) + (row ? ` of ${visible(row)}` : "")
  );
}

function change({ kind, before, after, pieces }) {
  if (pieces)
    return html`<div class="passage" tabindex="0" role="group" aria-label="Changes in the text">
      <span class="value">${pieces.map(piece)}</span>
    </div>`;
  const [was, is] = [html`<del>${shown(before)}</del>`, html`<ins>${shown(after)}</ins>`];
  if (kind === "added") return html`added as ${is}`;
  if (kind === "removed") return html`removed; it was ${was}`;
  const isAmount = isNumber(after) || /\./.test(after);
  const ratio = isAmount ? asNumber(after) / asNumber(before) : 1;
  const warning =
    ratio >= STRIKING_RATIO &&
    ratio < Infinity &&
    html`<strong class="error">${count(Math.round(ratio))} times as much</strong>`;
  return html`from ${was} to ${is} ${warning || nothing}`;
}

function piece([kind, words], index, all) {
  if (kind === "removed") return html`<del><span class="unseen">removed: </span>${visible(words)}</del>`;
  if (kind === "added") return html`<ins><span class="unseen">added: </span>${visible(words)}</ins>`;
  if (words.length <= 3 * CONTEXT) return visible(words);
  const letters = [...words];
  const [head, tail] = [
    index > 0 && letters.slice(0, CONTEXT),
    index < all.length - 1 && letters.slice(-CONTEXT),
  ];
  return visible([...(head || []), " […] ", ...(tail || [])].join(""));
}
