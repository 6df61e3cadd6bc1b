// A request's calls with the form for its answer, and the dialog that confirms an edit.

import { draftOf } from "./drafts.js";
import { html, nothing } from "./lit.js";
import { partForm } from "./part.js";
import { partsOf } from "./schemas.js";
import { send, submit } from "./sending.js";
import { state, update } from "./state.js";
import { changedFields, names, shown, visible } from "./values.js";

export function callView({ name, args, description, answer, note }, number, all) {
  const result = resultOf(number);
  return html`<section class="call">
    <h3>
      ${visible(name)}${all.length > 1 ? html` <span class="muted">call ${number + 1} of ${all.length}</span>` : nothing}
    </h3>
    ${description ? html`<p><span class="value">${visible(description)}</span></p>` : nothing}
    ${shown(args ?? {})}
    ${all.length > 1 && answer ? html`<p><strong>Answer: ${visible(answer)}.</strong> <span class="value">${note ? `“${visible(note)}”` : ""}</span></p>` : nothing}
    ${
      result
        ? html`<p class="standing ${result.has_failed ? "bad" : "good"}">
            <strong>${result.has_failed ? "The tool failed" : "The tool returned"}</strong>
            <span class="value">${visible(result.text)}</span>
          </p>`
        : nothing
    }
  </section>`;
}

// The ledger has no record of a call that other middleware asked about, but the conversation has.
export function resultOf(number) {
  const { kind, calls } = state.item;
  const wasRun = kind === "interrupt" && ["approve", "edit"].includes(calls[number].answer);
  return wasRun && state.conversations?.sections?.map(({ results }) => results[number]).findLast(Boolean);
}

// Several calls each stand above their own form. It stays, disabled, if the request closes meanwhile.
export function answerView(item) {
  const draft = draftOf(item.id);
  const { parts, whole } = partsOf(item);
  const calls = item.calls.length > 1 ? item.calls.map(callView) : [];
  draft.wasShown ||= item.is_open;
  if (item.is_open) draft.hasVoted = item.votes.includes(state.who.reviewer);
  const isOvertaken =
    !item.is_open && draft.phase !== "saved" && ((draft.wasShown && !draft.hasVoted) || draft.typed.size > 0);
  if (!item.is_open && !isOvertaken) return calls;

  const forms = parts.map((part) => partForm(part, draft));
  const isSending = draft.phase === "sending";
  const onSubmit = (event) => {
    event.preventDefault();
    if (item.is_open) submit(item, forms, whole);
  };
  const part = ({ view }, index) =>
    html`${calls[index]}
      <fieldset class="part" ?disabled=${isOvertaken || isSending}>${view}</fieldset>`;
  return html`<form id="answer" class="fields" novalidate aria-label="Answer" @submit=${onSubmit}>
    ${item.is_open && item.objection ? html`<p class="notice">${visible(item.objection)}</p>` : nothing}
    ${item.note_to_reviewer ? html`<p id="note-to-reviewer" class="notice warning">${visible(item.note_to_reviewer)}</p>` : nothing}
    ${forms.map(part)}
    <div class="row">
      <button id="send" class="primary" ?disabled=${isOvertaken} aria-disabled=${isSending || nothing}>
        ${isSending ? "Sending…" : "Send answer"}
      </button>
    </div>
    <p
      id="answer-problem"
      class=${draft.problem?.name && !isOvertaken ? "unseen" : "error"}
      role="alert"
      tabindex="-1"
    >
      ${problemOf(item, draft, isOvertaken)}
    </p>
  </form>`;
}

function problemOf({ decision, refusal }, { problem, phase }, isOvertaken) {
  if (isOvertaken) {
    if (phase === "sending") return "";
    const who = decision.by.length ? ` by ${names(decision.by)}` : "";
    return `${decision.label}${who} in the meantime. Nothing that you entered here was used.`;
  }
  if (phase === "unconfirmed" && problem) {
    return `Your answer is not confirmed. ${problem.message} It is safe to send it again, since it cannot count twice.`;
  }
  return visible(problem?.message ?? (phase === "writing" ? refusal : ""));
}

export function confirmation() {
  const { item, answer, changes = [] } = state.confirming ?? {};
  const close = () => update({ confirming: null });
  // The second click of a double click on "Send answer" may land here.
  const confirm = ({ detail }) => detail < 2 && send(item, answer);
  const ofCall = ({ call, fields }) =>
    html`${call.length ? html`<h3>${visible(call)}</h3>` : nothing}${changedFields(fields)}`;
  return html`<dialog aria-labelledby="confirm-title" aria-describedby="confirm-changes" @cancel=${close}>
    ${
      item
        ? html`<h2 id="confirm-title" tabindex="-1" autofocus>Approve with these changes?</h2>
            <div id="confirm-changes" class="fields">
              ${changes.map(ofCall)}
              <p class="muted">Everything else stays as it was.</p>
            </div>
            <div class="row">
              <button type="button" @click=${close}>Go back</button>
              <button type="button" class="primary" @click=${confirm}>Confirm and send</button>
            </div>`
        : nothing
    }
  </dialog>`;
}
