// The answers to a take-over. Its draft's `sent` is a reply that the server has not confirmed.

import { selectedId } from "./address.js";
import { draftOf, keep, nameOf } from "./drafts.js";
import { loadItem, loadList } from "./loading.js";
import { about, call, isInconclusive } from "./server.js";
import { focus, redraw, state, update } from "./state.js";

export const REPLY = ["reply"];

// Apart from the item's own, whose `sent` is an answer that closes it.
export const replyDraftOf = (item) => draftOf(`reply ${item.id}`);
export const typedIn = (draft) => draft.typed.get(nameOf(REPLY))?.trim() ?? "";
export const chatOf = () => state.conversations?.sections?.[0];

// `randomUUID` is missing where the page is served over plain HTTP.
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

const timesSaid = (text) =>
  chatOf()?.messages.filter((each) => each.person === state.who.reviewer && each.text === text).length;

export async function sendReply(item) {
  const draft = replyDraftOf(item);
  const text = typedIn(draft);
  if (draft.phase === "sending") return;
  if (!text) {
    draft.problem = { message: "Write your reply first." };
    redraw();
    return focus("#reply");
  }
  if (draft.sent?.text !== text) draft.sent = { text, key: newKey(), before: timesSaid(text) };
  keep(draft);
  focus("#reply");
  await answer(item, { type: "reply", text }, draft.sent);
}

// The server's reply may be lost, and the conversation then shows that the message counted.
export function noticeOwnReply(item) {
  const draft = item?.kind === "takeover" && replyDraftOf(item);
  if (!(draft?.sent && timesSaid(draft.sent.text) > draft.sent.before)) return;
  settle(draft, draft.sent);
  redraw();
}

function settle(draft, sent) {
  if (draft.sent !== sent) return;
  // The reviewer may have gone on typing.
  const typed = draft.typed.get(nameOf(REPLY))?.trimStart() ?? "";
  const rest = typed.startsWith(sent.text) ? typed.slice(sent.text.length).trimStart() : typed;
  if (rest) draft.typed.set(nameOf(REPLY), rest);
  else draft.typed.clear();
  keep(Object.assign(draft, { sent: null, problem: null }));
}

const lengthOf = (chat) => (chat?.earlier ?? 0) + (chat?.messages?.length ?? 0);

// Nobody would answer a message that has come since the page last looked.
export async function handBack(item) {
  const seen = lengthOf(chatOf());
  const [now] = await call(about("conversation", item.id)).catch(() => []);
  if (lengthOf(now) <= seen) return answer(item, { type: "hand_back" });
  replyDraftOf(item).problem = { message: "There is a new message. Read it before you hand back." };
  await loadItem();
  redraw();
}

export async function answer(item, given, sent = null) {
  const draft = replyDraftOf(item);
  if (draft.phase === "sending") return;
  Object.assign(draft, { phase: "sending", problem: null });
  update({ confirming: null });
  try {
    await call(`inbox/${item.id}`, { body: { answer: given }, key: sent?.key });
    if (sent) settle(draft, sent);
  } catch (error) {
    if (error.status === undefined) throw error;
    // A 409 without an outcome says that the first try with this key is still at work.
    const isInDoubt = isInconclusive(error) || (error.status === 409 && !error.body.outcome);
    if (!sent || draft.sent === sent)
      draft.problem = { message: error.message, isRefusal: [403, 409].includes(error.status) && !isInDoubt };
    if (sent && !isInDoubt) keep(Object.assign(draft, { sent: null }));
    if (draft.problem && item.id !== selectedId() && state.who)
      update({
        banner: { text: `Your answer to “${item.title}” was refused, or not confirmed.`, id: item.id },
      });
  }
  if (state.who) await Promise.all([item.id === selectedId() && loadItem(), loadList()]);
  draft.phase = "writing";
  redraw();
  if (!sent && !draft.problem && item.id === selectedId())
    focus(given.type === "claim" ? "#reply" : "#standing");
}
