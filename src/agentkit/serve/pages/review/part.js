// The form for one part of an answer: a choice, the edited arguments and a note.

import { humanized } from "../common.js";
import { Refusal, noteField } from "./controls.js";
import { forget, isTouched, nameOf, typeInto } from "./drafts.js";
import { field } from "./fields.js";
import { html, nothing } from "./lit.js";
import { focus } from "./state.js";
import { visible } from "./values.js";

const NOTE_LABELS = { feedback: "Feedback", args: "Reply" };
const HINTS = {
  edit: "You will see old and new before anything is sent.",
  always: "This tool will not be asked about again on this thread.",
  revise: "It is done again with your feedback, and comes back for review.",
  done: "You have checked, and the call took effect.",
  retry: "The call is made again. If the first one took effect after all, it may happen twice.",
};

export function partForm(part, draft) {
  const at = (kind, more) => ({
    draft,
    root: part.root,
    path: part.path,
    key: [kind, ...part.path],
    ...more,
  });
  if (!part.choices.length) return field(part.schema, at("fields", { isRequired: true }));

  const choiceKey = at("choice").key;
  const chosen = part.choices.find(({ type }) => type === draft.typed.get(nameOf(choiceKey)));
  const hasDroppedEdit = !chosen?.edit && isTouched(draft, at("edit").key);
  const edit =
    chosen?.edit &&
    field(
      chosen.edit.schema,
      at("edit", {
        path: [...part.path, chosen.edit.key, "args"],
        original: part.call.asked,
        isRequired: true,
      }),
    );
  const rest = chosen?.rest && field(chosen.rest, at("fields", { isRequired: true }));
  const hasNote = chosen ? chosen.note : part.choices.some((each) => each.note);
  const note = hasNote && noteField(at("note", noteTerms(part, chosen)));

  const typePath = [...part.path, "type"];
  const refusal = draft.problem?.name === nameOf(typePath) && draft.problem.message;
  const discard = () => {
    forget(draft, at("edit").key);
    typeInto(draft, choiceKey, chosen?.type ?? "");
    focus(`[name='${nameOf(typePath)}']:checked`);
  };
  const radio = ({ type }) =>
    html`<label class="choice">
      <input
        type="radio"
        name=${nameOf(typePath)}
        .checked=${type === chosen?.type}
        @change=${() => typeInto(draft, choiceKey, type)}
      />
      ${visible(humanized(type))}
    </label>`;
  const view = html`<fieldset>
      <legend>
        Your
        answer${part.path.length ? html`<span class="unseen"> for ${visible(part.call.name)}</span>` : nothing}
      </legend>
      <div class="row">${part.choices.map(radio)}</div>
      <p class=${refusal ? "error" : "muted"}>
        ${refusal || (part.call && Object.hasOwn(HINTS, chosen?.type) ? HINTS[chosen.type] : "")}
      </p>
    </fieldset>
    ${
      hasDroppedEdit
        ? html`<div class="notice warning">
            <p>You have changed values, and only Edit sends them.</p>
            <button type="button" @click=${discard}>Discard my changes</button>
          </div>`
        : nothing
    }
    ${edit?.view} ${rest ? rest.view : nothing} ${note ? note.view : nothing}
    ${!note && isTouched(draft, at("note").key) ? html`<p class="muted">This answer takes no note, so yours will not be sent.</p>` : nothing}`;

  const read = () => {
    if (!chosen) throw new Refusal("Choose an answer.", typePath);
    if (hasDroppedEdit)
      throw new Refusal("Nothing was sent. Choose Edit to use your changes, or discard them.", typePath);
    const answer = { type: chosen.type };
    if (edit) answer[chosen.edit.key] = { [chosen.edit.nameKey]: part.call.name, args: edit.read() };
    return { ...answer, ...(rest && rest.read()), ...(note && { [chosen.note.key]: note.read() }) };
  };
  return { view, read, editPath: edit && typePath };
}

function noteTerms(part, chosen) {
  const { key = "notes", isRequired = false } = chosen?.note ?? {};
  const label =
    NOTE_LABELS[key] ?? (chosen?.type === "reject" ? "Reason" : isRequired ? humanized(key) : "Note");
  return {
    path: [...part.path, key],
    label,
    isRequired,
    ifBlank: key === "feedback" ? "Write what should change." : undefined,
  };
}
