// What a reviewer can do about a run that stopped, or an approval that was not carried out.

import { selectedId } from "./address.js";
import { draftOf } from "./drafts.js";
import { Refusal, nameOf, noteField } from "./fields.js";
import { html, nothing } from "./lit.js";
import { loadItem, loadList } from "./loading.js";
import { call, isInconclusive, ofThread } from "./server.js";
import { focus, redraw, state } from "./state.js";
import { visible } from "./values.js";

export function recoveryView(item) {
  const draft = draftOf(`recovery ${item.id}`);
  const problem = draft.problem && !draft.problem.name ? html`<p class="error" role="alert">${visible(draft.problem.message)}</p>` : nothing;
  if (!item.can_recover && !item.can_dismiss) return nothing;
  const isBusy = draft.phase === "sending";
  const note = noteField({ draft, path: ["dismissal"], key: ["dismissal"], label: "What was done about it", isRequired: true });
  const retry = () => act(item, draft, () => call(ofThread(item.thread_id, "recover"), { body: {} }));
  const dismiss = (event) => {
    event.preventDefault();
    act(item, draft, () => call("review/dismiss", { body: { id: item.id, note: note.read() } }));
  };
  return html`<section class="fields">
    <h3>What you can do</h3>
    ${item.can_recover
      ? html`<p>${item.standing.tone === "bad" ? "" : visible(item.run_trouble)} The run goes on from its last step. An approved action that has taken effect is not repeated.</p>
          <button type="button" class="primary" aria-disabled=${isBusy || nothing} @click=${retry}>${isBusy ? "Trying…" : "Try again"}</button>`
      : html`<p>The run has gone on without it. Ask for it again or settle it by hand, and then mark it as handled.</p>`}
    ${item.can_dismiss
      ? html`<details ?open=${!item.can_recover}>
          <summary>${item.can_recover ? "Give the run up" : "Mark as handled"}</summary>
          <form class="fields" novalidate @submit=${dismiss}>
            ${note.view}
            <button aria-disabled=${isBusy || nothing}>${item.can_recover ? "Cancel the run for good" : "Mark as handled"}</button>
          </form>
        </details>`
      : nothing}
    ${problem}
  </section>`;
}

async function act(item, draft, request) {
  if (draft.phase === "sending") return;
  Object.assign(draft, { phase: "sending", problem: null });
  redraw();
  let failure;
  try {
    await request();
  } catch (error) {
    if (!(error instanceof Refusal) && error.status === undefined) throw error;
    failure = error;
  }
  if (state.who && !(failure instanceof Refusal)) await Promise.all([loadItem(), loadList()]);
  // A run that fails again answers 500, and the item then has the cause.
  const hasRun = state.item?.id === item.id && state.item.changed_at !== item.changed_at;
  const message = isInconclusive(failure) && hasRun ? "It was tried again, and has stopped again." : failure?.message;
  Object.assign(draft, { phase: "writing", problem: message && { message, name: failure.path && nameOf(failure.path) } });
  redraw();
  if (item.id === selectedId()) focus(failure?.path ? `[name='${nameOf(failure.path)}']` : "#standing");
}
