// Beside an item: the conversation that led to it, and what has happened on its thread.

import { humanized } from "../common.js";
import { timeline } from "../timeline.js";
import { follow, linkTo } from "./address.js";
import { html, nothing } from "./lit.js";
import { call, ofThread } from "./server.js";
import { state } from "./state.js";
import { count, moment, visible } from "./values.js";

const SPEAKERS = new Map([
  ["human", "User"],
  ["ai", "Agent"],
  ["assistant", "Agent"],
]);
const EVENTS = new Map([
  ["started", "New input"],
  ["superseded", "Request withdrawn"],
  ["reopened", "Answer refused by the graph"],
  ["voided", "Approval made void"],
  ["dismissed", "Marked as handled"],
  ["person_called", "Take-over requested"],
  ["call_withdrawn", "Take-over withdrawn"],
  ["effect_started", "Call made"],
  ["effect_done", "Call succeeded"],
  ["effect_failed", "Call failed"],
  ["effect_skipped", "Call skipped, as already done"],
  ["effect_released", "Earlier call found to have come to nothing"],
  ["effect_unknown", "Call left with its outcome unknown"],
]);

export function conversationView({ takeover }) {
  const { sections = [], problem, note } = state.conversations ?? {};
  if (problem || note) return html`<p class="muted">The conversation cannot be shown. ${problem ?? note}</p>`;
  const link = takeover
    ? html`<p>
        <a href=${linkTo(takeover)} @click=${follow}>A person has been called into this conversation</a>
      </p>`
    : nothing;
  return [
    link,
    ...sections.map(
      ({ within, earlier, before, meanwhile, after }) =>
        html`<section class="fields">
          <h3>Conversation${within ? ` in ${visible(within)}` : ""}</h3>
          ${earlier ? html`<p class="muted">${count(earlier)} earlier messages are left out.</p>` : nothing}
          <ol class="messages">
            ${before.map(message)}
          </ol>
          ${
            meanwhile
              ? html`<h4>While it waited</h4>
                  <ol class="messages">
                    ${meanwhile.map(message)}
                  </ol>`
              : nothing
          }
          ${
            after.length
              ? html`<h4>After the answer</h4>
                  <ol class="messages">
                    ${after.map(message)}
                  </ol>`
              : nothing
          }
        </section>`,
    ),
  ];
}

export function message({ role, name, person, text, at, calls = [], has_failed }) {
  const speaker =
    role === "tool"
      ? `Result of ${name ?? "a tool"}${has_failed ? " (error)" : ""}`
      : (person ?? SPEAKERS.get(role) ?? humanized(role));
  return html`<li class=${person ? "person" : role === "user" ? "user" : nothing}>
    <p class="muted">${visible(speaker)}${at ? html` · ${moment(at)}` : nothing}</p>
    <p><span class="value">${visible(text)}</span></p>
    ${calls.length ? html`<p class="muted">Asks to call ${visible(calls.join(", "))}</p>` : nothing}
  </li>`;
}

export function historyView({ history, earlier_history, thread_id }) {
  const entry = ({ at, event, by, name, answer, note, error }) =>
    html`<li>
      <p>
        ${EVENTS.get(event) ?? humanized(event)}${answer ? ` “${visible(answer)}”` : ""}${by ? ` by ${visible(by)}` : ""}${name ? ` · ${visible(name)}` : ""}
      </p>
      ${note || error ? html`<p><span class="value">${visible(note || error)}</span></p>` : nothing}
      <p class="muted">${moment(at)}</p>
    </li>`;
  const loadTimings = async ({ target }) => {
    if (!target.open) return;
    const spans = call(ofThread(thread_id, "trace"), { read: (response) => response.json() });
    target.lastElementChild.replaceChildren(await spans.then(timeline, (error) => error.message));
  };
  return html`<section class="fields">
    <h3>History of the thread</h3>
    ${earlier_history ? html`<p class="muted">${count(earlier_history)} earlier entries are left out.</p>` : nothing}
    <ol class="history">
      ${history.map(entry)}
    </ol>
    <details @toggle=${loadTimings}>
      <summary>Timings</summary>
      <div></div>
    </details>
  </section>`;
}
