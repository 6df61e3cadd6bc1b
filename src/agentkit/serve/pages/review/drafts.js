// What a reviewer has typed, by item. It outlasts a reload, a new sign-in and a visit to another item.

import { state } from "./state.js";

const PREFIX = "agentkit-draft ";
const drafts = new Map();

const keyOf = (id) => `${PREFIX}${JSON.stringify([state.who.demo || state.who.reviewer, state.who.tenant, id])}`;

// `typed` holds, by field, only what differs from what the field began with.
export function draftOf(id) {
  const key = keyOf(id);
  if (!drafts.has(key)) {
    const typed = new Map(JSON.parse(sessionStorage.getItem(key)));
    drafts.set(key, { key, typed, problem: null, phase: "writing" });
  }
  return drafts.get(key);
}

export function keep(draft) {
  try {
    if (draft.typed.size && draft.phase !== "saved") sessionStorage.setItem(draft.key, JSON.stringify([...draft.typed]));
    else sessionStorage.removeItem(draft.key);
  } catch {
    // The storage is full, so this draft lasts only until a reload.
  }
}

export function dropDrafts() {
  drafts.clear();
  for (const key of Object.keys(sessionStorage)) if (key.startsWith(PREFIX)) sessionStorage.removeItem(key);
}
