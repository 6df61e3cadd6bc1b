// The selected item: how it stands, what it asks, and what was changed in it.

import { duration } from "../common.js";
import { follow, linkTo, selectedId } from "./address.js";
import { answerView, callView, resultOf } from "./answer.js";
import { draftOf } from "./drafts.js";
import { html, keyed, nothing } from "./lit.js";
import { hasNextItem, openNextItem } from "./list.js";
import { recoveryView } from "./recovery.js";
import { redraw, state } from "./state.js";
import { conversationView, historyView } from "./story.js";
import { takeoverView } from "./takeover.js";
import { changedFields, moment, names, secondsUntil, shown, visible } from "./values.js";

export function itemView() {
  const { item, itemProblem } = state;
  if (!selectedId()) return html`<p class="empty">Choose an item from the list.</p>`;
  return html`<a class="back" href=${linkTo("")} @click=${follow}>Back to the list</a>
    ${item ? keyed(item.id, article(item)) : html`<p id="title" class="empty" role="status" tabindex="-1">${itemProblem || "Loading…"}</p>`}`;
}

function article(item) {
  const isTakeover = item.kind === "takeover";
  const body = isTakeover ? takeoverView(item) : item.calls ? request(item) : item.doubts.map(doubt);
  return html`<article aria-labelledby="title">
    <div class="fields">
      <h2 id="title" tabindex="-1">${visible(item.title)}</h2>
      ${standing(item)} ${body} ${recoveryView(item)}
    </div>
    <div class="fields story">
      ${facts(item)} ${isTakeover ? nothing : conversationView(item)} ${historyView(item)}
    </div>
  </article>`;
}

function standing(item) {
  const { decision, successor, follow_up, result } = item;
  const { tone, label, text } = withToolResults(item);
  const next = successor ?? (item.is_open ? null : follow_up);
  const isDealtWith = !item.is_open || item.votes.includes(state.who.reviewer);
  const notes = (item.voters ?? []).filter(({ note }) => note && note !== decision?.note);
  return html`<div id="standing" class="standing ${tone}" role="status" tabindex="-1">
      ${
        decision
          ? html`<p>
              <strong>${visible(decision.label)}</strong
              >${decision.by.length ? ` by ${names(decision.by)}` : ""}, ${moment(decision.at)}
            </p>`
          : nothing
      }
      ${notes.map(({ by, note }) => html`<p><span class="value">${visible(by)}: “${visible(note)}”</span></p>`)}
      ${decision?.note && item.calls.length < 2 ? html`<p><span class="value">“${visible(decision.note)}”</span></p>` : nothing}
      ${label ? html`<p>${label === decision?.label ? nothing : html`<strong>${visible(label)}.</strong>`} ${visible(text)}</p>` : nothing}
    </div>
    ${
      next || (isDealtWith && draftOf(item.id).wasShown && hasNextItem())
        ? html`<div class="row">
            ${next ? html`<a class="button" href=${linkTo(next)} @click=${follow}>Open the request that ${successor ? "followed" : "now waits"}</a>` : nothing}
            ${hasNextItem() ? html`<button type="button" @click=${openNextItem}>Next request</button>` : nothing}
          </div>`
        : nothing
    }
    ${
      result == null
        ? nothing
        : html`<section>
            <h3>Result</h3>
            ${shown(result)}
          </section>`
    }`;
}

function withToolResults({ standing, calls = [] }) {
  const failed = calls.filter((_, number) => resultOf(number)?.has_failed).map(({ name }) => name);
  if (failed.length && standing.tone === "neutral")
    return {
      tone: "bad",
      label: "Call failed",
      text: `The agent was told that ${failed.join(" and ")} failed.`,
    };
  return standing.tone === "neutral" && calls.some((_, number) => resultOf(number))
    ? { ...standing, text: "" }
    : standing;
}

// It may still speak of the old arguments, so it is there only for whoever asks.
function earlierDescription(item) {
  const draft = draftOf(item.id);
  const onToggle = ({ target }) => {
    draft.showsEarlier = target.open;
    redraw();
  };
  return html`<details @toggle=${onToggle} ?open=${draft.showsEarlier}>
    <summary>The description from before the edit</summary>
    ${draft.showsEarlier ? shown(item.earlier_description) : nothing}
  </details>`;
}

function request(item) {
  const { description, details, calls, changes, answer, is_edited } = item;
  const isLong = calls.length === 1 && item.documents.some(([, rendered]) => rendered);
  return html`${description && description.trim() !== item.title ? html`<div>${shown(description)}</div>` : nothing}
  ${isLong ? changes.map(change) : nothing} ${calls.length === 1 ? calls.map(callView) : nothing}
  ${isLong ? nothing : changes.map(change)} ${item.earlier_description ? earlierDescription(item) : nothing}
  ${
    details == null
      ? nothing
      : html`<section>
          <h3>${is_edited ? "Details, from before the edit" : "Details"}</h3>
          ${shown(details)}
        </section>`
  }
  ${
    answer == null || calls.length
      ? nothing
      : html`<section>
          <h3>The answer</h3>
          ${shown(answer)}
        </section>`
  }
  ${answerView(item)}`;
}

function doubt({ name, args, idempotency_key, error }, number, all) {
  return html`${callView({ name, args }, number, all)} ${shown({ idempotency_key, error })}`;
}

function change({ kind, by, at, note, call, fields }) {
  const who = visible(by ?? "A reviewer");
  return html`<section class="notice warning">
    <h3>
      ${kind === "revision" ? `${who} sent the last version back` : `${who} edited ${visible(call?.length ? call : "it")}`}
    </h3>
    <p class="muted">${moment(at)}</p>
    ${note ? html`<p><span class="value">“${visible(note)}”</span></p>` : nothing} ${changedFields(fields)}
  </section>`;
}

function facts(item) {
  const { policy, expires_at, escalated_to = [] } = item;
  const rows = {
    [item.calls ? "Asked" : "Changed"]: moment(item.created_at),
    "Asked by": item.requested_by,
    Expires:
      item.is_open &&
      expires_at &&
      html`in ${duration(Math.max(secondsUntil(expires_at), 1))}, ${moment(expires_at)}`,
    Needs: policy?.roles.join(" and "),
    "Escalated to": escalated_to.join(" or "),
    Tenant: item.tenant,
    Graph: item.graph,
    Thread: item.thread_id,
    Link: html`<a href=${`${location.pathname}#${encodeURIComponent(item.id)}`} @click=${follow}
      >${visible(item.id)}</a
    >`,
  };
  const row = ([name, value]) =>
    html`<dt>${name}</dt>
      <dd>${typeof value === "string" ? visible(value) : value}</dd>`;
  return html`<dl class="facts">
    ${Object.entries(rows)
      .filter(([, value]) => value)
      .map(row)}
  </dl>`;
}
