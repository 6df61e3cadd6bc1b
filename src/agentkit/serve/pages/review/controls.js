// One labelled control: what is typed in it, what that is read as, and why it is refused.

import { nameOf, typeInto } from "./drafts.js";
import { html, nothing } from "./lit.js";
import { visible } from "./values.js";

export class Refusal extends Error {
  constructor(message, path) {
    super(message);
    this.path = path;
  }
}

export const idOf = (path) => `field-${encodeURIComponent(nameOf(path).toWellFormed())}`;

export function noteField(at) {
  return leaf(at, { untouched: "", parse: (text) => ({ value: text }), control: box });
}

export function line(own, text, mode = "text") {
  return html`<input
    id=${own.id}
    name=${own.name}
    aria-invalid=${own.invalid}
    aria-describedby=${own.about}
    inputmode=${mode}
    autocomplete="off"
    .value=${text}
    @input=${own.take}
  />`;
}

export function box(own, text) {
  const rows = Math.min(Math.max(text.split("\n").length, Math.ceil(text.length / 70), 2), 16);
  return html`<textarea
    id=${own.id}
    name=${own.name}
    aria-invalid=${own.invalid}
    aria-describedby=${own.about}
    rows=${rows}
    .value=${text}
    @input=${own.take}
  ></textarea>`;
}

export function leaf(at, { untouched, parse, control, mayBeBlank = false }) {
  const { draft, path, label = "Answer" } = at;
  const typed = draft.typed.get(nameOf(at.key));
  const { value, problem, reading } = interpreted(at, typed, parse, mayBeBlank);
  const refusal = draft.problem?.name === nameOf(path) && draft.problem.message;
  const take = ({ target }) => typeInto(draft, at.key, target.value, untouched);
  const own = {
    id: idOf(path),
    name: nameOf(path),
    about: `${idOf(path)}-about`,
    invalid: refusal ? "true" : nothing,
    take,
  };
  const notes = [at.form, !at.isRequired && at.original === undefined && "optional"]
    .filter(Boolean)
    .join(", ");
  const view = html`<div class="field">
    <label for=${own.id}>${label}${notes && ` (${notes})`}</label>
    ${control(own, typed ?? untouched)}
    <p id=${own.about} class=${refusal ? "error" : "muted"}>
      ${refusal || (!problem && reading) || visible(at.hint)}
    </p>
  </div>`;
  const read = () => {
    if (problem) throw new Refusal(problem, path);
    return value;
  };
  return { view, read };
}

function interpreted(at, typed, parse, mayBeBlank) {
  if (typed === undefined && at.original !== undefined) return { value: at.original };
  if (typed?.trim() || (typed !== undefined && mayBeBlank)) return parse(typed);
  if (at.isNullable && (at.isRequired || at.original !== undefined)) return { value: null };
  // Left out, it would get a default that the reviewer has not seen.
  return at.isRequired || at.original !== undefined
    ? { problem: at.ifBlank ?? "This must be filled in." }
    : { value: undefined };
}
