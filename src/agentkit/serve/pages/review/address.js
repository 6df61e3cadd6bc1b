// The address holds the view, its filters and its page, and after # the item. So any of it is a link.

export const chosen = (name) => new URLSearchParams(location.search).get(name) ?? "";
export const view = () => chosen("view") || "waiting";

export function selectedId() {
  try {
    return decodeURIComponent(location.hash.slice(1));
  } catch {
    return location.hash.slice(1);
  }
}

export function addressWith(changes = {}, id = selectedId()) {
  const query = new URLSearchParams(location.search);
  for (const [name, value] of Object.entries(changes)) {
    if (value) query.set(name, value);
    else query.delete(name);
  }
  return `${location.pathname}${query.size ? `?${query}` : ""}${id ? `#${encodeURIComponent(id)}` : ""}`;
}

export const linkTo = (id) => addressWith({}, id);
export const fromTheTop = (changes) => addressWith({ after: "", before: "", ...changes }, "");

export function go(address, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", address);
  dispatchEvent(new PopStateEvent("popstate"));
}

export function follow(event) {
  if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  go(event.currentTarget.href);
}

// The server's form of the filters. A day is the reviewer's own, from midnight to midnight.
export function selection() {
  const query = new URLSearchParams({ view: view() });
  for (const name of ["q", "name", "graph", "verdict", "order"]) {
    if (chosen(name)) query.set(name, chosen(name));
  }
  for (const [name, bound, days] of [
    ["from", "since", 0],
    ["to", "until", 1],
  ]) {
    const day = new Date(`${chosen(name)}T00:00`);
    day.setDate(day.getDate() + days);
    if (day.getFullYear() > 1970 && day.getFullYear() < 9999) query.set(bound, day.toISOString());
  }
  return query;
}
