// What a reviewer has typed, by item. It outlasts a reload, a new sign-in and a visit to another item.

import { redraw, state } from "./state.js";

const PREFIX = "agentkit-draft ";
const drafts = new Map();

const keyOf = (id) =>
  `${PREFIX}${JSON.stringify([state.who.demo || state.who.reviewer, state.who.tenant, id])}`;

// `typed` holds, by field, only what differs from what the field began with.
export function draftOf(id) {
  const key = keyOf(id);
  if (!drafts.has(key)) {
    const { typed, sent } = JSON.parse(sessionStorage.getItem(key)) ?? {};
    const [phase, problem] = sent
      ? ["unconfirmed", { message: "The page was reloaded meanwhile." }]
      : ["writing", null];
    drafts.set(key, { key, typed: new Map(typed), sent, phase, problem });
  }
  return drafts.get(key);
}

export const nameOf = (path) => JSON.stringify(path);

export function typeInto(draft, key, text, untouched = "") {
  if (text === untouched) draft.typed.delete(nameOf(key));
  else draft.typed.set(nameOf(key), text);
  draft.problem = null;
  keep(draft);
  redraw();
}

const isBelow = (name, key) => name === nameOf(key) || name.startsWith(`${nameOf(key).slice(0, -1)},`);

export const isTouched = (draft, key) => [...draft.typed.keys()].some((name) => isBelow(name, key));

export function forget(draft, key) {
  for (const name of [...draft.typed.keys()]) if (isBelow(name, key)) draft.typed.delete(name);
}

export function keep(draft) {
  try {
    if (draft.typed.size && draft.phase !== "saved")
      sessionStorage.setItem(draft.key, JSON.stringify({ typed: [...draft.typed], sent: draft.sent }));
    else sessionStorage.removeItem(draft.key);
  } catch {
    // The storage is full, so this draft lasts only until a reload.
  }
}

export function dropDrafts() {
  drafts.clear();
  for (const key of Object.keys(sessionStorage)) if (key.startsWith(PREFIX)) sessionStorage.removeItem(key);
}
