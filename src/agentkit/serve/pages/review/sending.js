// From a filled-in form to a saved answer. A draft's `phase` is writing, sending, unconfirmed or saved.

import { go, linkTo, selectedId } from "./address.js";
import { Refusal } from "./controls.js";
import { draftOf, keep, nameOf } from "./drafts.js";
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
    if (idle >= 0)
      throw new Refusal("Nothing is changed. Change a value, or approve it as it is.", edited[idle].editPath);
    draft.phase = "writing";
    update(item.id === selectedId() ? { confirming: { item, answer, changes } } : notSent(item));
  } catch (error) {
    if (!(error instanceof Refusal) && error.status === undefined) throw error;
    refuse(item, draft, error);
    if (item.id !== selectedId()) update(notSent(item));
  }
}

const notSent = ({ id, title }) => ({ banner: { text: `Your edit to “${title}” has not been sent.`, id } });

export async function send(item, answer) {
  const draft = draftOf(item.id);
  begin(draft);
  const parts = item.calls.length ? (answer?.decisions ?? [answer].flat()) : [answer];
  const isNewVote = answer?.type === "approve" && !item.votes.includes(state.who.reviewer);
  const sent = (draft.sent = { types: parts.map((part) => part?.type ?? null), isNewVote });
  keep(draft);
  try {
    await call(`inbox/${item.id}`, { body: { answer } });
    if (draft.sent === sent) draft.phase = "saved";
  } catch (error) {
    if (error.status === undefined) throw error;
    if (!isInconclusive(error)) refuse(item, Object.assign(draft, { sent: null }), error);
    else if (draft.sent === sent)
      Object.assign(draft, { phase: "unconfirmed", problem: { message: error.message } });
    if (item.id !== selectedId() && state.who) {
      update({
        banner: {
          text: `Your answer to “${item.title}” did not end well, or was not confirmed.`,
          id: item.id,
        },
      });
    }
  }
  keep(draft);
  redraw();
  if (state.who) await Promise.all([item.id === selectedId() && loadItem(), loadList()]);
}

// The reply to an answer comes only when the run stops, or never. The item says sooner that it counted.
export function noticeOwnAnswer(item) {
  const draft = draftOf(item.id);
  if (item.is_open && draft.phase === "saved" && !(draft.sent && hasCounted(item, draft.sent))) {
    Object.assign(draft, { phase: "writing", sent: null }); // A worker's graph has refused it.
    return redraw();
  }
  if (!draft.sent || !(draft.phase === "saved" || hasCounted(item, draft.sent))) return;
  if (item.is_open) draft.typed.clear(); // A vote, after which the form is still of use.
  Object.assign(draft, { phase: item.is_open ? "writing" : "saved", problem: null, sent: null });
  keep(draft);
  redraw();
  if (item.successor && item.decision.label === "Edited") go(linkTo(item.successor), { replace: true });
  else if (document.activeElement.matches("body, #item *")) focus("#standing");
}

// An earlier vote of this reviewer, or their answer in another tab, says nothing of this answer.
function hasCounted({ decision, votes }, { types, isNewVote }) {
  const me = state.who.reviewer;
  return (
    (isNewVote && votes.includes(me)) ||
    (decision?.by.at(-1) === me && String(decision.types) === String(types))
  );
}

function begin(draft) {
  Object.assign(draft, { phase: "sending", problem: null });
  update({ confirming: null });
  focus("#send");
}

function refuse(item, draft, error) {
  const path = error.path ?? error.body?.field ?? [];
  const reason = error.body?.reason;
  const message = reason
    ? `${reason[0].toUpperCase()}${reason.slice(1).replace(/\.?$/, ".")}`
    : error.message;
  Object.assign(draft, { phase: "writing", problem: { message } });
  redraw();
  if (item.id !== selectedId()) return;
  const control = controlAt(path);
  draft.problem.name = control?.name;
  redraw();
  (control ?? document.querySelector("#send"))?.focus();
}

// A validator's path may have the name of a type before it or after it.
function controlAt(path) {
  const inner = (name) => `,${name.slice(1, -1)},`;
  const controls = [...document.querySelectorAll("#answer [name]")];
  const matching = controls.filter(({ name }) => inner(nameOf(path)).includes(inner(name)));
  return matching.sort((a, b) => b.name.length - a.name.length || b.checked - a.checked)[0];
}
