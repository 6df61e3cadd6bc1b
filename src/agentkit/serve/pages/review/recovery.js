// What a reviewer can do about a run that stopped, or an approval that was not carried out.

import { selectedId } from "./address.js";
import { Refusal, noteField } from "./controls.js";
import { draftOf, nameOf } from "./drafts.js";
import { html, nothing } from "./lit.js";
import { loadItem, loadList } from "./loading.js";
import { call, isInconclusive, ofThread } from "./server.js";
import { focus, redraw, state } from "./state.js";
import { visible } from "./values.js";

export function recoveryView(item) {
  const draft = draftOf(`recovery ${item.id}`);
  const problem =
    draft.problem && !draft.problem.name
      ? html`<p class="error" role="alert">${visible(draft.problem.message)}</p>`
      : nothing;
  if (!item.can_recover && !item.can_dismiss) return nothing;
  const isBusy = draft.phase === "sending";
  const note = noteField({
    draft,
    path: ["dismissal"],
    key: ["dismissal"],
    label: "What was done about it",
    isRequired: true,
  });
  const retry = () => act(item, draft, () => call(ofThread(item.thread_id, "recover"), { body: {} }));
  const dismiss = (event) => {
    event.preventDefault();
    act(item, draft, () => call("review/dismiss", { body: { id: item.id, note: note.read() } }));
  };
  const [heading, button] = item.may_still_run
    ? ["Give the run up", "Cancel the run for good"]
    : ["Mark as handled", "Mark as handled"];
  return html`<section class="fields">
    <h3>What you can do</h3>
    <p>${advice(item)}</p>
    ${
      item.can_recover
        ? html`<button type="button" class="primary" aria-disabled=${isBusy || nothing} @click=${retry}>
            ${isBusy ? "Trying…" : "Try again"}
          </button>`
        : nothing
    }
    ${
      item.can_dismiss
        ? html`<details ?open=${!item.may_still_run}>
            <summary>${heading}</summary>
            <form class="fields" novalidate @submit=${dismiss}>
              ${
                item.may_still_run && item.open_requests
                  ? html`<p class="notice warning">
                      This also withdraws what the thread still waits for: ${item.open_requests} open
                      ${item.open_requests > 1 ? "requests" : "request"}.
                    </p>`
                  : nothing
              }
              ${note.view}
              <button aria-disabled=${isBusy || nothing}>${button}</button>
            </form>
          </details>`
        : nothing
    }
    ${problem}
  </section>`;
}

function advice({ can_recover, may_still_run, standing, run_trouble }) {
  if (can_recover) {
    const trouble = standing.tone === "bad" ? "" : `${visible(run_trouble)} `;
    return `${trouble}Trying again goes on from the run's last step, and does not repeat an action that has taken effect.`;
  }
  if (may_still_run)
    return "The run has not ended, and may still try again by itself. Give it up before you settle this by hand.";
  return "The run has ended, and will not try again. Check with the service, settle it by hand if need be, and mark it as handled.";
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
  const message =
    isInconclusive(failure) && hasRun ? "It was tried again, and has stopped again." : failure?.message;
  Object.assign(draft, {
    phase: "writing",
    problem: message && { message, name: failure.path && nameOf(failure.path) },
  });
  redraw();
  if (item.id === selectedId()) focus(failure?.path ? `[name='${nameOf(failure.path)}']` : "#standing");
}
