// From a filled-in form to a saved answer. A draft's `phase` is writing, sending, unconfirmed or saved.

import { go, linkTo, selectedId } from "./address.js";
import { draftOf, keep } from "./drafts.js";
import { Refusal, nameOf } from "./fields.js";
import { loadItem, loadList } from "./loading.js";
import { call, isInconclusive } from "./server.js";
import { focus, redraw, state, update } from "./state.js";

export async function submit(item, forms, whole) {
  const draft = draftOf(item.id);
  if (draft.phase === "sending") return;
  try {
    const answer = whole(forms.map((form) => form.read()));
    const edited = forms.filter((form) => form.editPath);
    if (!edited.length) return await send(item, answer);
    begin(draft);
    const changes = await call("review/check", { body: { id: item.id, answer } });
    const idle = changes.findIndex(({ fields }) => !fields.length);
    if (idle >= 0) throw new Refusal("Nothing is changed. Change a value, or approve it as it is.", edited[idle].editPath);
    draft.phase = "writing";
    update({ confirming: item.id === selectedId() ? { item, answer, changes } : null });
  } catch (error) {
    if (!(error instanceof Refusal) && error.status === undefined) throw error;
    refuse(item, draft, error);
  }
}

export async function send(item, answer) {
  const draft = draftOf(item.id);
  begin(draft);
  draft.wasSent = true;
  try {
    await call(`inbox/${item.id}`, { body: { answer } });
    draft.phase = "saved";
  } catch (error) {
    if (error.status === undefined) throw error;
    draft.wasSent = isInconclusive(error);
    if (!draft.wasSent) refuse(item, draft, error);
    else if (draft.phase !== "saved") Object.assign(draft, { phase: "unconfirmed", problem: { message: error.message } });
  }
  keep(draft);
  redraw();
  if (!state.who) return;
  if (item.id !== selectedId() && draft.phase !== "saved") {
    update({ banner: { text: `Check your answer to “${item.title}”. It was not confirmed.`, id: item.id } });
  }
  await Promise.all([item.id === selectedId() && loadItem(), loadList()]);
}

// The reply to an answer comes only when the run stops, or never. The item says sooner that it counted.
export function noticeOwnAnswer(item) {
  const draft = draftOf(item.id);
  if (!draft.wasSent) return;
  const isCounted = (item.decision?.by ?? item.votes).includes(state.who.reviewer);
  if (!isCounted) {
    if (item.is_open && draft.phase === "saved") draft.phase = "writing"; // The graph has refused it.
    return;
  }
  if (item.is_open) draft.typed.clear(); // A vote, after which the form is still of use.
  Object.assign(draft, { phase: item.is_open ? "writing" : "saved", problem: null, wasSent: false });
  keep(draft);
  redraw();
  if (item.successor && item.decision.label === "Edited") go(linkTo(item.successor), { replace: true });
  else if (document.activeElement.matches("body, #item *")) focus("#standing");
}

function begin(draft) {
  Object.assign(draft, { phase: "sending", problem: null });
  update({ confirming: null });
  focus("#send");
}

function refuse(item, draft, error) {
  const path = error.path ?? error.body?.field ?? [];
  draft.phase = "writing";
  draft.problem = { message: error.message };
  redraw();
  if (item.id !== selectedId()) return;
  const control = controlAt(path);
  if (control) {
    const reason = error.body?.reason;
    draft.problem = { name: control.name, message: reason ? `${reason[0].toUpperCase()}${reason.slice(1).replace(/\.?$/, ".")}` : error.message };
    redraw();
  }
  (control ?? document.querySelector("#send"))?.focus();
}

// A validator's path may have the name of a type before it or after it.
function controlAt(path) {
  const inner = (name) => `,${name.slice(1, -1)},`;
  const controls = [...document.querySelectorAll("#answer [name]")];
  const matching = controls.filter(({ name }) => inner(nameOf(path)).includes(inner(name)));
  return matching.sort((a, b) => b.name.length - a.name.length || b.checked - a.checked)[0];
}
