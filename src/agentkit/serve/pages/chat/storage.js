// What the browser keeps. Where it refuses, the page still works until it is left.

function storage(name) {
  const unsaved = new Map();
  const text = (key) => {
    try {
      return unsaved.get(key) ?? window[name].getItem(key);
    } catch {
      return null;
    }
  };
  const setText = (key, value) => {
    try {
      if (value) window[name].setItem(key, value);
      else window[name].removeItem(key);
      unsaved.delete(key);
    } catch {
      unsaved.set(key, value);
    }
  };
  const list = (key) => {
    try {
      return [...JSON.parse(text(key))];
    } catch {
      return [];
    }
  };
  return { text, setText, list, setList: (key, all) => setText(key, all.length ? JSON.stringify(all) : "") };
}

// A token, and anything that a customer wrote, goes when the tab closes.
export const inTab = storage("sessionStorage");
export const inBrowser = storage("localStorage");

// Not randomUUID, which a page has only on HTTPS and localhost.
export const randomId = () =>
  [...crypto.getRandomValues(new Uint32Array(4))].map((part) => part.toString(36)).join("");
