// Reading the list and the item from the server. A row that is shown never moves by itself.

import { chosen, selectedId, selection } from "./address.js";
import { about, call } from "./server.js";
import { latestOnly, state, update } from "./state.js";

const PAGE = 50;

export const itemWatchers = [];
export const conversationWatchers = [];

export const loadList = latestOnly(
  ({ isAnew = false } = {}) => {
    const query = selection();
    for (const name of ["after", "before"]) if (chosen(name)) query.set(name, chosen(name));
    for (const { id } of isAnew ? [] : (state.list?.rows ?? [])) query.append("keep", id);
    return call(`review/list?${query}`);
  },
  (page, { isAnew = false } = {}) => {
    const earlier = isAnew || state.list?.address !== location.search ? [] : state.list.rows;
    const clockOffset = new Date(page.now) - Date.now();
    update({
      list: { ...page, ...inPlace(earlier, page), address: location.search },
      listProblem: "",
      clockOffset,
    });
  },
  (error) => update({ listProblem: error.message }),
);

// What has left the view stays, with its news. What is new is added only at the end.
function inPlace(earlier, { items, kept, has_next }) {
  const latest = new Map([...items, ...kept].map((item) => [item.id, item]));
  const rows = earlier.map((row) => ({
    ...row,
    unanswered: 0,
    ...latest.get(row.id),
    cursor: row.cursor,
    hasLeft: !latest.get(row.id)?.cursor,
  }));
  const known = new Set(rows.map(({ id }) => id));
  const isNewestFirst = (chosen("order") || (chosen("view") === "decided" ? "newest" : "")) === "newest";
  const isBelow = ({ cursor }) =>
    !rows.length || parseFloat(cursor) < parseFloat(rows.at(-1).cursor) === isNewestFirst;
  const arrived = items.filter(({ id }) => !known.has(id));
  const [below, room] = [arrived.filter(isBelow), PAGE - rows.length];
  return {
    rows: [...rows, ...below.slice(0, room)],
    above: arrived.length - below.length,
    has_next: has_next || below.length > room,
  };
}

export const loadItem = latestOnly(
  async () => (selectedId() ? call(about("item", selectedId())) : null),
  (item) => {
    const isNews =
      item &&
      (item.id !== state.item?.id ||
        item.history.at(-1)?.at !== state.item.history.at(-1)?.at ||
        item.standing.label !== state.item.standing.label);
    const isNewsOfItself = isNews && item.id === state.item?.id;
    // A message leaves no entry in the history.
    const mayHaveMessages = isNews || item?.changed_at !== state.item?.changed_at;
    update({ item, itemProblem: "", confirming: item?.is_open ? state.confirming : null });
    if (!item) return;
    if (mayHaveMessages || state.conversations?.problem) loadConversations(item.id);
    if (isNewsOfItself && state.list) loadList();
    for (const watcher of itemWatchers) watcher(item);
  },
  (error) => update({ itemProblem: error.message, item: error.status === 404 ? null : state.item }),
);

const loadConversations = latestOnly(
  (id) => call(about("conversation", id)),
  (sections, id) => {
    if (id !== selectedId()) return;
    update({ conversations: { sections } });
    for (const watcher of conversationWatchers) watcher(state.item);
  },
  // 501 is for a graph that this server cannot build, which no retry will mend.
  ({ status, message }) =>
    update({
      conversations: {
        sections: state.conversations?.sections,
        [status === 501 ? "note" : "problem"]: message,
      },
    }),
);

export const loadFilterChoices = latestOnly(
  () => call("review/filters"),
  (filterChoices) => update({ filterChoices }),
  (error) => update({ banner: { text: `The filters could not be loaded. ${error.message}` } }),
);
